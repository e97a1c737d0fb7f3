"""What a result borrowed from earlier studies: how well each agrees, and what would be called without them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesfdr.data.view import EARLIER
from bayesfdr.output.findings import Findings
from bayesfdr.output.tree import group

STRONGEST = 0.05  # the share of a study's genes whose directions are compared


@dataclass(frozen=True)
class Study:
    """One earlier study, by tested gene. A gene that it lacks is NaN."""

    name: str
    column: str  # of its estimate in the table
    estimate: np.ndarray  # its log2 fold change or, if it has none, its score
    matched: int
    correlation: float  # Spearman's, of the two studies' statistics, or of their sizes in a joint test
    strongest: int  # how many of its genes count as such, and
    same_way: float  # the share of those that move in its direction here; NaN without directions


def studies(found: Findings) -> list[Study]:
    """The experiment's earlier studies, whether or not the model read them."""
    if (earlier := found.experiment.earlier) is None:
        return []
    t = found.estimates["log2fc_raw"][:, 0] / found.estimates["log2fc_raw_se"][:, 0]
    size = -q_and_p_alone(found)[1] if found.joint else np.abs(t)
    names, each = list(map(str, found.data[EARLIER].values)), []
    for k, name in enumerate(names):
        score = np.where(earlier.known[:, k], earlier.score[:, k], np.nan)
        log2fc = found.data["earlier_log2fc"].values[:, k]
        kind, estimate = ("score", score) if np.isnan(log2fc).all() else ("log2fc", log2fc)
        directed = earlier.signed[k] and not found.joint
        pair = pd.DataFrame(
            {"then": score, "now": t} if directed else {"then": abs(score), "now": size}
        ).dropna()
        top = pair.loc[pair["then"].abs().nlargest(max(round(STRONGEST * len(pair)), 20)).index]
        each.append(
            Study(
                name,
                f"earlier_{kind}" + f"[{name}]" * (len(names) > 1),
                estimate,
                int(earlier.known[:, k].sum()),
                float(pair.corr("spearman").to_numpy()[0, 1]),
                len(top),
                float((top["then"] * top["now"] > 0).mean()) if directed else np.nan,
            )
        )
    return each


def q_and_p_alone(found: Findings) -> tuple[np.ndarray, np.ndarray]:
    """The q-values and p-values that owe nothing to an earlier study."""
    alone = group(found.result, "alone") if borrowed(found) else found.significance
    return alone["q_value"].values, alone["p_value"].values


def borrowed(found: Findings) -> bool:
    """Whether the model read an earlier study."""
    return "alone" in found.result.children


def columns(found: Findings) -> dict[str, np.ndarray]:
    """The table's columns on the earlier studies, by tested gene."""
    alone = {"q_value_alone": q_and_p_alone(found)[0]} if borrowed(found) else {}
    return alone | {study.column: study.estimate for study in studies(found)}
