"""``bayesfdr sensitivity``: one analysis under several priors."""

import json
from typing import Annotated

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import (
    DataOptions,
    Fdr,
    ModelOptions,
    Null,
    Out,
    Pi0,
    Resamples,
    Seed,
    StudyOptions,
    Threads,
    literal,
    split_assignments,
)
from bayesfdr.output.atomic import check_destination, replacing_together

GENES, SETTINGS, RESULT, FIGURE = FILES = (
    "sensitivity.tsv",
    "sensitivity_settings.tsv",
    "sensitivity.nc",
    "sensitivity.png",
)


def sensitivity(
    out: Out,
    data: DataOptions,
    model: ModelOptions,
    sweep: Annotated[
        list[str], Option(metavar="KEY=A,B,...", help="A setting and the values to try; repeatable.")
    ],
    study: StudyOptions,
    null: Null = "auto",
    resamples: Resamples = 100,
    fdr: Fdr = 0.05,
    pi0: Pi0 = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Find out whether the prior matters.

    Runs every combination of the swept settings on the same null data, as in --sweep prior=1,2 --sweep
    slab_sd=None,1,10.
    """
    for name in FILES:
        check_destination(out / name, data.files)
    settings = model.settings
    grid = {
        key: [literal(item.strip()) for item in text.strip("[]").split(",")]
        for key, text in split_assignments(sweep, "--sweep").items()
    }
    experiment = data.read()
    function = model.load(experiment)

    import matplotlib

    matplotlib.use("agg")
    from bayesfdr.output import plots, store, summary
    from bayesfdr.output.sweep import setting_table
    from bayesfdr.output.table import table
    from bayesfdr.output.tsv import write_table
    from bayesfdr.studies.sensitivity import sensitivity as run_sweep

    say("Fitting the model under each combination of settings")
    result = run_sweep(
        experiment,
        function,
        grid,
        settings=settings,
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
    by_setting = setting_table(result)
    with replacing_together(out) as staging:
        write_table(table(result), staging / GENES)
        write_table(by_setting, staging / SETTINGS)
        store.save(result, staging / RESULT)
        plots.sensitivity(result).savefig(staging / FIGURE, dpi=200)

    always, sometimes = (int((result["called_under"] == under).sum()) for under in ("all", "some"))
    show("\n" + by_setting.to_string(index=False, float_format="{:.3f}".format))
    show(
        f"\nGenes called at {summary.rate(fdr)}: {always:,} under all these priors, {sometimes:,} under some."
    )
    for note in json.loads(result.attrs["notes"]):
        show(f"Note: {note}")
    show(f"\nWrote {', '.join(FILES)} in {out}")
