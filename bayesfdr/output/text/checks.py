"""What to look at before trusting a list, and what to do if it is amiss."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesfdr.data.view import Experiment
from bayesfdr.estimators.significance import is_stable
from bayesfdr.notes import Note, recorded
from bayesfdr.output import samples
from bayesfdr.output.findings import Findings, Result
from bayesfdr.output.text.words import counted, has_blocks, joined, rate

MAX_RHAT, MIN_ESS = 1.01, 400
NAMED_NOISE, HIGH_NOISE = 1.5, 2.0  # times the median sample's
FEW_VALUES = 1 / 3  # times the median of the sample's group
_LOOK = "Look at the plots of the samples. Leave one out of the sheet only if it failed in the laboratory."


class Check(NamedTuple):
    """One thing to know before trusting a list. ``advice`` says what to do about a caution."""

    kind: str  # as a `Note` has
    name: str  # its heading
    text: str
    caution: bool = False
    advice: str = ""
    samples: Sequence[str] = ()  # that a caution is about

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
    of_data = found.recorded("experiment")
    raised = [
        Check(
            note.kind,
            "Your data" if note in of_data else "The analysis",
            found.said(note),
            True,
            "",
            note.samples,
        )
        for note in found.recorded()
        if note.caution
    ]
    made = [
        _noise(found.data),
        _missing(found.data),
        *(make(found) for make in (_fit, _p_values, _false_calls, _seed)),
    ]
    return list(chain(raised, *made))


def suspects(data: xr.Dataset) -> dict[str, str]:
    """The samples that a caution names, each with the kinds of its cautions."""
    kinds: dict[str, dict[str, None]] = {}
    records: list[Note | Check] = [*recorded(data.attrs), *_noise(data), *_missing(data)]
    for record in records:
        for name in record.samples if record.caution else ():
            kinds.setdefault(name, {})[
                "see the checks" if record.kind == "worded caution" else record.kind
            ] = None
    return {name: "; ".join(each) for name, each in kinds.items()}


def sampling(result: xr.DataTree) -> Sampling | None:
    """The sampler's record, unless the model has nothing to sample."""
    if "posterior" not in result.children or not result["posterior"].data_vars:
        return None
    stats = result["sample_stats"].to_dataset() if "sample_stats" in result.children else xr.Dataset()
    rhat, ess = (stats.attrs.get(name, math.nan) for name in ("max_rhat", "min_ess"))
    return Sampling(stats.attrs.get("sampler", "unknown"), rhat, ess, int(np.sum(stats.get("diverging", 0))))


def _noise(data: xr.Dataset) -> Iterator[Check]:
    names, noise = data["sample"].values, samples.noise(data)
    warned = {
        name for note in recorded(data.attrs) if note.caution for name in note.samples
    }  # these say more
    noisy = [j for j in np.argsort(-noise) if noise[j] >= NAMED_NOISE and names[j] not in warned]
    if not noisy:
        if not warned:
            yield Check("noisy sample", "Samples", "No sample is much noisier than the others.")
        return
    listed = joined((f"{names[j]} ({noise[j]:.1f} times)" for j in noisy), 6)
    text = f"Noisier than the typical sample: {listed}."
    if np.ptp(Experiment.of(data).noise_level):
        text += " The default models count a noisy sample for less."
    yield Check(
        "noisy sample", "Samples", text, bool(noise[noisy[0]] >= HIGH_NOISE), _LOOK, names[noisy].tolist()
    )


def _missing(data: xr.Dataset) -> Iterator[Check]:
    """A run that all but failed. Samples are judged within their groups, since a whole group may rightly be bare."""
    if (experiment := Experiment.of(data)).complete:
        return
    seen = pd.Series(1 - np.isnan(experiment.expression).mean(axis=0), data["sample"].values)
    usual = seen.groupby(experiment.design.cells).transform("median")
    if (bare := seen[seen < FEW_VALUES * usual].sort_values()).size:
        names = (f"{name} ({1 - share:.0%} missing)" for name, share in bare.items())
        text = f"Far fewer values than the replicates have: {joined(names, 6)}."
        yield Check("few values", "Missing values", text, True, _LOOK, list(bare.index))


def _fit(found: Findings) -> Iterator[Check]:
    if (fit := sampling(found.result)) is None:
        return
    if fit.rhat <= MAX_RHAT and fit.ess >= MIN_ESS and not fit.divergences:
        yield Check("fit", "Model fit", "Independent runs of the fit agree.")
    else:
        advice = "Run it again with another --seed. If the lists differ, use the default model."
        yield Check(
            "fit", "Model fit", "The fit may not have settled, so the numbers may be off.", True, advice
        )


def _p_values(found: Findings) -> Iterator[Check]:
    """A mixture of unchanged and changed genes has a density that never rises, unless there is a threshold."""
    if found.min_lfc:
        return
    p = found.significance["p_value"].values
    if _rises(p, (0.35, 0.6), (0.75, 1), 1.25):
        shape = "They pile up near 1"
    elif any(_rises(p, low, (0.35, 1), 1.5) for low in ((0, 0.05), (0.05, 0.2))):
        shape = "They have a hole near 0"
    else:
        yield Check("p-values", "p-values", "They show no sign of a batch or a pairing that was left out.")
        return
    text = (
        f"{shape}: replicates differ more than the design explains, so changed {found.nouns} may be missed."
    )
    option = "--covariate" if has_blocks(found.data) else "--block"
    advice = (
        f"Look for a batch or a pairing, and give its column as {option}. Without one, the cause is variation"
    )
    yield Check("p-values", "p-values", text, True, f"{advice} that many {found.nouns} share.")


def _rises(p: np.ndarray, first: tuple[float, float], second: tuple[float, float], times: float) -> bool:
    """Whether the density in the second range is so many times that in the first, and three standard errors more."""
    counts = np.array([np.count_nonzero((p > low) & (p <= high)) for low, high in (first, second)])
    widths = np.ptp([first, second], axis=1)
    before, after = counts / widths
    return bool(after > times * before + 3 * math.sqrt(counts.sum() / widths.prod()))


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
        text += f" A list can stray this far when it is short, or when many {found.nouns} move together."
    yield Check(
        "false calls",
        "False calls",
        text,
        wide,
        "Trust the top of the list most, and confirm it in other samples.",
    )


def _seed(found: Findings) -> Iterator[Check]:
    if "calls_low" not in found.significance.attrs:
        return
    low, high = (int(found.significance.attrs[name]) for name in ("calls_low", "calls_high"))
    length = found.genes(high) if low == high else f"{low:,} to {found.genes(high)}"
    outcome = f"hold about {length}" if high else "still be empty"
    text = f"The analysis uses random numbers. With another seed, the list would {outcome}."
    used = found.scores.sizes["resample"]
    advice = f"Raise the number of resamples from {used:,} to {4 * used:,} or more."
    yield Check("seed", "Repeatability", text, not is_stable(found.significance), advice)
