"""A result in a biologist's words, for the terminal, a notebook and the report."""

import json
import math
import textwrap
from collections import Counter

import numpy as np

from bayesfdr.data.screening.status import ONLY_IN, TESTED
from bayesfdr.output import samples
from bayesfdr.output.findings import Findings, Result
from bayesfdr.output.tables.gene_sets import stored_sets
from bayesfdr.output.text import earlier, gene_sets, power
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
        lines = [*_directions(found), _expected_false(calls, q[found.called].max()), *unseen(found)]
    else:
        lines = [f"The smallest q-value is {np.nanmin(q):.2g}. This does not show that nothing has changed."]
    lines += earlier.answer(found)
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
    data, meaning = found.data, _meaning(found)
    if found.min_lfc:
        meaning += f" A call is false unless the true value lies beyond ±{found.min_lfc:g}."
    tested = f"{data.sizes['gene']:,} of {found.genes(data.sizes['input_row'])}."
    if left := Counter(data["status"].values[data["status"].values != TESTED]).most_common():
        reasons = status_words(found)
        tested += f" Not tested: {'; '.join(f'{count:,} {reasons.get(why, why)}' for why, count in left)}."
    lines = [
        ("Design", " ".join([f"{sample_sizes(found)}.", *adjustments(found.result)])),
        ("Tested", tested),
        ("Effects" if found.own else "Fold changes", meaning),
        *earlier.facts(found),
    ]
    sets = stored_sets(found.result)
    return lines + _intervals(found) + ([("Gene sets", gene_sets.answer(sets, found.nouns))] if sets else [])


def change_size(found: Findings, log2: float) -> str:
    """The size of an effect in words: a ratio, a slope, or a number on the model's own scale."""
    if found.own:
        return f"{log2:.3g} in {found.own}"
    if found.measure.kind == "slope":
        return f"{log2:.3g} in log2 per unit"
    return fold(log2) if log2 < 20 else f"{log2:.3g} in log2"


def sample_sizes(found: Findings) -> str:
    """The samples, by group."""
    total = counted(found.data.sizes["sample"], "sample")
    if (labels := samples.groups(found.data)) is not None:
        total += ": " + joined((f"{label} (n = {n})" for label, n in labels.value_counts().items()), 24)
    if slope := samples.predictor(found.data):
        values = np.asarray(samples.numbers(slope[1]))
        total += f", with {slope[0]} from {values.min():g} to {values.max():g}"
    return total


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
    elsewhere = found.recorded("significance")
    return [
        found.said(note)
        for note in found.recorded()
        if not (note.caution or note.kind == "untested" or note in elsewhere)
    ]


def details(found: Findings) -> list[tuple[str, str]]:
    """What a statistician would ask."""
    root, scores, attrs = found.result.attrs, found.scores, found.significance.attrs
    settings = ", ".join(f"{key} = {value}" for key, value in found.settings.items())
    lines = [("Model", root.get("model", "unnamed") + (f" ({settings})" if settings else ""))]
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
        f"The FDR allows for up to {attrs['pi0']:.0%} of the {found.nouns} being unchanged (pi0; method: "
        f"{attrs['pi0_method']}). A cautious figure here shortens the list. It does not count the changes."
    )
    lines += [("Null data", capital(null.removeprefix("Null data: "))), ("Unchanged", share)]
    if "bfdr" in found.significance:
        count = found.genes(int((found.significance["bfdr"] <= found.fdr).sum()))
        said = f"It would call {count}. It trusts the priors, so the list does not use it."
        lines.append(("Bayesian FDR", said))
    lines += [("Note", found.said(note)) for note in found.recorded("significance")]
    for name in ("inputs", "versions"):
        if items := json.loads(root.get(name, "{}")):
            lines.append((capital(name), "; ".join(f"{key} {value}" for key, value in items.items())))
    return [*lines, ("Seed", str(root.get("seed")))]


def _expected_false(calls: int, q: float) -> str:
    if calls == 1:
        return f"Its q-value is {q:.2g}."
    false = calls * q
    expected = f"About {false:,.0f}" if false >= 1 else "Fewer than one"
    return f"{expected} of the {calls:,} calls {'are' if false >= 1.5 else 'is'} expected to be false."


def _meaning(found: Findings) -> str:
    """How to read the effects."""
    measure = found.measure
    if found.own:
        said = f"The column log2fc holds {found.own}. " * bool(found.effects)
        return f"{said}The model does not test the shift in the mean, which is in log2fc_raw."
    if measure.kind == "span":
        said = f"The span (log2fc_span) is {measure.meaning}."
        if {"*", ":"} & set(terms(found.data).get("formula") or ""):
            said += " Only the tested terms count: for an interaction, it is how far a difference ranges."
        if samples.predictor(found.data):
            return f"{said} The curve's {len(found.coefficients)} coefficients are tested together."
        return f"{said} The coefficients are {found.wording.effect}, for {joined(found.coefficient_words)}."
    said = f"Each is {measure.meaning}. A positive value means {measure.up.removeprefix('with ')}."
    if measure.kind == "slope":
        said += f" The span (log2fc_span) is the change over the whole range of {measure.reach:.4g} units."
    return said


def _directions(found: Findings) -> list[str]:
    """How many calls rose and fell, and how many move far over a range or among several levels."""
    measure, lines = found.measure, []
    up = int((found.change[found.called] > 0).sum())
    if measure.kind == "own" and measure.up:
        lines.append(
            f"The effect, {measure.meaning}, is above 0 in {up:,} and below it in {found.calls - up:,}."
        )
    elif measure.up:
        lines.append(f"{capital(measure.up)}: {up:,}. {capital(measure.down)}: {found.calls - up:,}.")
    if measure.kind in ("span", "slope") and not found.own:
        far = int((found.span[found.called] >= 1).sum())
        lines.append(
            f"From the lowest fitted value to the highest, {far:,} of the calls change at least twofold."
        )
    return lines


def unseen(found: Findings) -> list[str]:
    """The calls for which a whole group has nothing to measure a change from."""
    counts = Counter(filter(None, found.flags[found.called])).most_common()
    if not counts:
        return []
    (label, count), *others = counts
    first = f"Of the calls, {count:,} {'has' if count == 1 else 'have'} no {found.value} at all in {label}"
    parts = joined([first, *(f"{count:,} none in {label}" for label, count in others)], 6)
    return [
        f"{parts}. The size of such a change cannot be measured, and the number shown is the model's guess."
    ]


def _reach(found: Findings) -> list[str]:
    """Why a list may be short."""
    lines, attrs = [], found.significance.attrs
    curved = found.joint and samples.predictor(found.data)  # one coefficient of a curve means nothing
    change = math.nan if found.own or curved else power.detectable(found)
    if change - found.min_lfc > math.log2(HUGE_FOLD) and found.measure.kind != "slope":
        lines.append(
            f"With these samples and their noise, even a {HUGE_FOLD}-fold change would often be missed. "
            "More replicates would show more."
        )
    elif math.isfinite(change):
        lines.append(
            f"With these samples and their noise, a change of about {change_size(found, change)} would be found in "
            f"most {found.nouns}. Smaller changes may well have been missed; more replicates would show them."
        )
    shortest = math.ceil(attrs["pi0"] * found.score.size * attrs["smallest_p"] / found.fdr)
    if not found.calls and shortest > 1:
        lines.append(
            f"The samples were reshuffled in only {attrs['resamples']:,} ways, which cannot support a list of "
            f"fewer than {found.genes(shortest)}. The default null data have no such limit."
        )
    return lines


def _intervals(found: Findings) -> list[tuple[str, str]]:
    """Why a called gene's interval can reach zero."""
    if "log2fc_low" not in found.estimates or (
        found.joint and samples.predictor(found.data)
    ):  # no curve shows one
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


def _wrapped(line: str, name: str = "") -> str:
    indent = " " * len(name)
    return textwrap.fill(line, 100, initial_indent=name, subsequent_indent=indent, break_on_hyphens=False)
