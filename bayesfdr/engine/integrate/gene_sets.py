"""Find the shared parameters that belong to some genes only, such as the mean effect of a gene set.

Genes that reach the same such parameter form a set. Given the other parameters, sets are independent.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayesfdr.engine.compile.kernel import Density
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import Expr
from bayesfdr.engine.graph.source import Source
from bayesfdr.engine.integrate.space import Space

MOST_PARAMETERS = 4  # of one set
FEW_GENES = 50  # a parameter that rests on fewer learns too much from each to be held fixed


@dataclass(frozen=True)
class GeneSets:
    """``coordinates`` are each set's free coordinates. What belongs to no set has the number ``len(coordinates)``."""

    coordinates: list[np.ndarray]
    of_gene: np.ndarray
    priors: list[Expr]  # the log prior of each set's coordinates given the rest, and then that of the rest
    tangled: list[str]  # parameters that rest on few genes, but whose sets cannot be parted

    def totals(self, by_gene: np.ndarray) -> np.ndarray:
        """Sum (draw, gene) to (draw, set and the rest)."""
        return np.array([np.bincount(self.of_gene, row, len(self.priors)) for row in by_gene])


def find_sets(source: Source, space: Space, bind: Callable[[Source], list[Density]]) -> GeneSets | None:
    """Nudge each parameter, and see which genes respond. ``bind`` gives the integrands of all of a source's genes."""
    covariates = [name for name, dims in source.dims.items() if "gene" in dims and "sample" not in dims]
    covariates = [name for name in covariates if source.roles[name].forms_sets]
    if not covariates or not space.size:
        return None
    # Among genes with the same measurements, only the covariates can single some out.
    alike = _responses(space, bind(_alike(source, covariates)))
    reach, genes = (alike > 0).sum(1), alike.shape[1]
    few = alike.sum(1) ** 2 < min(FEW_GENES, genes / 8) * (alike**2).sum(1)
    # A value may come from several coordinates, as under a sum-to-zero prior.
    free = space.terms.free
    makes = np.array(
        [[u in parts for u in free] for parts in map(set, map(x.walk, space.terms.constrained.values()))]
    )
    local = np.flatnonzero(makes[(reach > 0) & (few | (2 * reach <= genes))].any(0))
    if not len(local):
        return None

    from scipy.sparse import coo_array, csgraph

    # Coordinates are in one set if they meet in a gene or in a term of the prior.
    terms = [weight * term for weight, term in x.terms(space.log_prior)]
    uses = [space.coordinates_in(term) for term in terms]
    in_term = np.array([[free[i] in used for used in uses] for i in local])
    in_gene = makes[:, local].T.astype(float) @ (alike + _responses(space, bind(source))) > 0
    meets = np.hstack([in_gene, in_term])
    links = coo_array(meets.astype(np.int32))
    labels = csgraph.connected_components(links @ links.T, directed=False)[1]
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    tangled = [i for m in members if len(m) > MOST_PARAMETERS for i in local[m] if few[makes[:, i]].any()]
    members = [m for m in members if len(m) <= MOST_PARAMETERS]
    owner = np.full(meets.shape[1], len(members))
    for number, m in enumerate(members):
        owner[meets[m].any(0)] = number
    priors = [x.add(*(terms[t] for t in np.flatnonzero(owner[genes:] == k))) for k in range(len(members) + 1)]
    names = list(dict.fromkeys(space.name_of(i) for i in tangled))
    return GeneSets([local[m] for m in members], owner[:genes], priors, names) if members or names else None


def _alike(source: Source, covariates: list[str]) -> Source:
    """The same source, with the measurements of one ordinary gene in every row."""
    name, count = source.roles.response, source.length("gene")
    levels = np.nanmean(source.data[name], source.dims[name].index("sample"))
    rows = np.full(count, np.argsort(levels)[3 * count // 4])
    copied = (name for name, dims in source.dims.items() if "gene" in dims and name not in covariates)
    data = {name: source.data[name].take(rows, source.dims[name].index("gene")) for name in copied}
    return replace(source, data=source.data | data)


def _responses(space: Space, densities: list[Density]) -> np.ndarray:
    """How far each gene's integrands move with each value, at an arbitrary point: (value, gene)."""
    base = space.constrain(np.random.default_rng(0).uniform(0.1, 0.4, (1, space.size)))[0].values
    draws = space.draws(base * (1 - 0.01 * np.eye(base.size + 1, base.size, -1)))
    responses = np.zeros((base.size, len(densities[0])))
    for density in densities:
        values = density.at(draws, np.full((1, density.kernel.dimensions, len(density)), 0.3))[:, 0]
        responses += np.nan_to_num(np.abs(values[1:] - values[0]), posinf=0)
    return responses
