"""Break an integrand into steps, each of which varies with as little as possible.

What depends only on the data, or only on the shared parameters, becomes an input and is left to NumPy.
"""

import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import or_

import numpy as np

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import DATA, DRAW, GENE, INNER, LATENT, SAMPLE, Expr
from bayesfdr.engine.graph.groups import LEVEL
from bayesfdr.engine.graph.plan import Integrand

_TEMPLATES = {
    "positive": "select({} > 0, 1.0, 0.0)",
    "nonzero": "select({} != 0, 1.0, 0.0)",
    "where": "select({} != 0, {}, {})",
    "guard": "select({} != 0, 0.0, -np.inf)",
    "abs": "abs({})",
    "expm1": "select(abs({0}) < 0.01, {0} * (1 + {0} / 2 * (1 + {0} / 3 * (1 + {0} / 4))), exp({0}) - 1)",
    "erf": "math.erf({})",
    "isnan": "select(np.isnan({}), 1.0, 0.0)",
    "isinf": "select(np.isinf({}), 1.0, 0.0)",
    # Any larger, as with a beta-binomial's concentration far out, and the gamma functions of a density cancel to
    # rounding error, which fakes peaks of any height. A density that is NaN has no mass.
    "gammaln": "select({0} < 1e12, gammaln({0}), np.nan)",
} | {name: name + "({})" for name in ("exp", "log", "log_mills", "log_ndtr")}
LATER = 32  # a level beside those of expressions: what varies with a coordinate other than the first
SUMS = "total", "integral"  # the steps that loop over samples
# The kernel's inputs, by what they vary with.
_INPUT_KINDS = {0: "fixed", DRAW: "shared", GENE: "item", GENE | SAMPLE: "cell"}


@dataclass(eq=False)
class Step:
    """One line of the kernel. ``kind`` is "step", one of `SUMS`, "literal", "node", "level" or that of an input."""

    kind: str
    template: str = ""  # its source, with a blank for each argument
    args: tuple["Step", ...] = ()
    level: int = 0
    slot: int = 0  # its number among the steps, the coordinates, or the inputs of its kind


@dataclass
class Schedule:
    root: Step = field(init=False)
    steps: list[Step] = field(default_factory=list)  # arguments first
    inputs: dict[str, list[Expr]] = field(default_factory=lambda: {k: [] for k in _INPUT_KINDS.values()})
    specials: dict[str, int] = field(default_factory=dict)  # SciPy functions, and their numbers of arguments
    groups: int | None = None  # the cell input by which samples must be sorted


def schedule(integrand: Integrand) -> Schedule:
    lowering = _Lowering(integrand.coordinates)
    lowering.result.root = lowering(integrand.density)
    return lowering.result


class _Lowering:
    """Maps an expression to the step that computes it, adding each distinct step to ``result`` once."""

    def __init__(self, coordinates: tuple[Expr, ...]) -> None:
        self.result, self.later = Schedule(), frozenset(coordinates[1:])
        self.done = {u: Step("node", level=self.level(u), slot=i) for i, u in enumerate(coordinates)}
        self.done[LEVEL] = Step("level", level=self.level(LEVEL))
        self.outlines: dict[Expr, int] = {}
        self.made: dict[tuple[object, ...], Step] = {}

    def level(self, e: Expr) -> int:
        """What ``e`` varies with in a kernel, where GENE means the item: one gene in one resample."""
        item = GENE * bool(e.level & (DATA | LATENT | SAMPLE | INNER))
        return e.level & ~DATA | item | LATER * bool(e.latents & self.later)

    def step(self, template: str, *args: Step, kind: str = "step") -> Step:
        if (key := (template, *args)) not in self.made:
            level = reduce(or_, (arg.level for arg in args)) & ~(SAMPLE | INNER if kind in SUMS else 0)
            level |= DRAW * (kind == "integral" and not level & LATENT)
            self.made[key] = Step(kind, template, args, level, len(self.result.steps))
            self.result.steps.append(self.made[key])
        return self.made[key]

    def __call__(self, e: Expr) -> Step:
        if e not in self.done:
            self.done[e] = self._lower(e)
        return self.done[e]

    def _lower(self, e: Expr) -> Step:
        if e.op == "const":
            return Step("literal", f"({e.data!r})".replace("inf", "np.inf").replace("nan", "np.nan"))
        if kind := _INPUT_KINDS.get(self.level(e)):
            self.result.inputs[kind].append(e)
            return Step(kind, level=self.level(e), slot=len(self.result.inputs[kind]) - 1)
        if e.op == "add" and len(e.args) > 1:
            return self._gather([weight * term for weight, term in x.terms(e)], "+")
        if e.op in ("add", "mul"):  # a sum of one term is a multiple of it
            return self._times(e)
        args = [self(arg) for arg in e.args]
        if e.op == "total":
            return self.step("total", *args, kind="total")
        if e.op == "integral":
            self.result.groups = args[-1].slot
            return self.step("log-concave" * e.data, *args, kind="integral")
        if e.op == "log_sum":
            return reduce(partial(self.step, "logaddexp({}, {})"), sorted(args, key=lambda s: s.level))
        blanks = ", ".join(["{}"] * len(args))
        if e.op in _TEMPLATES or hasattr(np, e.op):
            return self.step(_TEMPLATES.get(e.op, f"np.{e.op}({blanks})"), *args)
        self.result.specials[e.op] = len(args)
        return self.step(f"special_{e.op}({blanks}, 0)", *args)

    def _outline(self, e: Expr) -> int:
        """A hash that ignores how the inputs are computed, so that other data and designs give the same source."""
        if e not in self.outlines:
            if self.level(e) in _INPUT_KINDS:
                text = repr(self.level(e))
            elif e.op in ("add", "mul"):
                text = repr((e.op, sorted(zip(map(self._outline, e.args), e.data, strict=True))))
            else:
                text = repr((e.op, e.data, [*map(self._outline, e.args)]))
            self.outlines[e] = zlib.crc32(text.encode())
        return self.outlines[e]

    def _times(self, e: Expr) -> Step:
        factors = x.factors(e)
        if len(factors) > 1:
            return self._gather([base**power for base, power in factors], "*")
        ((base, power),) = factors
        return self._power(self(base), power)

    def _power(self, base: Step, power: float) -> Step:
        """By squaring and square roots where that is possible, since those vectorise."""
        if power < 0:
            return self._power(self.step("1.0 / {}", base), -power)
        if power % 1 == 0.5:
            return self._power(self.step("math.sqrt({})", base), 2 * power)
        if power % 1:
            return self.step(f"exp({power!r} * log({{}}))", base)
        if power == 1:
            return base
        if power % 2:
            return self.step("{} * {}", base, self._power(base, power - 1))
        return self._power(self.step("{0} * {0}", base), power / 2)

    def _gather(self, parts: list[Expr], sign: str) -> Step:
        """Combine terms or factors so that those which vary with the same things meet first."""
        groups = defaultdict(list)
        for part in sorted(parts, key=self._outline):
            groups[self.level(part)].append(part)
        # Constants join an input if there is one, where they cost the kernel nothing.
        if home := next((level for level in (DRAW, GENE, GENE | SAMPLE) if level in groups), None):
            groups[home] += groups.pop(0, [])

        def combine(steps: list[Step]) -> Step:
            return reduce(partial(self.step, f"{{}} {sign} {{}}"), steps)

        # One chain for each loop of the kernel, so that only the last few steps fall to the innermost.
        chains = defaultdict(list)
        for level, members in sorted(groups.items()):
            if level in _INPUT_KINDS:
                members = [(x.add if sign == "+" else x.mul)(*members)]
            by_draw = level & (DRAW | LATENT) if level & DRAW else 0
            chains[level & (SAMPLE | INNER), by_draw].append(combine([self(member) for member in members]))
        return combine([combine(chain) for _, chain in sorted(chains.items())])
