"""The words for how a design was read, and for what it may have missed. `sentences` explains the templates."""

from collections.abc import Callable

from bayesfdr.notes.quoting import listed, quoted

_REPEATS = {
    "--subject": "If each individual was sampled several times, give {} as --subject.",
    "--merge": "If the repeats are technical, give {} as --merge.",
    "--independent": "If the samples are independent, say so with --independent.",
}


def _remedies(options: list[str], column: str = "it") -> str:
    """What to do about repeats of one individual, with those options that are not in use."""
    return "".join(f" {text.format(column)}" for option, text in _REPEATS.items() if option in options)


def _repeats(column: str, share: float, nested: bool, options: list[str], **_: str) -> str:
    return (
        f"Samples of one condition that agree in {quoted(column)} are far more alike than the rest: that explains "
        f"{share:.0%} of their variation. Counted as replicates, they would give false calls."
        + " If different individuals share a name, rename them." * (not nested)
        + _remedies(options, quoted(column))
    )


def _unused(column: str, share: float, nested: bool, others: list[str], options: list[str], **_: str) -> str:
    adjust = "--block or --covariate" if "--block" in options else "--covariate"
    return (
        f"The sheet's column {quoted(column)} is not in the design, but explains much of the variation between "
        f"replicates ({share:.0%})."
        + (
            _remedies(options)
            if nested
            else f" If it is a batch, a pairing or a trait to adjust for, give it as {adjust}."
        )
        + f" The same holds for {listed(others)}." * bool(others)
    )


def _alike(sets: list[list[str]], options: list[str], **_: str) -> str:
    return (
        f"These samples are far more alike than the rest of their condition: {'; '.join(map(listed, sets[:12]))}"
        f"{'; and more' * (len(sets) > 12)}. If they are repeats of one individual, the list will hold false "
        f"calls, so add a column of individuals to the sheet.{_remedies(options)}"
    )


def _swapped(samples: list[str], groups: list[list[str]], **_: str) -> str:
    each = [f"{quoted(s)} ({own}) resembles {other}" for s, (own, other) in zip(samples, groups, strict=True)]
    return (
        f"Some labels may be wrong: {'; '.join(each[:12])}{'; and more' * (len(each) > 12)}. They were analysed "
        "as labelled, which can hide true changes. Check them against your records."
    )


def _left_out(sizes: dict[str, int], **_: str) -> str:
    each = [f"{quoted(level)} ({size})" for level, size in sizes.items()]
    return f"Samples of other conditions were left out: {', '.join(each[:10])}."


def _subjects(count: int, subjects: int, column: str, spanning: int | None, **_: str) -> str:
    across = "" if spanning is None else f", of which {spanning or 'none'} are in more than one condition"
    return f"The {count} samples come from {subjects} subjects in {quoted(column)}{across}."


def _skipped(column: str, level: str, question: str, reason: str, **_: str) -> str:
    return f"The {column} {quoted(level)} was skipped{f' for {quoted(question)}' * bool(question)}. {reason}"


NOTES: dict[str, str | Callable[..., str]] = {
    "condition column": "Conditions were taken from the sheet's column {column!q}.",
    "respelt level": "{option} {given!q} was matched to the sheet's {level!q}.",
    "conditions left out": _left_out,
    "other conditions": "The other conditions inform the variances: {levels!l:12}.",
    "single samples": (
        "In {column!q}, only one sample has {levels!l}. The noise of {samples!l} is taken to be that of the others."
    ),
    "reference": "{column!q} is measured from {level!q}; --reference changes that.",
    "categorical": "The column {column!q} is categorical, with levels {levels!l}.",
    "numbered levels": (
        "The column {column!q} is categorical, with levels {levels!l}; {other!q} would give it one slope."
    ),
    "numeric": "The column {column!q} is numeric: it enters as one slope.",
    "whole numbers": (
        "The column {column!q} is numeric: it enters as one slope; {other!q} would give each value a level."
    ),
    "constant term": "{term!q} adds nothing, as it never varies here, and was left out.",
    "redundant term": "The covariate {term!q} adds nothing to {others!l} and was left out.",
    "subjects": _subjects,
    "one sample a subject": "Every sample has its own {column!q}, so the samples are independent.",
    "subjects absorbed": "The other terms already give each {column!q} a level of its own.",
    "few labellings": "Within the blocks, the samples can be labelled in {count} ways.",
    "skipped level": _skipped,
    "blank level": "{count:,} sample(s) have no {column!q}, and were left out.",
}

CAUTIONS: dict[str, str | Callable[..., str]] = {
    "blank conditions": "Samples with a blank condition were left out: {samples!l}.",
    "misspelt level": "One sample {fate} for its condition {level!q}. Is that {close!q}?",
    "similar levels": "Column {column!q} has levels that look alike and count as different: {levels!l}.",
    "partly confounded": (
        "{question} is partly confounded with {terms!l}: adjusting costs {share:.0%} of the information on it. "
        "The list is valid, but shorter than more evenly mixed samples would give."
    ),
    "repeats": _repeats,
    "unused column": _unused,
    "alike": _alike,
    "swapped": _swapped,
}
