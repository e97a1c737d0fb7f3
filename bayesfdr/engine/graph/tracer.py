"""Follow a PyTensor graph for one gene.

Every rule here keeps genes apart or raises ``Unsupported``, so a graph that is traced to its end is proved to
treat genes independently.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.replace import graph_replace
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.subtensor import indices_from_subtensor

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.collect import Entangled, collect
from bayesfdr.engine.graph.expr import IMPOSSIBLE, ONE, ZERO, Expr
from bayesfdr.engine.graph.fields import (
    PROBE,
    REWRITE,
    Field,
    Unsupported,
    broadcast,
    elementwise,
    mixing,
    rearrange,
)
from bayesfdr.engine.graph.scalar_ops import both, scalar_rule

OUT_OF_RANGE = x.leaf("#out of range")  # left in a branch whose latent index picks nothing
LENGTHS = {"gene": x.GENES, "sample": x.SAMPLES, "term": x.leaf("#term")}
_UNCHANGED = {
    "ScalarFromTensor",
    "TensorFromScalar",
    "SpecifyShape",
    "ViewOp",
    "DeepCopyOp",
    "SpecifyAssumptions",
}


class Tracer:
    """Maps PyTensor variables to fields, given the fields of the inputs.

    The rule for an operation is the method named after its class in lower case, such as ``_dimshuffle``.
    ``outside`` is asked for any variable that no rule covers, and ``regress`` for the product of a cell
    with the axis "term" and a matrix (sample or term, term), or each sample's index, and for the axis that it has.
    ``numbers`` holds the lifted constants, in case a shape or an index needs one; ``read_a_number`` then says that
    the trace holds only for these values.
    """

    def __init__(
        self,
        numbers: dict[Expr, float],
        outside: Callable[[Variable], Field | None],
        regress: Callable[[Expr, Variable], tuple[Expr, str]],
    ) -> None:
        self.known: dict[Variable, Field] = {}
        self.numbers, self.outside, self.regress = numbers, outside, regress
        self.read_a_number = False

    def __call__(self, v: Variable) -> Field:
        if v not in self.known:
            try:
                self.known[v] = self._trace(v)
            except Unsupported:
                if (field := self.outside(v)) is None:
                    raise
                self.known[v] = field
        return self.known[v]

    def integers(self, v: Variable) -> np.ndarray:
        """The value of a shape or an index."""
        field = self(v)
        values = {LENGTHS[axis]: x.wrap(n) for axis, n in PROBE.items()}
        used = {e: x.wrap(self.numbers[e]) for e in x.walk(*field.flat) if e in self.numbers}
        cells = [x.substitute(cell, values | used) for cell in field.flat]
        if any(field.axes) or any(cell.op != "const" for cell in cells):
            raise Unsupported(
                f"has a shape or an index that depends on the data or on a parameter. {REWRITE}"
            )
        self.read_a_number |= bool(used)
        return np.array([cell.data for cell in cells]).reshape(field.cells.shape).astype(v.dtype)

    def _trace(self, v: Variable) -> Field:
        if isinstance(v, Constant | SharedVariable):
            return Field.constant(v.data if isinstance(v, Constant) else v.get_value())
        if (node := v.owner) is None:
            raise Unsupported(f"depends on {v}, which is not a variable of the model.")
        op = getattr(node.op, "core_op", node.op)
        name = type(op).__name__.removeprefix("Advanced").rstrip("1")  # all kinds of indexing share a rule
        if isinstance(op, Elemwise):
            return elementwise(scalar_rule(op.scalar_op, node.inputs[0].dtype), *map(self, node.inputs))
        if isinstance(op, CAReduce):
            rule = scalar_rule(op.scalar_op, v.dtype)
            empty = x.wrap(getattr(op.scalar_op, "identity", 0))
            return self._reduce(node, lambda cells: reduce(rule, cells) if cells else empty)
        if isinstance(op, CheckParameterValue):
            return self._checked(node)
        if isinstance(op, CheckAndRaise) or name in _UNCHANGED:
            return self(node.inputs[0])
        if method := getattr(self, f"_{name.lower()}", None):
            return method(node, v.index) if name == "Split" else method(node)
        if isinstance(op, OpFromGraph) and op is node.op and not hasattr(op, "ndim_supp"):
            inner = op.fgraph.unfreeze() if hasattr(op.fgraph, "unfreeze") else op.fgraph
            inputs = dict(zip(inner.inputs, node.inputs, strict=True))
            return self(graph_replace(inner.outputs[v.index], inputs, strict=False))
        if hasattr(op, "ndim_supp"):
            raise Unsupported("uses a .dist() as a value. Give that distribution a name in the model.")
        raise Unsupported(
            f"uses the operation {op}, which the engine cannot follow one gene at a time. {REWRITE}"
        )

    def _reduce(self, node: Apply, combine: Callable[[list[Expr]], Expr]) -> Field:
        field = self(node.inputs[0])
        ndim = len(field.axes)
        axes = range(ndim) if node.op.axis is None else np.atleast_1d(node.op.axis) % ndim
        for axis in sorted(axes, reverse=True):
            name = field.axes[axis]
            if name == "sample" and type(node.op).__name__ == "Sum":
                field = field.fold(axis, lambda cells: x.total(cells[0]))
            elif name:
                raise mixing(name, node.op)
            else:
                field = field.fold(axis, combine)
        return field

    def _logsumexp(self, node: Apply) -> Field:
        return self._reduce(node, x.log_sum)

    def _logaddexp(self, node: Apply) -> Field:
        return elementwise(lambda *parts: x.log_sum(parts), *map(self, node.inputs))

    def _checked(self, node: Apply) -> Field:
        """PyMC asks whether a parameter is valid for all genes; each gene needs only its own answer."""
        field, pending = self(node.inputs[0]), list(node.inputs[1:])
        valid = ONE
        while pending:
            v = pending.pop()
            if v.owner and type(v.owner.op).__name__ in ("All", "MakeVector", "ScalarFromTensor"):
                pending += v.owner.inputs
                continue
            for cell in self(v).flat:
                if cell.level & x.SAMPLE and "sample" not in field.axes:
                    cell = 1 - x.positive(x.total(1 - x.nonzero(cell)))  # it fails for no sample
                valid = both(valid, cell)
        return elementwise(lambda cell: x.where(valid, cell, IMPOSSIBLE), field)

    def _dimshuffle(self, node: Apply) -> Field:
        return self(node.inputs[0]).shuffle(node.op.new_order)

    def _shape(self, node: Apply) -> Field:
        v = node.inputs[0]
        if v not in self.known and v.owner and hasattr(v.owner.op, "ndim_supp"):
            shapes = [tuple(i.shape) if isinstance(i, pt.TensorVariable) else None for i in v.owner.inputs]
            shape = v.owner.op.infer_shape(v.owner, shapes)[v.index]
            return Field(np.array([self(pt.as_tensor(n)).cells.item() for n in shape], object), (None,))
        field = self(v)
        lengths = [LENGTHS[a] if a else x.wrap(n) for a, n in zip(field.axes, field.shape, strict=True)]
        return Field(np.array(lengths, object), (None,))

    def _shape_i(self, node: Apply) -> Field:
        return Field(self._shape(node).cells[node.op.i, ...], ())

    def _makevector(self, node: Apply) -> Field:
        return Field(np.array([self(v).cells.item() for v in node.inputs], object), (None,))

    def _filled(self, value: Field, lengths: list[Variable]) -> Field:
        """``value``, broadcast to a shape."""
        names = {length: axis for axis, length in LENGTHS.items()}
        axes = tuple(names.get(self(v).cells.item()) for v in lengths)
        blank = Field.of(lambda _: ZERO, [int(self.integers(v)) for v in lengths], axes)
        return elementwise(lambda cell, _: cell, value, blank)

    def _alloc(self, node: Apply) -> Field:
        return self._filled(self(node.inputs[0]), node.inputs[1:])

    def _allocempty(self, node: Apply) -> Field:
        return self._filled(Field.constant(0), node.inputs)

    def _arange(self, node: Apply) -> Field:
        if (stop := self(node.inputs[1]).cells.item()) in LENGTHS.values():
            axis = next(axis for axis, length in LENGTHS.items() if length is stop)
            if [int(self.integers(node.inputs[i])) for i in (0, 2)] != [0, 1]:
                raise mixing(axis, node.op)
            return Field.of(lambda _: position(axis), [1], (axis,))
        start, end, step = (self.integers(v).item() for v in node.inputs)
        return Field.constant(np.arange(start, end, step))

    def _eye(self, node: Apply) -> Field:
        if x.SAMPLES in (self(v).cells.item() for v in node.inputs):
            raise mixing("sample", node.op)
        rows, columns, offset = (int(self.integers(v)) for v in node.inputs)
        return Field.constant(np.eye(rows, columns, offset))

    def _reshape(self, node: Apply) -> Field:
        shape = self.integers(node.inputs[1])
        return rearrange(lambda a: a.reshape(shape), [self(node.inputs[0])], node.op)

    def _join(self, node: Apply) -> Field:
        return rearrange(lambda *a: np.concatenate(a, node.op.axis), [*map(self, node.inputs)], node.op)

    def _split(self, node: Apply, output: int) -> Field:
        cuts = np.cumsum(self.integers(node.inputs[-1]))[:-1]
        return rearrange(lambda a: np.split(a, cuts, node.op.axis)[output], [self(node.inputs[0])], node.op)

    def _extractdiag(self, node: Apply) -> Field:
        op = node.op
        return rearrange(lambda a: a.diagonal(op.offset, op.axis1, op.axis2), [self(node.inputs[0])], op)

    def _subtensor(self, node: Apply) -> Field:
        field, variables = self(node.inputs[0]), node.inputs[1:]
        if "term" in field.axes:
            entries = indices_from_subtensor(variables, node.op.idx_list)
            if [entry == slice(None) for entry in entries] != [True] * field.axes.index("term") + [False]:
                raise mixing("term", "indexing")
            return self._regression(field, entries[-1], 1)
        try:
            index = indices_from_subtensor([self.integers(v)[()] for v in variables], node.op.idx_list)
        except Unsupported:
            return self._choose(field, indices_from_subtensor(variables, node.op.idx_list), node.op)
        return rearrange(lambda a: a[index], [field], "indexing")

    def _regression(self, field: Field, design: Variable | slice, ndim: int) -> Field:
        if set(field.axes) != {"gene", "term"} or len(field.axes) != 2 or getattr(design, "ndim", 0) != ndim:
            raise mixing("term", "a product or an index")
        cell, becomes = self.regress(field.flat[0], design)
        return Field.of(lambda _: cell, field.shape, tuple(becomes if a == "term" else a for a in field.axes))

    def _choose(self, field: Field, index: tuple[Any, ...], op: object) -> Field:
        """Index by a latent or by the design: a sum over the possible values, each with its indicator."""
        used = [i for i, entry in enumerate(index) if entry != slice(None)]
        if any(isinstance(index[i], slice) or index[i].dtype == "bool" for i in used):
            raise mixing(field.axes[used[0]], "a mask or a slice")
        for i in used:
            by_data = x.add(*self(index[i]).flat).level in (x.GENE, x.DESIGN | x.SAMPLE, x.GENE | x.SAMPLE)
            checkable = by_data and not field.axes[i] and self.outside(index[i])
            if checkable and not self.outside(pt.arange(field.shape[i])[index[i]]):
                raise Unsupported(
                    f"has an index from the data that is out of range for {field.shape[i]} elements."
                )
        arrays, axes = broadcast(*(self(index[i]) for i in used))
        rest = [i for i in range(len(field.axes)) if i not in used]
        # As in NumPy, the axes of the index stay in place if they are adjacent, and otherwise come first.
        start = used[0] if used[-1] - used[0] == len(used) - 1 else 0
        table: Any = field.cells.transpose(used + rest)
        picked = np.empty(arrays[0].shape + table.shape[len(used) :], object)
        for where in np.ndindex(picked.shape):
            keys: list[Any] = [array[where[: len(axes)]] for array in arrays]
            for i, key in zip(used, keys, strict=True):
                if (axis := field.axes[i]) and key is not position(axis):
                    raise mixing(axis, "indexing")
            keys = [ZERO if field.axes[i] else key for i, key in zip(used, keys, strict=True)]
            options = list(np.ndindex(table.shape[: len(used)]))
            weights = [x.mul(*map(_picks, keys, option, table.shape)) for option in options]
            picked[where] = _combine([table[option + where[len(axes) :]] for option in options], weights)
            if x.add(*keys).latents:
                picked[where] += x.where(x.add(*weights), ZERO, OUT_OF_RANGE)
        order = [*range(len(axes), picked.ndim)]
        order[start:start] = range(len(axes))
        result = Field(picked, axes + tuple(field.axes[i] for i in rest)).shuffle(order)
        return elementwise(lambda cell: cell, result)  # refuses a result with the same axis twice

    def _incsubtensor(self, node: Apply) -> Field:
        target, value = self(node.inputs[0]), self(node.inputs[1])
        index = indices_from_subtensor([self.integers(v)[()] for v in node.inputs[2:]], node.op.idx_list)

        def place(base: np.ndarray, new: np.ndarray) -> np.ndarray:
            base = base.copy()
            base[index] = new
            return base

        if not node.op.set_instead_of_inc:
            picked = np.arange(np.prod(target.shape)).reshape(target.shape)[index]
            if np.unique(picked).size < picked.size:
                raise Unsupported("adds to the same element twice in one indexing operation.")
            value = elementwise(x.add, rearrange(lambda a: a[index], [target], "indexing"), value)
        return rearrange(place, [target, value], "indexing")

    def _written_out(self, field: Field, count: int, op: object) -> np.ndarray:
        """The cells, provided that none of the last ``count`` axes is symbolic."""
        for axis in field.axes[-count:]:
            if axis:
                raise mixing(axis, op)
        return field.cells

    def _cumop(self, node: Apply) -> Field:
        field, axis = self(node.inputs[0]), node.op.axis or 0
        if field.axes[axis]:
            raise mixing(field.axes[axis], node.op)
        return Field((np.cumsum if node.op.mode == "add" else np.cumprod)(field.cells, axis), field.axes)

    def _dot(self, node: Apply) -> Field:
        if (left := self(node.inputs[0])).axes[-1] == "term":
            return self._regression(left, node.inputs[1].T, 2)
        if (right := self(node.inputs[1])).axes[-2] == "term":
            return self._regression(right, node.inputs[0], 2)
        batch = [*range(len(left.axes) - 2)]
        row, column = len(batch), len(batch) + 1
        pairs = broadcast(left.shuffle([*batch, row, "x", column]), right.shuffle([*batch, "x", column, row]))
        (a, b), axes = pairs
        if axes[-1] == "gene":
            raise mixing("gene", "a matrix product")
        cells = np.empty(a.shape[:-1], object)
        for i in np.ndindex(cells.shape):
            cell = _by_latent(_combine(a[i].tolist(), b[i].tolist()), a.shape[-1])
            cells[i] = x.total(cell) if axes[-1] else cell
        return Field(cells, axes[:-1])

    def _cholesky(self, node: Apply) -> Field:
        field = self(node.inputs[0])
        matrices = self._written_out(field, 2, node.op)
        lower = np.full(matrices.shape, ZERO, object)
        for *batch, i, j in np.ndindex(matrices.shape):
            low = lower[(*batch, ...)]
            rest = matrices[(*batch, i, j)] - x.add(*(low[i, :j] * low[j, :j]))
            low[i, j] = ZERO if j > i else rest**0.5 if i == j else rest / low[j, j]
        op = getattr(node.op, "core_op", node.op)
        return Field(lower if op.lower else lower.swapaxes(-1, -2), field.axes)

    def _solvetriangular(self, node: Apply) -> Field:
        op = getattr(node.op, "core_op", node.op)
        matrix, vector = map(self, node.inputs)
        if op.b_ndim != 1 or op.unit_diagonal:
            raise Unsupported(f"solves a triangular system for a matrix. {REWRITE}")
        self._written_out(vector, 1, op)
        (a, b), axes = broadcast(matrix, vector.shuffle([*range(len(vector.axes)), "x"]))
        solution = np.full(a.shape[:-1], ZERO, object)
        for batch in np.ndindex(a.shape[:-2]):
            for i in range(a.shape[-1])[:: 1 if op.lower else -1]:
                known = x.add(*(a[batch][i] * solution[batch]))
                solution[batch][i] = (b[batch][i, 0] - known) / a[batch][i, i]
        return Field(solution, axes[:-1])


def _combine(left: list[Expr], right: list[Expr]) -> Expr:
    return x.add(*(a * b for a, b in zip(left, right, strict=True)))


def _by_latent(cell: Expr, most: int) -> Expr:
    """A product of matrices with the known ones multiplied first, so that each latent occurs once."""
    with suppress(Entangled):
        form = collect(cell, lambda e: e.latents, lambda e: e.op not in ("add", "mul"))
        if len(form) <= most:
            return x.add(*(monomial * coefficient for monomial, coefficient in form.items()))
    return cell


def _picks(index: Expr, element: int, length: int) -> Expr:
    """Whether ``index`` picks this element, counting from the start or, if it may be negative, from the end."""
    from_start = 1 - x.nonzero(index - element)
    return from_start + (1 - x.nonzero(index - element + length)) if index.range == "real" else from_start


def position(axis: str) -> Expr:
    """A gene's or a sample's own index. It may be used for indexing and nothing else."""
    return x.leaf(f"#position of {axis}", level=x.GENE)
