"""``bayesfdr run``: files in; a gene table, a result file and a report out."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from bayesfdr.cli.answer import OVERLAP, REPORT, files, publish, publish_several
from bayesfdr.cli.console import say
from bayesfdr.cli.options import AnalysisOptions, DataOptions, Fdr, ModelOptions, Out
from bayesfdr.cli.parts import Part, parts_of
from bayesfdr.cli.publish import check_folder


def run(
    out: Out,
    data: DataOptions,
    model: ModelOptions,
    analysis: AnalysisOptions,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Analyse each level of this sheet column by itself.")
    ] = None,
    gene_sets: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", help="Also test these sets: a GMT file, or a table of sets and genes; repeatable."
        ),
    ] = None,
    fdr: Fdr = 0.05,
    method: Annotated[
        Literal["auto", "nested"], Option(help="How each gene's latents are integrated.")
    ] = "auto",
    excel: Annotated[
        bool, Option("--excel", help="Also write results.xlsx, in which ids such as MARCH1 stay text.")
    ] = False,
) -> None:
    """Find the genes that differ between conditions, or with any term of a design.

    Writes the gene table, the result and the report, replacing all or none. Several treatments, contrasts or
    tests, and the levels of --by, get a subfolder each, and a page that compares them.
    """
    several = by is not None or len(data.each()) > 1
    inputs = [*data.files, *(gene_sets or [])]
    check_folder(out, [REPORT, OVERLAP] if several else files(excel, sets=bool(gene_sets)), inputs)
    settings = model.settings
    parts = parts_of(data, by)
    if several:
        check_folder(out, files(excel, list(parts), bool(gene_sets)), inputs)
    sets = _tested_sets(parts, gene_sets, fdr) if gene_sets else {}  # no refusal should wait for the fit
    functions = {folder: model.load(part.data) for folder, part in parts.items()}

    from bayesfdr.analysis import analyze

    results = {}
    for folder, part in parts.items():
        results[folder] = analyze(
            part.data,
            functions[folder],
            settings=settings,
            fdr=fdr,
            method=method,
            progress=partial(_say_of, part.title) if several else say,
            **analysis.keywords,
        )
        results[folder].attrs["inputs"] = part.options.described
        if sets:
            results[folder]["gene_sets"] = sets[folder]
    if several:
        publish_several(results, out, excel)
    else:
        publish(results[folder], out, excel)


def _tested_sets(parts: dict[str, Part], paths: list[Path], fdr: float) -> dict[str, Any]:
    from bayesfdr.sets.collection import collected
    from bayesfdr.sets.tested import tested_sets

    say("Testing the gene sets")
    sets = collected(paths)
    return {folder: tested_sets(part.data, sets, fdr) for folder, part in parts.items()}


def _say_of(question: str, step: str) -> None:
    say(f"{question}: {step}")
