"""Write a schedule as Numba source.

Genes are taken a tile at a time and form the innermost loop, which the compiler vectorises. Around it run the
loops over nodes and draws, and each step sits in the outermost of them that can hold it. Values that cross from
one loop to another live at fixed offsets of a few scratch rows, which lets the compiler see that they do not
overlap. What follows the first coordinate alone, such as the gamma functions of a dispersion, is kept from node to
node while that coordinate stays as it is.

The names in the source:

=================== ==========================================================================================
``t, d, q, s``      The gene within the tile, the draw, the node and the sample
``fixed`` ...       The inputs: constants, ``shared`` (draw, k), ``item`` (k, gene), ``cell`` (k, sample, gene)
``f0, p0, x0``      A fixed input, a shared input, and the value of a step
``w``               Scratch, in slots of one tile: item inputs, coordinates, log weight, result, then steps
``v``               Scratch of one draw, kept over the nodes: the running sum's two slots, then steps
``c``               The cell inputs of one sample, then what an integral over its group keeps of it
=================== ==========================================================================================

With ``add_up`` the output is the log of the weighted sum over nodes; without, the log density at each node.
"""

from collections import defaultdict

from bayesfdr.engine.compile import groups
from bayesfdr.engine.compile.schedule import LATER, SUMS, Schedule, Step
from bayesfdr.engine.graph.expr import DRAW, INNER, LATENT, SAMPLE

TILE, DRAW_BLOCK = 64, 96
SIGNATURE = (
    "void(f8[::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1], f8[:, :, ::1], f8[:, ::1], b1, f8[:, :, ::1])"
)

_FRAME = """\
{specials}
def integrand(fixed, shared, item, cell, nodes, log_weight, add_up, out):
{fixed}
    w = np.zeros({width})
    by_draw = np.zeros((min({block}, len(shared)), {draw_width}))
    by_sample = np.zeros((cell.shape[1], {cell_width}))
    for start in range(0, out.shape[2], {tile}):
        m = min({tile}, out.shape[2] - start)
        lanes = (m + 7) // 8 * 8
        for k in range(len(item)):
            row, into = item[k, start:], w[k * {tile} :]
            for t in range(m):
                into[t] = row[t]
        for k in range(len(cell)):
            for s in range(len(by_sample)):
                row, into = cell[k, s, start:], by_sample[s, k * {tile} :]
                for t in range(m):
                    into[t] = row[t]
        for first in range(0, len(shared), {block}):
            draws = min({block}, len(shared) - first)
            for d in range(draws):
                v = by_draw[d]
                for t in range(lanes):
                    v[t] = -1e300
                    v[{tile} + t] = 0.0
{each_draw}
            for q in range(len(nodes)):
                moved = q == 0
                if nodes.shape[1]:
                    row, into = nodes[q, 0, start:], w[{nodes} :]
                    for t in range(m):
                        moved |= into[t] != row[t]
                for k in range(nodes.shape[1] + add_up):
                    row = nodes[q, k, start:] if k < nodes.shape[1] else log_weight[q, start:]
                    into = w[{nodes} + k * {tile} :]
                    for t in range(m):
                        into[t] = row[t]
                if moved:
                    pass
{each_first}
{each_node}
                for d in range(draws):
                    v = by_draw[d]
{each_pair}
                    if add_up:
                        # A running log-sum-exp: v holds the largest term so far, and the sum relative to it.
                        for t in range(lanes):
                            gap = w[{result} + t] + w[{weight} + t] - v[t]
                            ratio = exp(select(gap == gap, -abs(gap), -np.inf))
                            v[{tile} + t] = select(gap > 0, v[{tile} + t] * ratio + 1, v[{tile} + t] + ratio)
                            v[t] = select(gap > 0, w[{result} + t] + w[{weight} + t], v[t])
                    else:
                        into = out[first + d, q, start:]
                        for t in range(m):
                            into[t] = select(w[{result} + t] == w[{result} + t], w[{result} + t], -np.inf)
            for d in range(draws * add_up):
                v, into = by_draw[d], out[first + d, 0, start:]
                for t in range(m):
                    into[t] = v[t] + log(v[{tile} + t])
"""


def emit(schedule: Schedule, dimensions: int) -> str:
    """The source of the function ``integrand``, for this many coordinates."""
    writer = _Writer(schedule, dimensions)
    blocks = {stage: writer.stage(stage) for stage in (DRAW, LATENT, LATENT | LATER, DRAW | LATENT)}

    def indented(lines: list[str], depth: int) -> str:
        return "\n".join("    " * depth + line for line in lines)

    return _FRAME.format(
        specials="\n".join(f"special_{n} = special({n!r}, {k})" for n, k in schedule.specials.items()),
        fixed=indented([f"f{i} = fixed[{i}]" for i in range(len(schedule.inputs["fixed"]))], 1),
        each_draw=indented(blocks[DRAW], 4),
        each_first=indented(blocks[LATENT], 5),
        each_node=indented(blocks[LATENT | LATER], 4),
        each_pair=indented(blocks[DRAW | LATENT], 5),
        nodes=writer.nodes * TILE,
        weight=writer.weight * TILE,
        result=writer.result * TILE,
        width=writer.slots["w"] * TILE,
        draw_width=writer.slots["v"] * TILE,
        cell_width=writer.slots["c"] * TILE,
        tile=TILE,
        block=DRAW_BLOCK,
    )


class _Writer:
    """Sorts steps into loops over the tile, and finds a place for each value that outlives its loop.

    A step's *stage* is the loop that holds it: draws, the first coordinate, nodes, or draws and nodes. Its
    *phase* counts the sums over samples that must finish before it in that stage. A step that varies by sample is
    written inside each sum that needs it.
    """

    def __init__(self, schedule: Schedule, dimensions: int) -> None:
        # Slots of ``w``, and how many slots each scratch row has so far.
        self.nodes = len(schedule.inputs["item"])
        self.weight = self.nodes + dimensions
        self.result = self.weight + 1
        self.slots = {"w": self.result + 1, "v": 2, "c": len(schedule.inputs["cell"])}
        self.shared: set[int] = set()  # the shared inputs that the current stage reads
        self.last = Step("step", "{}", (schedule.root,), DRAW | LATENT, len(schedule.steps))
        self.places = {self.last: f"w[{self.result * TILE} + t]"}
        self.phase: dict[Step, int] = {}
        self.loops: dict[tuple[int, int, str], list[Step]] = defaultdict(list)
        steps = [*schedule.steps, self.last]
        for step in steps:
            self.phase[step] = self._phase(step)
            if not step.level & (SAMPLE | INNER):
                self.loops[_stage(step), self.phase[step], step.kind].append(step)
        home = {step: loop for loop, members in self.loops.items() for step in members}
        for step in steps:
            for arg in (step, *step.args):
                outlives = arg in home and (arg.kind in SUMS or home[arg] != home.get(step))
                if outlives and arg not in self.places:
                    self.places[arg] = self._place("v" if _stage(arg) == DRAW else "w")

    def _offset(self, row: str) -> int:
        self.slots[row] += 1
        return (self.slots[row] - 1) * TILE

    def _place(self, row: str) -> str:
        return f"{row}[{self._offset(row)} + t]"

    def _phase(self, step: Step) -> int:
        mine = [arg for arg in step.args if arg in self.phase and _stage(arg) == _stage(step)]
        return max((self.phase[arg] + (arg.kind in SUMS) for arg in mine), default=0)

    def stage(self, stage: int) -> list[str]:
        """The lines of one stage."""
        lines: list[str] = []
        self.shared.clear()
        loops = (item for item in self.loops.items() if item[0][0] == stage)
        for (_, _, kind), steps in sorted(loops, key=lambda item: (item[0][1], item[0][2] in SUMS)):
            body: dict[Step, str] = {}
            if kind == "total":
                sums = [f"{self.places[step]} += {self._name(step.args[0], body)}" for step in steps]
                lines += _loop([f"{self.places[step]} = 0.0" for step in steps])
                lines += ["for s in range(len(by_sample)):", "    c = by_sample[s]"]
                lines += ["    " + line for line in _loop([*body.values(), *sums])]
            elif kind == "integral":
                lines += [line for step in steps for line in self._integral(step)]
            else:
                for step in steps:
                    self._define(step, body)
                stores = [f"{self.places[step]} = x{step.slot}" for step in steps if step in self.places]
                lines += _loop([*body.values(), *stores])
        return [f"p{i} = shared[first + d, {i}]" for i in sorted(self.shared)] + lines

    def _integral(self, step: Step) -> list[str]:
        """What does not vary with the variable of integration is computed first, and kept for each sample."""
        *functions, mean, precision, constant, group = step.args
        roots = dict(zip(("height", "slope", "curvature"), functions, strict=True))
        names = {name: self._place("w") for name in ("u", *groups.SCRATCH)}
        first: dict[Step, str] = {}
        kept: dict[Step, str] = {}
        places: dict[Step, str] = {}

        def lines(*wanted: str) -> tuple[list[str], list[str], list[str]]:
            once: dict[Step, str] = {}
            each: dict[Step, str] = {}

            def name(step: Step, body: dict[Step, str]) -> str:
                if step.kind == "level":
                    return names["u"]
                if not step.level & INNER:
                    if step.kind == "step" and step.level & SAMPLE and step not in kept:
                        places[step] = self._place("c")
                        kept[step] = f"{places[step]} = {self._name(step, first)}"
                    return places.get(step) or self._name(step, first)
                home = each if step.level & SAMPLE else once
                if step not in home:
                    home[step] = f"x{step.slot} = " + step.template.format(
                        *(name(a, home) for a in step.args)
                    )
                if home is body:
                    return f"x{step.slot}"
                if step not in stored:
                    stored[step] = self._place("w")
                return stored[step]

            stored: dict[Step, str] = {}
            values = [name(roots[function], each) for function in wanted]
            stores = [f"{place} = x{step.slot}" for step, place in stored.items()]
            return [*once.values(), *stores], [*each.values()], values

        names |= {
            "mean": self._name(mean, {}),
            "precision": self._name(precision, {}),
            "constant": self._name(constant, {}),
            "result": self.places[step],
            "group": str(group.slot * TILE),
            "peak": str(self._offset("c")),
            "warm": {DRAW: "d > 0", DRAW | LATENT: "q + d > 0"}.get(_stage(step), "q > 0"),
        }
        over_groups = groups.source(bool(step.template), names, lines)
        each_sample = _loop([*first.values(), *kept.values()]) if kept else []
        head = ["for s in range(len(by_sample)):", "    c = by_sample[s]"]
        return [*head, *("    " + line for line in each_sample), *over_groups]

    def _define(self, step: Step, body: dict[Step, str]) -> None:
        body[step] = f"x{step.slot} = " + step.template.format(*(self._name(arg, body) for arg in step.args))

    def _name(self, step: Step, body: dict[Step, str]) -> str:
        """How the loop whose lines are ``body`` refers to a step. One that varies by sample is added to it."""
        if step.kind == "step" and step.level & SAMPLE and step not in body:
            self._define(step, body)
        if step.kind == "shared":
            self.shared.add(step.slot)
        if step in body:
            return f"x{step.slot}"
        inputs = {
            "literal": step.template,
            "fixed": f"f{step.slot}",
            "shared": f"p{step.slot}",
            "item": f"w[{step.slot * TILE} + t]",
            "node": f"w[{(self.nodes + step.slot) * TILE} + t]",
            "cell": f"c[{step.slot * TILE} + t]",
        }
        return inputs.get(step.kind) or self.places[step]


def _stage(step: Step) -> int:
    return step.level & (DRAW | LATENT if step.level & DRAW else LATENT | LATER)


def _loop(body: list[str]) -> list[str]:
    return ["for t in range(lanes):", *("    " + line for line in body)]
