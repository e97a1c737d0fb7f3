"""Phrases that the summary, the methods, the plots and the report share."""

import json
import textwrap
from collections.abc import Iterable

import numpy as np
import xarray as xr

from bayesfdr.data.view import Experiment
from bayesfdr.design import Design
from bayesfdr.notes.features import plural


def rate(value: float) -> str:
    """A share as a percentage, without needless digits."""
    return f"{100 * value:.3g}%"


def noun(data: xr.Dataset) -> str:
    """What a row of the matrix is: a gene, or a protein."""
    return data.attrs.get("feature", "gene")


def nouns(data: xr.Dataset) -> str:
    """The plural of `noun`."""
    return plural(noun(data))


def counted(count: int, thing: str) -> str:
    """A number of things."""
    return f"{count:,} {thing if count == 1 else plural(thing)}"


def capital(text: str) -> str:
    """Raise the first letter, and leave the others."""
    return text[:1].upper() + text[1:]


def joined(items: Iterable[str], most: int = 12) -> str:
    """A list as in a sentence. Items after the first few are counted."""
    items = list(items)
    if len(items) > most:
        items[most:] = [f"{len(items) - most:,} more"]
    if any(", " in item for item in items):
        return "; ".join(items)
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def short(text: object, limit: int = 32) -> str:
    """A user's label on one line, cut to fit a plot."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def readable(coefficient: str) -> str:
    """A coefficient's name, such as ``genotype=KO:drug=X``, without its signs."""
    return coefficient.replace("=", " ").replace(":", " × ")


def fold(log2: float) -> str:
    """The size of a change, as "1.5-fold"."""
    return f"{2**log2:,.0f}-fold" if log2 > 3.3 else f"{2**log2:.{2 if log2 > 0.6 else 3}g}-fold"


def score_name(scores: xr.Dataset) -> str:
    """What ranks the genes."""
    if "log_odds" in scores:
        return "Evidence (log density ratio)"
    return "Log-odds of change" if "prob_de" in scores else "Score"


def axis_name(meaning: str, prefix: str = "") -> str:
    """What an effect measures, for an axis."""
    return textwrap.fill(short(prefix + meaning.removeprefix("the ").replace("log2", "log₂"), 72), 38)


def level_name(data: xr.Dataset) -> str:
    """What a normalised value is, for an axis."""
    experiment = Experiment.of(data)
    return "log₂ odds" if experiment.odds else "log₂ normalised count" if experiment.counts else "log₂ level"


def terms(data: xr.Dataset) -> dict:
    """The sheet's columns behind each part of the design. A result of format 1 kept only the covariates'."""
    coded = data["covariate"].values.tolist() if "covariates" in data else []
    known = {"covariates": list(dict.fromkeys(name.partition("=")[0] for name in coded))}
    return json.loads(data.attrs["terms"]) if "terms" in data.attrs else known


def has_blocks(data: xr.Dataset) -> bool:
    """Whether the blocks are pairs or batches, and not just conditions that the contrast leaves out."""
    return Design.of(data).block is not None and terms(data).get("block", "") is not None


def adjustments(result: xr.DataTree) -> list[str]:
    """Sentences on what the comparison allows for, by the sheet's column names."""
    data = result["experiment"].to_dataset()
    named, design, found = terms(data), Design.of(data), []
    if named.get("formula"):
        found.append(f"made under the design {named['formula']}")
    else:
        columns = list(named.get("covariates") or [])
        if has_blocks(data):
            column = named.get("block") or json.loads(result.attrs.get("inputs", "{}")).get("block")
            if (np.unique_counts(np.asarray(design.block)).counts == 2).all():
                found.append(f"paired by {column}" if column else "made within pairs of samples")
            else:
                columns.insert(0, column or "the batches of samples")
        if columns:
            found.append(f"adjusted for {joined(columns, len(columns))}")
    said = [f"The comparison was {joined(found)}."] if found else []
    if design.subject is not None:
        subjects = counted(np.unique(design.subject).size, "subject")
        said.append(f"The model had a random effect for {named.get('subject') or 'subject'} ({subjects}).")
    return said
