"""``bayesfdr compare``: models and classical statistics on the same null data."""

import json
from typing import Annotated

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import DataOptions, Fdr, Null, Out, Pi0, Resamples, Seed, StudyOptions, Threads
from bayesfdr.output.atomic import check_destination, replacing_together

GENES, CURVES, OVERLAP, RESULT, FIGURE = FILES = (
    "comparison.tsv",
    "comparison_curves.tsv",
    "comparison_overlap.tsv",
    "comparison.nc",
    "comparison.png",
)


def compare(
    out: Out,
    data: DataOptions,
    study: StudyOptions,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            "--model",
            metavar="NAME|FILE.py:FUNCTION",
            help="A model, or student_t, welch, sam, moderated_t, moderated_t_trend, b_statistic or odp; "
            "repeatable.  [default: the default model, moderated_t, sam, student_t]",
        ),
    ] = None,
    null: Null = "auto",
    resamples: Resamples = 100,
    fdr: Fdr = 0.05,
    pi0: Pi0 = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Compare models and classical statistics on the same null data.

    Gives each method's FDR against the length of its list, and the overlap of the top lists.
    """
    for name in FILES:
        check_destination(out / name, data.files)
    experiment = data.read()

    import matplotlib
    import pandas as pd

    matplotlib.use("agg")
    from bayesfdr.output import plots, store, summary
    from bayesfdr.output.tsv import write_table
    from bayesfdr.studies.compare import compare as run_methods

    say("Scoring observed and null genes by each method")
    result = run_methods(
        experiment,
        methods or None,
        null=null,
        resamples=resamples,
        fdr=fdr,
        pi0=pi0,
        seed=seed,
        threads=threads,
        executor=study.executor,
        checkpoint=study.checkpoint,
        progress=say,
    )
    result.attrs["inputs"] = json.dumps(data.described)
    columns = {
        f"{name}_{method}": values
        for name in ("q_value", "score")
        for method, values in zip(result["scorer"].values, result[name].values, strict=True)
    }
    genes = pd.DataFrame(columns, index=result["row"].values).reindex(range(result.sizes["input_row"]))
    genes.insert(0, "gene", result["input_gene"].values)
    genes["status"] = result["status"].values
    genes = genes.sort_values(f"score_{result['scorer'].values[0]}", ascending=False, kind="stable")
    with replacing_together(out) as staging:
        write_table(genes, staging / GENES)
        write_table(result["pbfdr_curve"].to_dataset("scorer").to_dataframe().reset_index(), staging / CURVES)
        write_table(result["overlap"].to_series().reset_index(), staging / OVERLAP)
        store.save(result, staging / RESULT)
        plots.comparison(result).savefig(staging / FIGURE, dpi=200)

    shared = result["overlap"].isel(other=0).to_pandas().add_prefix("top ")
    overview = result[["calls", "pi0"]].to_dataframe().join(shared).reset_index()
    show(f"\nCalls at {summary.rate(fdr)}, and the genes that each top list shares with the first method's:")
    show(overview.to_string(index=False, float_format="{:.2f}".format))
    show(f"\n{result.attrs['null_notes']}")
    for note in json.loads(result.attrs["notes"]):
        show(f"Note: {note}")
    show(f"\nWrote {', '.join(FILES)} in {out}")
