"""The analyses of one run: each question, within each level of ``--by``. The files are read once."""

import json
import re
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from bayesfdr.cli.console import say
from bayesfdr.cli.options import DataOptions
from bayesfdr.errors import BayesFDRWarning, InputError, TooFewSamples
from bayesfdr.notes import Notes, attach

if TYPE_CHECKING:
    import xarray as xr

    from bayesfdr.data.tables import Tables

_DEVICE = re.compile(r"(?i)con|prn|aux|nul|com\d|lpt\d")  # Windows allows no folder of these names


class Part(NamedTuple):
    """One analysis."""

    title: str
    data: "xr.Dataset"
    options: DataOptions  # with which it would run alone


def parts_of(options: DataOptions, by: str | None) -> dict[str, Part]:
    """Make every experiment, and give them by the names of their folders."""
    questions = options.each()
    tables, keywords = next(iter(questions.values())).load()
    tables.shared = len(questions) > 1 or by is not None
    if by is None:
        parts = [_part(tables, keywords, text, own) for text, own in questions.items()]
    else:
        parts = _within_levels(tables, keywords, questions, by)
    titles = [part.title for part in parts]
    if len(set(titles)) < len(titles):
        raise InputError(
            f"Two contrasts are called {max(titles, key=titles.count)!r}. Give each its own name."
        )
    return dict(zip(folder_names(titles), parts, strict=True))


def _part(tables: "Tables", keywords: dict[str, Any], text: str, options: DataOptions) -> Part:
    from bayesfdr.data.experiment import experiment

    data = experiment(tables, **keywords | options.question)
    return Part(text and (json.loads(data.attrs["terms"])["name"] or text), data, options)


def _within_levels(
    tables: "Tables", keywords: dict[str, Any], questions: dict[str, DataOptions], by: str
) -> list[Part]:
    """A level with too few samples is skipped, and named in every result."""
    from bayesfdr.design.subset import levels_of, subset

    parts, notes = [], Notes()
    # Each level's summary shows its own cautions. Here they would lack its name.
    with warnings.catch_warnings(action="ignore", category=BayesFDRWarning):
        sheet, _ = subset(tables.sheet(keywords.get("sample_column"), Notes()), keywords["where"], Notes())
        by, levels = levels_of(sheet, by, notes)
        for level in levels:
            where = keywords["where"] | {by: [level]}
            typed = [f"{column}={value}" for column, values in where.items() for value in values]
            for text, options in questions.items():
                try:
                    part = _part(tables, keywords | {"where": where}, text, replace(options, where=typed))
                    parts.append(part._replace(title=f"{level} {part.title}".strip()))
                except TooFewSamples as error:
                    notes.add("skipped level", column=by, level=level, question=text, reason=str(error))
                except InputError as error:
                    raise InputError(f"{error}\nThis arose where {by} is {level!r}.") from None
    if not parts:
        raise InputError(f"No level of {by!r} can be analysed. {notes[-1]}")
    for note in notes:
        say(f"Warning: {note}")
    for part in parts:
        attach(part.data.attrs, *notes)
    return parts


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
