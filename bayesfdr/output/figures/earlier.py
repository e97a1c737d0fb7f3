"""This study against an earlier one."""

import numpy as np

from bayesfdr.output import borrowed
from bayesfdr.output.figures.genes import raw_name
from bayesfdr.output.figures.parts import BLUE, GREY, INK, ORANGE, Chart, Layer, Look, Rule, span
from bayesfdr.output.findings import Findings
from bayesfdr.output.text.words import short


def against(found: Findings, study: borrowed.Study) -> Chart:
    """Each matched gene's own change against its earlier one, by whether its call rests on the earlier studies."""
    x, y, called = study.estimate, found.raw_change, found.called
    alone = borrowed.q_and_p_alone(found)[0] <= found.fdr
    kinds = [
        ("Not called", ~called & ~alone, GREY, "o"),
        ("Called either way", called & alone, BLUE, "o"),
        ("Only with it", called & ~alone, ORANGE, "^"),
        ("Only without it", ~called & alone, INK, "v"),
    ]
    layers = [
        Layer("cloud", x, y, Look(colour, f"{name} ({len(genes):,})", marker), genes)
        for name, chosen, colour, marker in kinds
        if len(genes := np.flatnonzero(chosen & np.isfinite(x)))
    ]
    what = "log₂ fold change" if study.column.startswith("earlier_log2fc") else "normal score"
    return Chart(
        f"Earlier {what}: {short(study.name, 30)}",
        raw_name(found),
        layers,
        xlim=span(x, 0),
        ylim=span(y[np.isfinite(x)], 0),
        of="gene",
        rules=[Rule("x", 0), Rule("y", 0)],
    )
