"""Charts of the genes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesfdr.errors import InputError
from bayesfdr.linear.values import levels
from bayesfdr.output.figures.parts import BLUE, GREY, INK, RED, Chart, Layer, Look, Names, Rule, span
from bayesfdr.output.figures.samples import Series, arrangement
from bayesfdr.output.findings import Findings
from bayesfdr.output.samples import groups
from bayesfdr.output.text.words import axis_name, fold, level_name, score_name, short

type Chosen = int | str | Sequence[str]

MOST_CHOSEN = 500
HEAT_LIMIT = 2.5  # standard deviations
HEAT_COLOURS = ("#08457E", "#5BA3D0", "#F7F7F7", "#EE9A62", "#A63603")


class Heatmap(NamedTuple):
    """Standardised values of some ``genes`` in the ``samples``, both as positions in the order drawn."""

    values: np.ndarray
    genes: np.ndarray
    names: list[str]
    samples: np.ndarray
    series: Series


def volcano(found: Findings, label: Chosen = 10, lfc: float | None = None) -> Chart:
    """Each gene's evidence against its change, with lines at the list's cut and at ±``lfc``."""
    x, y, named = found.raw_change, found.score, positions(found, label)
    if not np.isfinite(y).all():
        y = y.clip(*span(y))
    rules = []
    if found.calls:
        rules.append(Rule("y", y[found.called].min(), Look(INK, "Cut of the list", dashed=True)))
    measure = found.measure
    twofold = 0 if found.own else 1 / measure.reach
    size = (found.min_lfc or twofold) if lfc is None else abs(lfc)
    if size and (lfc or found.min_lfc or size < np.nanmax(np.abs(x), initial=0)):
        said = (
            f"±{size:g}"
            if found.own
            else fold(size * measure.reach) + " over the range" * (measure.kind == "slope")
        )
        rules += [Rule("x", -size)] * (measure.kind != "span") + [Rule("x", size, Look(GREY, said))]
    return Chart(
        raw_name(found),
        score_name(found.scores),
        _by_call(found, x, y),
        xlim=span(x, *(rule.at for rule in rules if rule.axis == "x"), margin=0.08),
        ylim=span(y, margin=0.08),
        of="gene",
        rules=rules,
        names=Names(x[named], y[named], [short(name, 20) for name in found.names[named]], named),
    )


def ma(found: Findings) -> Chart:
    """Each gene's change against its level."""
    x, y = found.level, found.raw_change
    return Chart(
        f"Mean {level_name(found.data)}",
        raw_name(found),
        _by_call(found, x, y),
        xlim=span(x),
        ylim=span(y, 0),
        of="gene",
        rules=[Rule("y", 0, Look(INK))],
    )


def heatmap(found: Findings, genes: Chosen = 40) -> Heatmap:
    """Top genes are grouped by where they are highest. Genes that were asked for by name keep their order."""
    chosen, layout = positions(found, genes), arrangement(found.data)
    if not chosen.size:
        raise InputError("A heat map needs at least one gene.")
    centred = found.values[chosen] - levels(found.values[chosen])[:, None]
    values = centred / np.sqrt(levels(centred**2)).clip(1e-12)[:, None]
    if isinstance(genes, int | np.integer):
        means = [levels(np.nan_to_num(values[:, items], nan=-HEAT_LIMIT)) for _, items in layout.series]
        highest = found.change[chosen] < 0 if found.measure.up else np.argmax(means, axis=0)
        order = np.argsort(highest, kind="stable")
        chosen, values = chosen[order], values[order]
    labels = groups(found.data)
    columns = np.lexsort([layout.x] if labels is None else [layout.x, labels.codes])
    names = [short(name, 20) for name in found.names[chosen]]
    return Heatmap(values[:, columns], chosen, names, columns, layout.series)


def positions(found: Findings, chosen: Chosen) -> np.ndarray:
    """The top so many genes, or all the rows of these ids or symbols."""
    if isinstance(chosen, int | np.integer):
        count = chosen
    else:
        chosen = [chosen] if isinstance(chosen, str) else list(dict.fromkeys(chosen))
        count = len(chosen)
    if not 0 <= count <= MOST_CHOSEN:
        raise InputError(f"A plot can name from 0 to {MOST_CHOSEN} genes, not {count:,}.")
    if isinstance(chosen, int | np.integer):
        return found.order[:chosen]
    return np.array([at for name in chosen for at in rows_named(found, name)], dtype=int)


def rows_named(found: Findings, name: str) -> list[int]:
    """The positions of an id or, failing that, of a symbol."""
    for names in (found.data["gene"].values, found.names):
        if rows := np.flatnonzero(names == name).tolist():
            return rows
    raise InputError(f"Gene {name!r} is not among those tested. See its status in bf.table.")


def effect_name(found: Findings) -> str:
    """What the estimates of one gene measure, for an axis."""
    return "log₂ fold change" if found.measure.kind == "span" else axis_name(found.measure.meaning)


def raw_name(found: Findings) -> str:
    measure = found.measure
    if measure.kind == "span":
        return "log₂ span: highest less lowest fitted value"
    if measure.kind == "own":
        return axis_name(measure.meaning, "Largest " * (not measure.up))
    return axis_name(measure.meaning, "Raw ")


def _by_call(found: Findings, x: np.ndarray, y: np.ndarray) -> list[Layer]:
    called, up = found.called, found.change > 0
    kinds = [("Not called", ~called, GREY, "o")]
    if found.measure.up:
        fell, rose = ("Below 0", "Above 0") if found.own else ("Down", "Up")
        kinds += [(fell, called & ~up, BLUE, "v"), (rose, called & up, RED, "^")]
    else:
        kinds.append(("Called", called, RED, "D"))
    return [
        Layer("cloud", x, y, Look(colour, f"{name} ({chosen.sum():,})", marker), np.flatnonzero(chosen))
        for name, chosen, colour, marker in kinds
    ]
