"""``bayesfdr run``: files in; a gene table, a result file and a report out."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Literal

from typer import Option

from bayesfdr.cli.answer import files, publish, publish_several
from bayesfdr.cli.console import say
from bayesfdr.cli.options import AnalysisOptions, DataOptions, Fdr, ModelOptions, Out
from bayesfdr.cli.publish import check_folder

_DEVICE = re.compile(r"(?i)con|prn|aux|nul|com\d|lpt\d")  # Windows allows no folder of these names


def run(
    out: Out,
    data: DataOptions,
    model: ModelOptions,
    analysis: AnalysisOptions,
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
    tests get a subfolder each, and a page that compares them.
    """
    questions = data.each()
    analyses = dict(zip(folder_names(questions), questions.values(), strict=True))
    check_folder(out, files(excel, list(analyses)), data.files)
    settings = model.settings
    experiments = {folder: options.read() for folder, options in analyses.items()}
    functions = {folder: model.load(experiment) for folder, experiment in experiments.items()}

    from bayesfdr.analysis import analyze

    results = {}
    for text, folder in zip(questions, analyses, strict=True):
        results[folder] = analyze(
            experiments[folder],
            functions[folder],
            settings=settings,
            fdr=fdr,
            method=method,
            progress=partial(_say_of, text) if text else say,
            **analysis.keywords,
        )
        results[folder].attrs["inputs"] = analyses[folder].described
    if len(results) > 1:
        publish_several(results, out, excel)
    else:
        publish(results[folder], out, excel)


def _say_of(question: str, step: str) -> None:
    say(f"{question}: {step}")


def folder_names(texts: Iterable[str]) -> list[str]:
    """Names that any system can hold, and that differ in more than case."""
    names: list[str] = []
    for text in texts:
        spelt = re.sub(r"\s+-\s+", "_vs_", text).replace("+", "_plus_").replace(":", "_x_")
        plain = re.sub(r"(?:[^\w-]|_)+", "_", spelt).strip("_-")
        stem = plain.encode()[:80].decode(errors="ignore") or "contrast"
        name, number = stem, 1
        while name.casefold() in map(str.casefold, names) or _DEVICE.fullmatch(name):
            number += 1
            name = f"{stem}_{number}"
        names.append(name)
    return names
