"""Split a model into shared parameters and one gene's latents, each with its log density."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.custom import CustomDistRV
from pytensor.graph.basic import Apply, Variable
from pytensor.graph.traversal import ancestors

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.collect import Entangled, polynomial
from bayesfdr.engine.graph.derived import Deriver
from bayesfdr.engine.graph.expr import DESIGN, DRAW, GENE, LATENT, ONE, SAMPLE, ZERO, Expr
from bayesfdr.engine.graph.fields import (
    MOST_ELEMENTS,
    REWRITE,
    Axes,
    Field,
    MixesSamples,
    Unsupported,
    elementwise,
    mixing,
)
from bayesfdr.engine.graph.missing import Masks, has_gaps, where_present, without_gaps
from bayesfdr.engine.graph.regression import MOST_TO_WRITE_OUT, disjoint_columns
from bayesfdr.engine.graph.source import AXES, RAW_ARRAY, Source, dims_of, rebuilt, redrawn, signs
from bayesfdr.engine.graph.terms import Parameter, Prior, Regression, Terms
from bayesfdr.engine.graph.tracer import LENGTHS, Tracer, position
from bayesfdr.engine.graph.transforms import default_transform, interval_of, one_to_one
from bayesfdr.errors import ModelError

_MOST_STATES = 64
_ENUMERABLE = ("bernoulli", "categorical", "binomial", "beta_binomial", "discrete_uniform")
_UP_TO_A_CONSTANT = pm.CAR, pm.ICAR, CustomDistRV  # their log densities need not integrate to 1


def split(source: Source) -> Terms:
    """Trace the model, for any number of samples if it treats them all alike, and otherwise for this number."""
    if not any("sample" in dims_of(source.model, rv) for rv in source.model.free_RVs):
        with suppress(MixesSamples):
            return _Splitter(source, AXES).run()
    return _Splitter(source, ("gene",)).run()


def compact_splits(source: Source) -> Iterator[Terms]:
    """Traces in which regression terms, and latents for each cell, are one unknown each. The most compact is first.

    Such a trace is of use only if the plan can then integrate those unknowns out.
    """
    model = source.model
    dims = {rv: set(dims_of(model, rv)) for rv in model.free_RVs}
    by_sample = [rv for rv in dims if "sample" in dims[rv]]
    if any(dims[rv] != set(AXES) for rv in by_sample):
        return
    effect, vectors = set(ancestors([v for v in model.deterministics if v.name == source.roles.effect])), {}
    for rv in dims:
        plain = isinstance(rv.owner.op, pm.Normal | pm.Flat) and model.rvs_to_transforms[rv] is None
        others = dims[rv] - {*AXES, None}
        if plain and rv.ndim == 2 and "gene" in dims[rv] and others:
            size = int(model.dim_lengths[others.pop()].eval(mode="FAST_COMPILE"))
            if rv not in effect or size > MOST_TO_WRITE_OUT:
                vectors[rv] = size
    nuisance = [rv for rv in vectors if rv not in effect]
    choices = [vectors, nuisance, *([rv] for rv in sorted(vectors, key=lambda rv: -vectors[rv]))]
    for chosen in [*dict.fromkeys(tuple(choice) for choice in choices if choice), *[()] * bool(by_sample)]:
        try:
            terms = _Splitter(source, AXES, {rv: vectors[rv] for rv in chosen}).run()
        except (ModelError, Unsupported, Entangled):
            continue  # if the fault is the model's, the plain trace will name it
        yield terms


def _density(parts: list[Expr]) -> Expr:
    return x.open_guards(x.add(*parts))


class _Splitter:
    """Fills in the ``Terms`` of one model. The ``symbolic`` axes are traced once, whatever their length.

    Each input of the model's graph is first replaced by a stand-in of unknown value, so that PyMC cannot fold
    today's data or constants into the log densities that it builds. ``vectors`` has the length of each variable
    that is to be traced as a regression.
    """

    def __init__(
        self, source: Source, symbolic: tuple[str, ...], vectors: dict[Variable, int] | None = None
    ) -> None:
        self.source, self.model, self.symbolic = source, source.model, symbolic
        self.vectors = {_term(rv.name): size for rv, size in (vectors or {}).items()}
        # Each unknown that stands for a vector, with that vector and the matrix by which it has been turned.
        self.turns: dict[Expr, tuple[Expr, Variable | None]] = {u: (u, None) for u in self.vectors}
        self.roles = source.roles
        self.terms = Terms(source.roles, dims=source.dims, reusable="sample" in symbolic)
        self.terms.axes = {name: self._axes(dims) for name, dims in source.dims.items()}
        self.stand_ins: dict[Variable, Variable] = {}
        known: dict[Variable, Field] = {}
        names: dict[Variable, str] = {}
        values: dict[str, object] = dict(source.data)
        numbers: dict[Expr, float] = {}
        for name, axes in self.terms.axes.items():
            v = self._stand_in(self.model[name], dynamic=True)
            known[v], names[v] = self._data(name, axes), name
        self.masks: Masks = {}
        if self.roles.present in source.data:
            response, present = (
                known[self.stand_ins[self.model[name]]] for name in (self.roles.response, self.roles.present)
            )
            self.masks = dict(zip(response.flat, present.flat, strict=True))
        for axis in symbolic:
            v = self._stand_in(self.model.dim_lengths[axis])
            known[v], names[v] = Field(np.array(LENGTHS[axis], object), ()), f"#{axis}"
            values[f"#{axis}"] = source.length(axis)
        for dim in {dim for rv in vectors or () for dim in dims_of(self.model, rv)} - {"gene"}:
            known[self._stand_in(self.model.dim_lengths[dim])] = Field(np.array(LENGTHS["term"], object), ())
        for constant, (name, value) in source.numbers.items():
            v = self._stand_in(constant)
            known[v], names[v], values[name] = _number(name, value), name, value
            numbers |= {e: n for e, n in zip(known[v].flat, value.ravel(), strict=True) if e.op == "leaf"}
        self.deriver = Deriver(names, values, self.terms.axes)
        self.trace = Tracer(numbers, self.deriver, self._regress)
        self.trace.known |= known
        for rv in self.model.free_RVs:
            self._stand_in(rv)
        for rv in self.model.observed_RVs:
            self.stand_ins[rv] = self._graph(self.model.rvs_to_values[rv])

    def _axes(self, dims: tuple[str | None, ...]) -> Axes:
        return tuple(dim if dim in self.symbolic else None for dim in dims)

    def _stand_in(self, v: Variable, dynamic: bool = False) -> Variable:
        dtype = "float64" if v.dtype.startswith("float") else "int64" if "int" in v.dtype else v.dtype
        self.stand_ins[v] = pt.TensorType(dtype, (None,) * v.ndim if dynamic else v.type.shape)(v.name)
        return self.stand_ins[v]

    def _graph(self, v: Variable) -> Variable:
        return rebuilt(v, self.stand_ins)

    def _data(self, name: str, axes: Axes) -> Field:
        level = (GENE if "gene" in axes else DESIGN) | SAMPLE * ("sample" in axes)
        kind = self.roles[name].range
        return Field.of(lambda index: x.leaf(name, index, level, kind), self.source.data[name].shape, axes)

    def _regress(self, cell: Expr, design: Variable) -> tuple[Expr, str]:
        """Note the design of the vectors in ``cell``, whose unknowns from here on stand for a sample's value.

        A square matrix that is no design only turns a vector, and gives it a new unknown.
        """
        unknowns = x.ordered(cell.latents & self.turns.keys())
        if design.ndim == 2 and ONE in (polynomial(cell, unknowns, 1) or {ONE}):
            raise Unsupported("is not linear in its terms.")
        becomes = "sample"
        for unknown in unknowns:
            vector, turn = self.turns[unknown]
            size = self.vectors[vector]
            product = design if design.ndim == 2 else pt.eye(size)[design]
            product = product if turn is None else product @ turn
            if vector in self.terms.regressions or (matrix := self.deriver(product)) is None:
                raise Unsupported("needs one matrix from the design.")
            if matrix.shape == (size, size):
                new, becomes = _term(f"{vector.data[0]}#{len(self.turns)}"), "term"
                self.turns[new], cell = (vector, product), x.substitute(cell, {unknown: new})
            elif matrix.axes == ("sample", None):
                by_index = design.ndim == 1 and turn is None
                self.terms.regressions[vector] = self._regression(unknown, by_index)
                cell = x.substitute(cell, {unknown: vector})
            else:
                raise Unsupported("needs one matrix from the design.")
        return cell, becomes

    def _regression(self, unknown: Expr, by_index: bool) -> Regression:
        """For the matrix that was derived last."""
        matrix, (vector, turn) = self.deriver.found[-1], self.turns[unknown]
        row, size = x.leaf(matrix.name, (slice(None),), DESIGN | SAMPLE), self.vectors[vector]
        if self.roles.tested in matrix.inputs.values():  # which the null data may change
            self.deriver(pt.eye(size) if turn is None else turn)
            return Regression(row, size, (), False, True, (unknown, self.deriver.found[-1].name))
        if by_index:
            return Regression(row, size, (*range(size),), True, True)
        disjoint = sorted(disjoint_columns(values := matrix(self.deriver.values)))
        return Regression(row, size, (*disjoint,), bool((values[:, disjoint].sum(1) == 1).all()), False)

    def _logp(self, distribution: Variable, value: Variable) -> Field:
        # PyMC skips a rewrite that fails on stand-ins, but would print its traceback.
        with pytensor.config.change_flags(on_opt_error="ignore"):
            logp = pm.logp(distribution, value, warn_rvs=False)
        return self.trace(logp)

    def _prior(self, rv: Variable, distribution: Variable) -> Field:
        logp = self._logp(distribution, self.stand_ins[rv])
        if not _is_discrete(rv) and _has_atom(logp, self.trace(self.stand_ins[rv])):
            raise Unsupported(
                "puts probability on single values, which no integral over it would see. Build it from a continuous "
                "variable, with pm.math.clip or times a Bernoulli one."
            )
        return logp

    @contextmanager
    def _blame(self, name: str) -> Iterator[None]:
        """Turn a failure to trace into an error that names the variable."""
        try:
            yield
        except Unsupported as error:
            if isinstance(error, MixesSamples) and "sample" in self.symbolic:
                raise
            raise ModelError(f"{name!r} {error}") from None
        except NotImplementedError as error:
            raise ModelError(f"PyMC has no log density for {name!r}: {error}") from None
        except (AttributeError, TypeError, ValueError, IndexError) as error:
            raise ModelError(
                f"The engine cannot follow the graph of {name!r} ({type(error).__name__}: {error}). {REWRITE}"
            ) from error

    def run(self) -> Terms:
        terms, model = self.terms, self.model
        for rv in model.free_RVs:
            with self._blame(rv.name):
                self._parameter(rv)
        for rv in model.observed_RVs:
            with self._blame(rv.name):
                self._observed(rv)
        for potential in model.potentials:
            with self._blame(potential.name):
                self._potential(potential)
        for v in model.deterministics:
            try:
                with self._blame(v.name):
                    values = self.trace(self._graph(v))
                terms.deterministics[v.name] = Parameter(v.name, dims_of(model, v), values)
            except (ModelError, MixesSamples):
                if v.name == self.roles.effect:
                    raise  # any other Deterministic that the densities did not need is only a summary
        if position("gene") in set(x.walk(terms.likelihood, *(prior.density for prior in terms.priors))):
            raise ModelError(f"The model uses a gene's position in the table. {RAW_ARRAY}")
        if terms.regressions.keys() != self.vectors.keys():
            raise Entangled
        terms.derived = self.deriver.found
        if self.roles[tested := self.roles.tested].range == "binary" and terms.axes[tested] == ("sample",):
            (terms.groups,) = self._data(tested, ("sample",)).flat
        terms.reusable &= not self.trace.read_a_number
        return terms

    def _parameter(self, rv: Variable) -> None:
        distribution = redrawn(rv, self.stand_ins)
        parameter = self._declare(rv, distribution)
        self.trace.known[self.stand_ins[rv]] = parameter.values
        if "gene" in parameter.values.axes:
            self._latent(rv, distribution, parameter)
        else:
            self._shared(rv, distribution, parameter)

    def _declare(self, rv: Variable, distribution: Variable) -> Parameter:
        """A leaf for each element. A variable is per gene if it has that length, even without the dim."""
        dims, known = dims_of(self.model, rv), self.model.dim_lengths
        if _term(rv.name) in self.vectors:
            named = tuple("gene" if dim == "gene" else "term" for dim in dims)
            return Parameter(rv.name, dims, Field.of(lambda _: _term(rv.name), (1, 1), named))
        by_cell = self.symbolic == AXES and set(dims) == set(AXES)
        lengths = [self._graph(known[d]) if d in known else distribution.shape[i] for i, d in enumerate(dims)]
        symbols = [self.trace(length).cells.item() for length in lengths]
        if x.SAMPLES in symbols and not by_cell:
            raise MixesSamples
        axes = tuple({x.GENES: "gene", x.SAMPLES: "sample"}.get(symbol) for symbol in symbols)
        shape = tuple(int(self.trace.integers(length)) for length in lengths)
        if np.prod([n for n, axis in zip(shape, axes, strict=True) if not axis]) > MOST_ELEMENTS:
            raise Unsupported(f"has shape {shape}, past the limit of {MOST_ELEMENTS} elements. {RAW_ARRAY}")
        low, _ = self._bounds(self.model.rvs_to_transforms[rv], distribution.owner.inputs)
        level = LATENT | SAMPLE * by_cell if "gene" in axes else DRAW
        kind = "positive" if all(e.range != "real" for e in low.flat) else "real"
        values = Field.of(lambda index: x.leaf(rv.name, index, level, kind), shape, axes)
        return Parameter(rv.name, tuple(axis or dim for axis, dim in zip(axes, dims, strict=True)), values)

    def _shared(self, rv: Variable, distribution: Variable, parameter: Parameter) -> None:
        free, constrained, jacobian = self._unconstrain(rv, distribution.owner.inputs, DRAW)
        logp = self._prior(rv, distribution)
        if _is_discrete(rv):
            raise Unsupported("is a discrete shared parameter. Fix its value, or let each gene choose.")
        if any(e.level & (LATENT | GENE) for e in logp.flat):
            raise Unsupported("is shared by all genes but depends on per-gene values. Give it dims='gene'.")
        terms = self.terms
        terms.shared.append(parameter)
        terms.free += free.flat
        terms.constrained |= dict(zip(parameter.values.flat, constrained.flat, strict=True))
        terms.shared_priors[rv.name] = _density(logp.flat)
        terms.jacobian += jacobian

    def _latent(self, rv: Variable, distribution: Variable, parameter: Parameter) -> None:
        """Add a prior for each element, with its bounds, or else one for the vector in its free coordinates."""
        node, transform = distribution.owner, self.model.rvs_to_transforms[rv]
        free, values, jacobian = parameter.values, parameter.values, ZERO
        if tied := interval_of(transform, node.inputs) is None:
            free, values, jacobian = self._unconstrain(rv, node.inputs, LATENT)
            self.trace.known[self.stand_ins[rv]] = values
        logp = self._prior(rv, distribution)
        self.terms.latents.append(replace(parameter, values=values))
        whole = Prior(
            rv.name,
            tuple(free.flat),
            _density([*logp.flat, jacobian]),
            normalised=self._is_normalised(rv, node.inputs),
            flat=isinstance(node.op, pm.Flat | pm.HalfFlat),
        )
        if tied or logp.cells.shape != values.cells.shape:
            if "sample" in parameter.values.axes:
                raise mixing("sample", "one prior")
            if _is_discrete(rv):
                raise Unsupported(
                    "is a discrete vector. Use Bernoulli or Categorical variables for its elements."
                )
            self.terms.priors.append(whole)
            return
        states, first = self._states(node) if _is_discrete(rv) else (0, 0)
        each = replace(whole, states=states, first_state=first, per_sample="sample" in parameter.dims)
        bounds = self._bounds(transform, node.inputs)
        lows, highs = (elementwise(lambda _, end: end, values, ends) for ends in bounds)
        for unknown, cell, low, high in zip(values.flat, logp.flat, lows.flat, highs.flat, strict=True):
            prior = replace(each, unknowns=(unknown,), density=_density([cell]), bounds=(low, high))
            self.terms.priors.append(prior)

    def _is_normalised(self, rv: Variable, inputs: list[Variable]) -> bool:
        """Whether the density integrates to 1 over the image of the transform."""
        if isinstance(rv.owner.op, _UP_TO_A_CONSTANT):
            return False
        if (transform := self.model.rvs_to_transforms[rv]) is None:
            return True
        usual = default_transform(rv)
        if interval_of(transform, inputs) and interval_of(usual, inputs):
            ours, theirs = ([ends.flat for ends in self._bounds(t, inputs)] for t in (transform, usual))
            return ours == theirs
        return type(transform) is type(usual)

    def _bounds(self, transform: object, inputs: list[Variable]) -> tuple[Field, Field]:
        low, high = interval_of(transform, inputs) or (None, None)
        return (
            self.trace(pt.as_tensor(-np.inf if low is None else low)),
            self.trace(pt.as_tensor(np.inf if high is None else high)),
        )

    def _unconstrain(self, rv: Variable, inputs: list[Variable], level: int) -> tuple[Field, Field, Expr]:
        """The free coordinates of a variable, its value in terms of them, and the log Jacobian."""
        transform, value = one_to_one(self.model.rvs_to_transforms[rv]), self.stand_ins[rv]
        forward = value if transform is None else transform.forward(value, *inputs)
        like = self.trace(forward)
        free = Field.of(lambda index: x.leaf(f"{rv.name}#free", index, level), like.shape, like.axes)
        if transform is None:
            return free, free, ZERO
        stand_in = forward.type()
        self.trace.known[stand_in] = free
        jacobian = self.trace(transform.log_jac_det(stand_in, *inputs))
        return free, self.trace(transform.backward(stand_in, *inputs)), x.add(*jacobian.flat)

    def _states(self, node: Apply) -> tuple[int, int]:
        """How many values a discrete latent takes, and the first of them."""
        kind = getattr(node.op, "name", "")
        first, last = 0, 1
        parameters = node.op.dist_params(node) if hasattr(node.op, "dist_params") else []
        if kind == "categorical":
            last = self.trace(parameters[0]).shape[-1] - 1
        elif kind in ("binomial", "beta_binomial"):
            last = int(self.trace.integers(parameters[0]).max())
        elif kind == "discrete_uniform":
            first = int(self.trace.integers(parameters[0]).min())
            last = int(self.trace.integers(parameters[1]).max())
        if last - first >= _MOST_STATES or kind not in _ENUMERABLE:
            raise Unsupported(
                f"is a discrete latent that cannot be enumerated. Use a Bernoulli, Categorical, Binomial or "
                f"DiscreteUniform variable with at most {_MOST_STATES} values."
            )
        return last - first + 1, first

    def _observed(self, rv: Variable) -> None:
        value = self.stand_ins[rv]
        data = {self.stand_ins[self.model[name]] for name, dims in self.source.dims.items() if "gene" in dims}
        if data.isdisjoint(ancestors([value])):
            raise Unsupported(
                f"observes a plain array. Write observed=model[{self.roles.response!r}]. {RAW_ARRAY}"
            )
        is_cast = value.owner and str(getattr(value.owner.op, "scalar_op", "")).startswith("Cast")
        if is_cast and "int" in value.dtype:
            # PyMC truncates here without a word. The engine checks that nothing would be lost.
            self.trace.known[value] = self.trace(value.owner.inputs[0])
            self.terms.discrete_data += [(rv.name, cell) for cell in self.trace(value).flat]
        logp = self._logp(redrawn(rv, self.stand_ins), value)
        if "gene" not in logp.axes:
            raise Unsupported("has no gene axis. Observe one value, or one row of values, for each gene.")
        self._add_to_likelihood(rv.name, logp, self.trace(value))

    def _potential(self, potential: Variable) -> None:
        graph = self._graph(potential)
        # PyMC sums a Potential anyway, so a sum that the user wrote does not tie the genes together.
        while graph.owner and type(graph.owner.op).__name__ in ("Sum", "ViewOp"):
            graph = graph.owner.inputs[0]
        logp = self.trace(graph)
        if "gene" in logp.axes:
            self._add_to_likelihood(potential.name, logp, logp)
        elif any(e.level & (LATENT | GENE | DESIGN) for e in logp.flat) or any(logp.axes):
            raise Unsupported("mixes the data into the prior. Give the Potential one term for each gene.")
        else:
            self.terms.shared_priors[potential.name] = _density(logp.flat)

    def _add_to_likelihood(self, name: str, logp: Field, reads: Field) -> None:
        """Add terms, of which each is about the cells of the data in ``reads``."""
        if "term" in logp.axes:
            raise mixing("term", "a density")
        written = logp
        if (reads.axes, reads.shape) == (logp.axes, logp.shape):
            written = elementwise(partial(where_present, masks=self.masks), logp, reads)
            logp = elementwise(partial(without_gaps, masks=self.masks), logp, reads)
        elif any(has_gaps(cell, self.masks) for cell in reads.flat):
            raise Unsupported(
                "has one density for several samples, so a missing cell cannot be left out of it."
            )
        self.terms.observed += [(name, cell) for cell in written.flat]
        for cell in logp.flat:
            self.terms.likelihood += x.total(_density([cell])) if "sample" in logp.axes else _density([cell])


def _is_discrete(rv: Variable) -> bool:
    return not rv.dtype.startswith("float")


def _has_atom(logp: Field, values: Field) -> bool:
    """Whether a log density has a case for one exact value of its variable, in which that value is possible."""
    own = set(values.flat)
    return any(
        x.open_guards(x.substitute(cell, {e: ZERO})) is not x.IMPOSSIBLE
        for cell in logp.flat
        for e in x.walk(cell)
        if e.op == "nonzero" and any(term in own for _, term in x.terms(e.args[0]))
    )


def _term(name: str) -> Expr:
    """The one unknown for a vector of regression terms."""
    return x.leaf(name, level=LATENT | SAMPLE)


def _number(name: str, value: np.ndarray) -> Field:
    """A lifted array as leaves. Zeros and infinities stay literal, since they change the structure."""
    sign = np.reshape(signs(value), value.shape)

    def cell(index: tuple[int, ...]) -> Expr:
        if abs(sign[index]) != 1:
            return x.wrap(sign[index])
        return x.leaf(name, index, 0, "positive" if sign[index] > 0 else "real")

    return Field.of(cell, value.shape, (None,) * value.ndim)
