r"""The source of an ``integral``: one adaptive quadrature for each group of samples. Names are as in ``emit``.

Samples come sorted by group. Newton's method, kept within a bracket, finds a peak of the group's integrand. It starts
from the peak at the last node, or else from that of the last group.

- A log-concave integrand, as of counts under a log or logit link, then takes a Gauss-Hermite rule.
- Any other may have several peaks, as a pair has under heavy tails. It takes the trapezoid rule, outward until the
  terms vanish. The step is halved while the sums over the odd and the even nodes differ. The rule converges
  geometrically, so its error is about the square of that difference.
"""

import textwrap
from collections.abc import Callable

import numpy as np

_NODES = 5
_SETTLED = 0.1  # standard deviations from the peak, before the last step
_VANISHED = 12.0  # below the highest term, on the log scale
_ODD_EVEN = 0.08  # the share by which the two sums may differ

# The values that are kept for each gene of a tile, beside the variable of integration.
SCRATCH = [
    "low",
    "high",
    "reach",
    "slope",
    "curvature",
    "squares",
    "centre",
    "step",
    "height",
    "top",
    "mass",
    "swing",
]

_GROUPS = """\
for t in range(lanes):
    {result}, {centre} = 0.0, {mean}
end = 0
while end < len(by_sample):
    begin, own = end, by_sample[end]
    while end < len(by_sample) and by_sample[end, {group}] == own[{group}]:
        end += 1
    for t in range(lanes):
        guess = select({warm}, own[{peak} + t], {centre})
        {u} = select(abs(guess) < np.inf, guess, {mean})
        {low}, {high}, {reach} = -np.inf, np.inf, 2.0
    for _ in range(60):
{derivatives}
        pending = 0
        for t in range(lanes):
            here, rise, bend = {u}, {slope}, {curvature}
            {low}, {high} = select(rise > 0, here, {low}), select(rise < 0, here, {high})
            newton, half = abs(rise / bend), 0.5 * ({high} - {low})
            size = select(half < {reach}, half, {reach})
            size = select(newton < size, newton, size)
            {reach} *= select(newton > {reach}, 2.0, 1.0)
            {u} = here + select(rise > 0, size, select(rise < 0, -size, 0.0))
            pending += rise * rise > {settled} * bend
        if not pending:
            break
    for t in range(lanes):
        own[{peak} + t] = {centre} = {u}
        {step} = 1 / math.sqrt(select({squares} > {curvature}, {squares}, {curvature}))
{rule}
    for t in range(lanes):
        # Under a flat prior, a group whose cells are all missing adds nothing.
        {result} += select({step} == np.inf, 0.0, {constant} + {top} + log({mass} * {step}))
"""

_HERMITE = """\
for k in range({count}):
    z, weight = {points}[k], {weights}[k]
{heights}
    if k == 0:
        for t in range(lanes):
            {top}, {mass} = {height}, weight
    else:
        for t in range(lanes):
            {mass} += weight * exp({height} - {top})
"""

_TRAPEZOID = """\
for attempt in range(8):
    for t in range(lanes):
        {top}, {mass}, {swing} = -1e300, 0.0, 0.0
    for side in range(2):
        for k in range(side, 160):
            z, sign = k * (1.0 - 2 * side), 1.0 - 2 * (k % 2)
{heights}
            pending = 0
            for t in range(lanes):
                gap = {height} - {top}
                ratio = exp(select(gap == gap, -abs(gap), -np.inf))
                {mass} = select(gap > 0, {mass} * ratio + 1, {mass} + ratio)
                {swing} = select(gap > 0, {swing} * ratio + sign, {swing} + sign * ratio)
                {top} = select(gap > 0, {height}, {top})
                pending += gap > -{vanished}
            if not pending:
                break
    pending = 0
    for t in range(lanes * (attempt < 7)):
        coarse = abs({swing}) > {odd_even} * {mass}
        {step} *= select(coarse, 0.5, 1.0)
        pending += coarse
    if not pending:
        break
"""

# Given the names of functions of one sample, the lines that compute them: once for the group, and for each sample.
type Lines = Callable[..., tuple[list[str], list[str], list[str]]]


def source(log_concave: bool, names: dict[str, str], lines: Lines) -> list[str]:
    """The loop over groups. ``names`` has the place of each of `SCRATCH` and of the other blanks."""

    def summed(before: list[str], functions: list[str], sums: list[str], depth: int) -> str:
        once, each, values = lines(*functions)
        before, sums = ([line.format(*values, **names) for line in part] for part in (before, sums))
        text = [
            "for t in range(lanes):",
            *("    " + line for line in (*before, *once)),
            "for s in range(begin, end):",
            "    c = by_sample[s]",
            "    for t in range(lanes):",
            *("        " + line for line in (*each, *sums)),
        ]
        return textwrap.indent("\n".join(text), "    " * depth)

    derivatives = summed(
        ["{slope}, {curvature}, {squares} = {precision} * ({mean} - {u}), {precision}, 0.0"],
        ["slope", "curvature"],
        # Between two peaks the curvature vanishes, and the squared slopes stand in for it.
        ["{slope} += {0}", "{curvature} += {1}", *["{squares} += {0} * {0}"] * (not log_concave)],
        2,
    )
    start = ["{u} = {centre} + z * {step}", "{height} = -0.5 * {precision} * ({u} - {mean}) * ({u} - {mean})"]
    z, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    order = np.argsort(abs(z), kind="stable")
    rule = (_HERMITE if log_concave else _TRAPEZOID).format(
        heights=summed(start, ["height"], ["{height} += {0}"], 1 if log_concave else 3),
        count=_NODES,
        points=tuple(z[order].round(12).tolist()),
        weights=tuple((weights * np.exp(z**2 / 2))[order].round(12).tolist()),
        vanished=_VANISHED,
        odd_even=_ODD_EVEN,
        **names,
    )
    rule = textwrap.indent(rule.rstrip(), "    ")
    return _GROUPS.format(
        derivatives=derivatives, rule=rule, settled=round(_SETTLED**2, 9), **names
    ).splitlines()
