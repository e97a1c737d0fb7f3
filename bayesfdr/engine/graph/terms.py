"""Split a model into shared parameters and one gene's latents, each with its log density."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import _default_transform
from pymc.logprob.transforms import IntervalTransform, LogOddsTransform, LogTransform
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.derived import Derived, Deriver
from bayesfdr.engine.graph.expr import (
    DESIGN,
    DRAW,
    GENE,
    IMPOSSIBLE,
    INFINITY,
    LATENT,
    ONE,
    SAMPLE,
    ZERO,
    Expr,
)
from bayesfdr.engine.graph.fields import MOST_ELEMENTS, Axes, Field, MixesSamples, Unsupported, elementwise
from bayesfdr.engine.graph.source import RAW_ARRAY, Source, bounds_of, dims_of, rebuilt, redrawn, signs
from bayesfdr.engine.graph.tracer import LENGTHS, Tracer, position
from bayesfdr.errors import ModelError

_MOST_STATES = 64
_ENUMERABLE = ("bernoulli", "categorical", "binomial", "beta_binomial", "discrete_uniform")
NUISANCE = x.leaf("#nuisance", level=LATENT | SAMPLE)


@dataclass(frozen=True)
class Parameter:
    """A variable of the model. ``values`` are its elements, as expressions."""

    name: str
    dims: tuple[str | None, ...]
    values: Field


@dataclass(frozen=True)
class Prior:
    """The log density of some of a gene's latents: one element, or a vector that is drawn as a whole."""

    name: str
    unknowns: tuple[Expr, ...]
    density: Expr
    bounds: tuple[Expr, Expr] = (IMPOSSIBLE, INFINITY)
    states: int = 0  # how many values a discrete latent takes
    first_state: int = 0
    per_sample: bool = False
    normalised: bool = True  # False if a transform cuts the distribution without rescaling it


@dataclass
class Terms:
    """A model of form (1). Shared ``values`` are leaves; ``constrained`` gives them from the ``free`` leaves."""

    shared: list[Parameter] = field(default_factory=list)
    free: list[Expr] = field(default_factory=list)
    constrained: dict[Expr, Expr] = field(default_factory=dict)
    shared_priors: dict[str, Expr] = field(default_factory=dict)
    jacobian: Expr = ZERO
    latents: list[Parameter] = field(default_factory=list)
    priors: list[Prior] = field(default_factory=list)
    likelihood: Expr = ZERO
    deterministics: dict[str, Parameter] = field(default_factory=dict)
    derived: list[Derived] = field(default_factory=list)
    axes: dict[str, Axes] = field(default_factory=dict)
    discrete_data: list[tuple[str, Expr]] = field(default_factory=list)
    nuisance: tuple[tuple[Expr, ...], tuple[Expr, ...]] | None = None  # latents, and their design's columns
    treated: Expr = ZERO
    reusable: bool = True  # False if the structure depends on a lifted number or on the number of samples


def trace(source: Source, *, absorb: bool) -> Terms:
    """Trace the model. With ``absorb``, a long vector of regression terms becomes the one latent NUISANCE."""
    if not any("sample" in dims_of(source.model, rv) for rv in source.model.free_RVs):
        try:
            return _Splitter(source, ("gene", "sample"), absorb).run()
        except MixesSamples:
            pass
    return _Splitter(source, ("gene",), absorb=False).run()


def density_of(parts: list[Expr]) -> Expr:
    return x.open_guards(x.add(*parts))


class _Splitter:
    def __init__(self, source: Source, symbolic: tuple[str, ...], absorb: bool) -> None:
        self.source, self.model, self.symbolic, self.absorb = source, source.model, symbolic, absorb
        self.terms = Terms(reusable="sample" in symbolic)
        self.terms.axes = {name: self._axes(dims) for name, dims in source.dims.items()}
        self.stand_ins: dict[Variable, Variable] = {}
        known, names, values, numbers = {}, {}, dict[str, object](source.data), dict[Expr, float]()
        for name, axes in self.terms.axes.items():
            v = self._stand_in(self.model[name], dynamic=True)
            known[v], names[v] = self._data(name, axes), name
        for axis in symbolic:
            v = self._stand_in(self.model.dim_lengths[axis])
            known[v], names[v] = Field(np.array(LENGTHS[axis], object), ()), f"#{axis}"
            values[f"#{axis}"] = source.length(axis)
        for constant, (name, value) in source.numbers.items():
            v = self._stand_in(constant)
            known[v], names[v], values[name] = _number(name, value), name, value
            numbers |= {e: n for e, n in zip(known[v].flat, value.ravel(), strict=True) if e.op == "leaf"}
        self.deriver = Deriver(names, values, self.terms.axes)
        self.trace = Tracer(numbers, self.deriver, self._combine)
        self.trace.known |= known
        for rv in self.model.free_RVs:
            self._stand_in(rv)
        for rv in self.model.observed_RVs:
            self.stand_ins[rv] = self._graph(self.model.rvs_to_values[rv])

    def _axes(self, dims: tuple[str | None, ...]) -> Axes:
        return tuple(dim if dim in self.symbolic else None for dim in dims)

    def _stand_in(self, v: Variable, dynamic: bool = False) -> Variable:
        dtype = "float64" if v.dtype.startswith("float") else "int64" if "int" in v.dtype else v.dtype
        self.stand_ins[v] = pt.tensor(
            v.name, dtype=dtype, shape=(None,) * v.ndim if dynamic else v.type.shape
        )
        return self.stand_ins[v]

    def _graph(self, v: Variable) -> Variable:
        return rebuilt(v, self.stand_ins)

    def _data(self, name: str, axes: Axes) -> Field:
        level = (GENE if "gene" in axes else DESIGN) | SAMPLE * ("sample" in axes)
        positive = name == "size_factor" or (name == "expression" and self.source.linear)
        kind = "binary" if name in ("treated", "present") else "positive" if positive else "real"
        return Field.of(lambda index: x.leaf(name, index, level, kind), self.source.data[name].shape, axes)

    def _combine(self, left: list[Expr], right: list[Expr]) -> Expr:
        for unknowns, columns in ((left, right), (right, left)) if self.absorb and len(left) > 2 else ():
            pair = tuple(unknowns), tuple(columns)
            plain = all(e.op == "leaf" and e.level == LATENT for e in unknowns)
            design = not any(e.level & (GENE | DRAW | LATENT) for e in columns)
            if (
                plain
                and design
                and any(e.level & SAMPLE for e in columns)
                and self.terms.nuisance in (None, pair)
            ):
                self.terms.nuisance = pair
                return NUISANCE
        return x.add(*(a * b for a, b in zip(left, right, strict=True)))

    @contextmanager
    def _blame(self, name: str) -> Iterator[None]:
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
                f"The engine cannot follow the graph of {name!r} ({type(error).__name__}: {error}). Write it with "
                "PyMC's ordinary distributions and tensors, or as a pm.CustomDist with a logp."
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
                    terms.deterministics[v.name] = Parameter(
                        v.name, dims_of(model, v), self.trace(self._graph(v))
                    )
            except (ModelError, MixesSamples):
                if v.name == "effect":
                    raise  # any other Deterministic that the densities did not need is only a summary
        if position("gene") in set(x.walk(terms.likelihood, *(prior.density for prior in terms.priors))):
            raise ModelError(f"The model uses a gene's position in the table. {RAW_ARRAY}")
        terms.derived = self.deriver.found
        terms.treated = self._data("treated", self.terms.axes["treated"]).flat[0]
        terms.reusable &= not self.trace.read_a_number
        return terms

    def _parameter(self, rv: Variable) -> None:
        name, dims, terms = rv.name, dims_of(self.model, rv), self.terms
        clone, value = redrawn(rv, self.stand_ins), self.stand_ins[rv]
        node, known = clone.owner, self.model.dim_lengths
        lengths = [self._graph(known[dim]) if dim in known else clone.shape[i] for i, dim in enumerate(dims)]
        symbols = [self.trace(length).cells.item() for length in lengths]
        if x.SAMPLES in symbols:
            raise MixesSamples
        axes = tuple("gene" if symbol is x.GENES else None for symbol in symbols)
        dims = tuple(axis or dim for axis, dim in zip(axes, dims, strict=True))
        shape = tuple(int(self.trace.integers(length)) for length in lengths)
        per_gene = "gene" in axes
        if np.prod([n for n, axis in zip(shape, axes, strict=True) if not axis]) > MOST_ELEMENTS:
            raise Unsupported(f"has shape {shape}, past the limit of {MOST_ELEMENTS} elements. {RAW_ARRAY}")
        transform = self.model.rvs_to_transforms[rv]
        low, high = self._bounds(transform, node.inputs)
        level = LATENT if per_gene else DRAW
        kind = "positive" if all(e.range != "real" for e in low.flat) else "real"
        values = Field.of(lambda index: x.leaf(name, index, level, kind), shape, axes)
        self.trace.known[value] = values
        free, jacobian, constrained = values, ZERO, values
        plain = transform is None or isinstance(
            transform, LogTransform | LogOddsTransform | IntervalTransform
        )
        if not (per_gene and plain):
            free, constrained, jacobian = self._unconstrain(name, transform, value, node.inputs, level)
        if per_gene:
            self.trace.known[value] = values = constrained
        logp = self.trace(pm.logp(clone, value, warn_rvs=False))
        discrete = not rv.dtype.startswith("float")
        if not per_gene:
            if discrete:
                raise Unsupported("is a discrete shared parameter. Fix its value, or let each gene choose.")
            if any(e.level & (LATENT | GENE) for e in logp.flat):
                raise Unsupported(
                    "is shared by all genes but depends on per-gene values. Give it dims='gene'."
                )
            terms.shared.append(Parameter(name, dims, values))
            terms.free += free.flat
            terms.constrained |= dict(zip(values.flat, constrained.flat, strict=True))
            terms.shared_priors[name] = density_of(logp.flat)
            terms.jacobian += jacobian
            return
        terms.latents.append(Parameter(name, dims, values))
        usual = _default_transform(rv.owner.op, rv)
        normalised = transform is None or (
            type(transform) is type(usual) and not isinstance(transform, IntervalTransform)
        )
        if isinstance(transform, IntervalTransform) and isinstance(usual, IntervalTransform):
            normalised = [f.flat for f in self._bounds(usual, node.inputs)] == [low.flat, high.flat]
        if plain and logp.cells.shape == values.cells.shape:
            low, high = (elementwise(lambda _, end: end, values, ends) for ends in (low, high))
            states = self._states(node) if discrete else (0, 0)
            for unknown, density, *ends in zip(values.flat, logp.flat, low.flat, high.flat, strict=True):
                prior = Prior(name, (unknown,), density_of([density]), (ends[0], ends[1]), *states)
                terms.priors.append(replace(prior, per_sample="sample" in dims, normalised=normalised))
        elif discrete:
            raise Unsupported(
                "is a discrete vector. Use Bernoulli or Categorical variables for its elements."
            )
        else:
            terms.priors.append(
                Prior(name, tuple(free.flat), density_of([*logp.flat, jacobian]), normalised=normalised)
            )

    def _bounds(self, transform: object, inputs: list[Variable]) -> tuple[Field, Field]:
        low, high = bounds_of(transform, inputs)
        if isinstance(transform, LogTransform | LogOddsTransform):
            low, high = 0.0, None if isinstance(transform, LogTransform) else 1.0
        return (
            self.trace(pt.as_tensor(-np.inf if low is None else low)),
            self.trace(pt.as_tensor(np.inf if high is None else high)),
        )

    def _unconstrain(
        self, name: str, transform: object, value: Variable, inputs: list[Variable], level: int
    ) -> tuple[Field, Field, Expr]:
        """The free coordinates of a variable, its value in terms of them, and the log Jacobian."""
        values = self.trace(value)
        if transform is not None:
            values = self.trace(forward := transform.forward(value, *inputs))  # type: ignore[attr-defined]
        free = Field.of(lambda index: x.leaf(f"{name}#free", index, level), values.shape, values.axes)
        if transform is None:
            return free, free, ZERO
        self.trace.known[stand_in := forward.type()] = free
        jacobian = self.trace(transform.log_jac_det(stand_in, *inputs))  # type: ignore[attr-defined]
        return free, self.trace(transform.backward(stand_in, *inputs)), x.add(*jacobian.flat)  # type: ignore[attr-defined]

    def _states(self, node: Variable) -> tuple[int, int]:
        """How many values a discrete latent takes, and the first of them."""
        kind = getattr(node.op, "name", "")
        first, last = 0, 1
        parameters = node.op.dist_params(node) if hasattr(node.op, "dist_params") else []
        if kind == "categorical":
            last = self.trace(parameters[0]).shape[-1] - 1
        elif kind in ("binomial", "beta_binomial"):
            last = int(self.trace.integers(parameters[0]).max())
        elif kind == "discrete_uniform":
            first, last = (
                int(self.trace.integers(parameters[0]).min()),
                int(self.trace.integers(parameters[1]).max()),
            )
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
            raise Unsupported(f"observes a plain array. Write observed=model['expression']. {RAW_ARRAY}")
        if (
            value.owner
            and str(getattr(value.owner.op, "scalar_op", "")).startswith("Cast")
            and "int" in value.dtype
        ):
            # PyMC truncates here without a word. The engine checks that nothing would be lost.
            self.trace.known[value] = self.trace(value.owner.inputs[0])
            self.terms.discrete_data += [(rv.name, cell) for cell in self.trace(value).flat]
        logp = self.trace(pm.logp(redrawn(rv, self.stand_ins), value, warn_rvs=False))
        if "gene" not in logp.axes:
            raise Unsupported("has no gene axis. Observe one value, or one row of values, for each gene.")
        self._add_to_likelihood(logp, self.trace(value))

    def _potential(self, potential: Variable) -> None:
        graph = self._graph(potential)
        while graph.owner and type(graph.owner.op).__name__ in ("Sum", "ViewOp"):
            graph = graph.owner.inputs[0]
        logp = self.trace(graph)
        if "gene" in logp.axes:
            self._add_to_likelihood(logp, logp)
        elif any(e.level & (LATENT | GENE | DESIGN) for e in logp.flat) or any(logp.axes):
            raise Unsupported("mixes the data into the prior. Give the Potential one term for each gene.")
        else:
            self.terms.shared_priors[potential.name] = density_of(logp.flat)

    def _add_to_likelihood(self, logp: Field, reads: Field) -> None:
        """Add terms, leaving out each one for which ``reads`` is a function of a missing cell."""
        keep = elementwise(self._present, reads)
        if (keep.axes, keep.shape) != (logp.axes, logp.shape) and set(keep.flat) != {ONE}:
            raise Unsupported(
                "has one density for several samples, so a missing cell cannot be left out of it."
            )
        masks = keep.flat if keep.shape == logp.shape else [ONE] * len(logp.flat)
        for cell, mask in zip(logp.flat, masks, strict=True):
            cell = x.linear((w, x.where(mask, term, ZERO)) for w, term in x.terms(density_of([cell])))
            self.terms.likelihood += x.total(cell) if "sample" in logp.axes else cell

    def _present(self, cell: Expr) -> Expr:
        """Whether the values that ``cell`` reads are present, unless it looks after that itself."""
        leaves = [e.data for e in x.walk(cell, into=lambda e: e.op != "total") if e.op == "leaf"]
        if "present" not in self.source.data or any(name == "present" for name, _ in leaves):
            return ONE
        present = self._data("present", self.terms.axes["present"]).flat
        return x.mul(*(present[index[0] if index else 0] for name, index in leaves if name == "expression"))


def _number(name: str, value: np.ndarray) -> Field:
    sign = np.reshape(signs(value), value.shape)

    def cell(index: tuple[int, ...]) -> Expr:
        if abs(sign[index]) != 1:
            return x.wrap(sign[index])
        return x.leaf(name, index, 0, "positive" if sign[index] > 0 else "real")

    return Field.of(cell, value.shape, (None,) * value.ndim)
