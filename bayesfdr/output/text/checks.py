"""What to look at before trusting a list, and what to do if it is amiss."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.estimators.significance import is_stable
from bayesfdr.notes import quoted
from bayesfdr.output import samples
from bayesfdr.output.findings import Findings, Result
from bayesfdr.output.text.words import counted, joined, rate

MAX_RHAT, MIN_ESS = 1.01, 400
NAMED_NOISE, HIGH_NOISE = 1.5, 2.0  # times the median sample's
FEW_VALUES = 1 / 3  # times the median of the sample's group
_LOOK = "Look at the plots of the samples. Leave one out of the sheet only if it failed in the laboratory."


class Check(NamedTuple):
    """One thing to know before trusting a list. ``advice`` says what to do about a caution."""

    name: str
    text: str
    caution: bool = False
    advice: str = ""

    def __str__(self) -> str:
        return f"CAUTION. {self.text} {self.advice}".rstrip() if self.caution else self.text


class Sampling(NamedTuple):
    """How the shared parameters were drawn, and the worst of their diagnostics."""

    sampler: str
    rhat: float
    ess: float
    divergences: int


def checks(result: Result) -> list[Check]:
    """The warnings raised on the way, then the checks of the samples, the fit and the list."""
    found = Findings.of(result)
    of_data = found.recorded("cautions", "experiment")
    raised = [
        Check("Your data" if text in of_data else "The analysis", text, True)
        for text in found.recorded("cautions")
    ]
    return raised + [
        check for make in (_noise, _missing, _fit, _p_values, _false_calls, _seed) for check in make(found)
    ]


def sampling(result: xr.DataTree) -> Sampling | None:
    """The sampler's record, unless the model has nothing to sample."""
    if "posterior" not in result.children or not result["posterior"].data_vars:
        return None
    stats = result["sample_stats"].to_dataset() if "sample_stats" in result.children else xr.Dataset()
    rhat, ess = (stats.attrs.get(name, math.nan) for name in ("max_rhat", "min_ess"))
    return Sampling(stats.attrs.get("sampler", "unknown"), rhat, ess, int(np.sum(stats.get("diverging", 0))))


def _noise(found: Findings) -> Iterator[Check]:
    cautions, names = " ".join(found.recorded("cautions")), found.data["sample"].values
    warned = np.array([quoted(name) in cautions for name in names])  # of these, a warning has said more
    noise = samples.noise(found.data)
    ratio = noise / np.median(noise)
    noisy = [i for i in np.argsort(-ratio) if ratio[i] >= NAMED_NOISE and not warned[i]]
    if not noisy:
        if not warned.any():
            yield Check("Samples", "No sample is much noisier than the others.")
        return
    listed = joined((f"{names[i]} ({ratio[i]:.1f} times)" for i in noisy), 6)
    text = f"Noisier than the typical sample: {listed}."
    if "noise_level" in found.data:
        text += " The default models count a noisy sample for less."
    yield Check("Samples", text, bool(ratio[noisy[0]] >= HIGH_NOISE), _LOOK)


def _missing(found: Findings) -> Iterator[Check]:
    """A run that all but failed. Samples are judged within their groups, since a whole group may rightly be bare."""
    if "present" not in found.data:
        return
    seen, labels = pd.Series(found.data["present"].mean("gene").values), samples.groups(found.data)
    usual = seen.median() if labels is None else seen.groupby(labels.codes).transform("median")
    if (bare := seen[seen < FEW_VALUES * usual].sort_values()).size:
        names = (f"{found.data['sample'].values[i]} ({1 - share:.0%} missing)" for i, share in bare.items())
        text = f"Far fewer values than the replicates have: {joined(names, 6)}."
        yield Check("Missing values", text, True, _LOOK)


def _fit(found: Findings) -> Iterator[Check]:
    if (fit := sampling(found.result)) is None:
        return
    if fit.rhat <= MAX_RHAT and fit.ess >= MIN_ESS and not fit.divergences:
        yield Check("Model fit", "Independent runs of the fit agree.")
    else:
        advice = "Run it again with another --seed. If the lists differ, use the default model."
        yield Check("Model fit", "The fit may not have settled, so the numbers may be off.", True, advice)


def _p_values(found: Findings) -> Iterator[Check]:
    """A mixture of unchanged and changed genes has a density that never rises, unless there is a threshold."""
    if found.min_lfc:
        return
    p = found.significance["p_value"].values
    middle, end = np.count_nonzero((p > 0.35) & (p <= 0.6)), np.count_nonzero(p > 0.75)
    if end > 1.25 * middle + 3 * math.sqrt(middle + end):
        text = (
            "They pile up near 1: replicates differ more than the design explains, "
            f"so changed {found.noun}s may be missed."
        )
        yield Check("p-values", text, True, "Look for a batch or a pairing, and give its column as --block.")
    else:
        yield Check("p-values", "They show no sign of a batch or a pairing that was left out.")


def _false_calls(found: Findings) -> Iterator[Check]:
    bound = found.significance.attrs["fdp_bound"]
    if not found.calls or math.isnan(bound):
        return
    # A count is whole, so a bound on it may be rounded down.
    most = math.floor(bound * found.calls + 1e-9)
    false = f"at most {most:,} of {counted(found.calls, 'call')}" if most else "no call"
    text = (
        f"{rate(found.fdr)} is an average over experiments. In this one, {false} "
        f"{'are' if most > 1 else 'is'} false, with 90% confidence."
    )
    if wide := bool(bound > max(4 * found.fdr, 0.25)):
        text += f" A list can stray this far when it is short, or when many {found.noun}s move together."
    yield Check("False calls", text, wide, "Trust the top of the list most, and confirm it in other samples.")


def _seed(found: Findings) -> Iterator[Check]:
    if "calls_low" not in found.significance.attrs:
        return
    low, high = (int(found.significance.attrs[name]) for name in ("calls_low", "calls_high"))
    length = found.genes(high) if low == high else f"{low:,} to {found.genes(high)}"
    outcome = f"hold about {length}" if high else "still be empty"
    text = f"The analysis uses random numbers. With another seed, the list would {outcome}."
    advice = f"Give --resamples several times the {found.scores.sizes['resample']:,} that this run used."
    yield Check("Repeatability", text, not is_stable(found.significance), advice)
