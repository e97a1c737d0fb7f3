"""A result in a biologist's words, for the terminal, a notebook and the report."""

import json
import math
import textwrap
from collections import Counter

import numpy as np
import pandas as pd

from bayesfdr.data.screening.status import ONLY_IN, STATUSES, TESTED, tally
from bayesfdr.output import samples
from bayesfdr.output.findings import Findings, Result
from bayesfdr.output.text import power
from bayesfdr.output.text.checks import Check, checks, sampling
from bayesfdr.output.text.words import adjustments, capital, counted, fold, joined, rate, terms

SHORT_LIST = 50
HUGE_FOLD = 100  # beyond this, the change that could have been found is only a sign of too few values
_STATUSES = {
    "all missing": "without any value",
    "too few values": "with too few values",
    "all zero": "without any read",
    "low count": "with too few reads",
    "at the floor": "too weak to vary",
    "constant": "with one value throughout",
}


def text(result: Result) -> str:
    """The whole summary, as the command prints it."""
    found = Findings.of(result)
    looked = checks(found)

    def rows(lines: list[tuple[str, str]]) -> str:
        return "\n".join(_wrapped(line, f"{name:<15}") for name, line in lines)

    said = [(c.name, str(c)) for c in looked]
    return "\n\n".join(
        [
            "\n".join([f"{headline(found)}.", *map(_wrapped, answer(found))]),
            f"{verdict(looked)}\n{rows(said)}",
            rows(facts(found) + [("Note", note) for note in notes(found)]),
        ]
    )


def headline(result: Result) -> str:
    """The answer in one sentence."""
    found = Findings.of(result)
    count = f"{found.genes(found.calls)} differ{'s' * (found.calls == 1)}"
    count = count if found.calls else f"No {found.noun} is found to differ"
    size = f", by more than {change_size(found, found.min_lfc)}," if found.min_lfc else ""
    return f"{count} {found.wording.question}{size} at a false discovery rate of {rate(found.fdr)}"


def answer(result: Result) -> list[str]:
    """What the list holds, how far to believe it and, if it is short, what it could have held."""
    found = Findings.of(result)
    calls, q = found.calls, found.significance["q_value"].values
    if calls:
        lines = [_directions(found), _expected_false(calls, q[found.called].max())]
    else:
        lines = [f"The smallest q-value is {np.nanmin(q):.2g}. This does not show that nothing has changed."]
    if calls < SHORT_LIST:
        lines += _reach(found)
    for status, label in zip(ONLY_IN, samples.two_groups(found.data).values(), strict=False):
        if count := int((found.data["status"].values == status).sum()):
            lines.append(f"Seen only in {label}, so listed apart, untested: {found.genes(count)}.")
    return lines


def verdict(looked: list[Check]) -> str:
    """Whether the checks passed."""
    if failed := sum(check.caution for check in looked):
        need = "needs" if failed == 1 else "need"
        return f"{counted(failed, 'check')} {need} your attention before you use this result."
    return "All checks passed."


def facts(found: Findings) -> list[tuple[str, str]]:
    """What was compared and tested, and how to read the fold changes."""
    data, wording = found.data, found.wording
    if found.joint:
        meaning = (
            f"They are {wording.effect}, for {joined(found.coefficient_words)}, and are tested together."
        )
    else:
        meaning = f"Each is {wording.effect}. A positive value means {wording.up.removeprefix('with ')}."
    if found.min_lfc:
        meaning += f" A call is false unless the true value lies beyond ±{found.min_lfc:g}."
    tested = f"{data.sizes['gene']:,} of {found.genes(data.sizes['input_row'])}."
    if left := Counter(data["status"].values[data["status"].values != TESTED]).most_common():
        reasons = status_words(found)
        tested += f" Not tested: {'; '.join(f'{count:,} {reasons.get(why, why)}' for why, count in left)}."
    lines = [
        ("Design", " ".join([f"{sample_sizes(found)}.", *adjustments(found.result)])),
        ("Tested", tested),
        ("Fold changes", meaning),
    ]
    return lines + _intervals(found) + _bounds(found)


def change_size(found: Findings, log2: float) -> str:
    """The size of an effect in words: a ratio, or a slope."""
    if slope := terms(found.data).get("predictor"):
        return f"{log2:.3g} in log2 for each unit of {slope}"
    return fold(log2) if log2 < 20 else f"{log2:.3g} in log2"


def sample_sizes(found: Findings) -> str:
    """The samples, by group."""
    total = counted(found.data.sizes["sample"], "sample")
    if slope := samples.predictor(found.data):
        values = np.asarray(samples.numbers(slope[1]))
        return f"{total}, with {slope[0]} from {values.min():g} to {values.max():g}"
    if (labels := samples.groups(found.data)) is None:
        return total
    sizes = [f"{label} (n = {n})" for label, n in labels.value_counts().items()]
    return f"{total}: {joined(sizes, 24)}"


def status_words(found: Findings) -> dict[str, str]:
    """The table's statuses and flags in plainer words, with the groups' own names."""
    said, names = dict(_STATUSES), samples.two_groups(found.data)
    for (role, this), other in zip(names.items(), reversed(names.values()), strict=True):
        said[f"only in {role}"] = f"seen in every {this} sample and no {other} sample"
        said[f"absent from {role}"] = f"seen in some {other} samples and no {this} sample"
        said |= {f"all zero in {role}": f"no read in {this}", f"no value in {role}": f"no value in {this}"}
    return said


def notes(result: Result) -> list[str]:
    """Each default applied and fallback taken, but for those that `checks`, `facts` or `details` give."""
    found = Findings.of(result)
    elsewhere = {*found.recorded("cautions"), *found.recorded("notes", "significance")}
    untested = tally(pd.Index(STATUSES).get_indexer(found.data["status"].values))
    return [
        note
        for note in found.recorded("notes")
        if note not in elsewhere and not (untested and untested in note)
    ]


def details(found: Findings) -> list[tuple[str, str]]:
    """What a statistician would ask."""
    root, scores, attrs = found.result.attrs, found.scores, found.significance.attrs
    lines = [("Model", root.get("model", "unnamed") + (f" ({found.settings})" if found.settings else ""))]
    if fit := sampling(found.result):
        said = f"largest R-hat {fit.rhat:.3f}, smallest effective sample size {fit.ess:,.0f}"
        lines.append(
            ("Sampler", f"{fit.sampler}: {said}, {counted(fit.divergences, 'divergent transition')}.")
        )
    if nested := scores.attrs.get("nested"):
        error = float(scores["prob_de_error"].max())
        lines.append(("Integration", f"{nested:,} scores needed nested MCMC; prob_de is within {error:.2g}."))
    null = scores.attrs.get("null_notes", f"{scores.sizes['resample']} resamples, supplied by the user.")
    share = (
        f"The FDR allows for up to {attrs['pi0']:.0%} of the {found.noun}s being unchanged (pi0; method: "
        f"{attrs['pi0_method']}). A cautious figure here shortens the list. It does not count the changes."
    )
    lines += [("Null data", capital(found.renamed(null).removeprefix("Null data: "))), ("Unchanged", share)]
    if "bfdr" in found.significance:
        count = found.genes(int((found.significance["bfdr"] <= found.fdr).sum()))
        said = f"It would call {count}. It trusts the priors, so the list does not use it."
        lines.append(("Bayesian FDR", said))
    lines += [("Note", note) for note in found.recorded("notes", "significance")]
    for name in ("inputs", "versions"):
        if items := json.loads(root.get(name, "{}")):
            lines.append((capital(name), "; ".join(f"{key} {value}" for key, value in items.items())))
    return [*lines, ("Seed", str(root.get("seed")))]


def _expected_false(calls: int, q: float) -> str:
    if calls == 1:
        return f"Its q-value is {q:.2g}."
    false = calls * q
    expected = f"About {false:,.0f}" if false >= 1 else "Fewer than one"
    return f"{expected} of these calls {'are' if false >= 1.5 else 'is'} expected to be false."


def _directions(found: Findings) -> str:
    """How many calls rose and fell or, in a joint test, which coefficient is the largest in how many."""
    if found.joint:
        effects = found.estimates[found.main][found.called]
        counts = Counter(np.nan_to_num(np.abs(effects)).argmax(axis=1).tolist()).most_common()
        parts = (f"{found.coefficient_words[k]} in {n:,}" for k, n in counts)
        return f"The largest change is that of {joined(parts, 6)}."
    up = int((found.change[found.called] > 0).sum())
    return f"{capital(found.wording.up)}: {up:,}. {capital(found.wording.down)}: {found.calls - up:,}."


def _reach(found: Findings) -> list[str]:
    """Why a list may be short."""
    lines, attrs = [], found.significance.attrs
    change = power.detectable(found)
    if change - found.min_lfc > math.log2(HUGE_FOLD) and not terms(found.data).get("predictor"):
        lines.append(
            f"With these samples and their noise, even a {HUGE_FOLD}-fold change would often be missed. "
            "More replicates would show more."
        )
    elif math.isfinite(change):
        lines.append(
            f"With these samples and their noise, a change of about {change_size(found, change)} would be found in "
            f"most {found.noun}s. Smaller changes may well have been missed; more replicates would show them."
        )
    shortest = math.ceil(attrs["pi0"] * found.score.size * attrs["smallest_p"] / found.fdr)
    if not found.calls and shortest > 1:
        lines.append(
            f"The samples were reshuffled in only {attrs['resamples']:,} ways, which cannot support a list of "
            f"fewer than {found.genes(shortest)}. Use the default --null and --resamples."
        )
    return lines


def _intervals(found: Findings) -> list[tuple[str, str]]:
    """Why a called gene's interval can reach zero."""
    if "log2fc_low" not in found.estimates:
        return []
    low, high = (found.estimates[name][found.called] for name in ("log2fc_low", "log2fc_high"))
    if not (count := int(((low <= 0) & (high >= 0)).all(axis=1).sum())):
        return []
    said = (
        f"The 95% interval reaches zero for {count:,} of the calls. An interval speaks for one {found.noun}, and "
        f"reaches zero once there is a 2.5% chance of no change. The {rate(found.fdr)} is an average over the "
        "whole list, whose last entries are less sure than that."
    )
    return [("Intervals", said)]


def _bounds(found: Findings) -> list[tuple[str, str]]:
    """The calls whose size the data limit on one side only."""
    if not (count := int((np.any([*found.unseen.values()], axis=0) & found.called).sum())):
        return []
    said = (
        f"One group has no {'read' if found.experiment.counts else 'value'} at all for {count:,} of the calls. "
        "The data then give only a bound, and the size of the estimate rests on the prior. The table flags them."
    )
    return [("Bounds", said)]


def _wrapped(line: str, name: str = "") -> str:
    indent = " " * len(name)
    return textwrap.fill(line, 100, initial_indent=name, subsequent_indent=indent, break_on_hyphens=False)
