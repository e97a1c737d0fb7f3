"""A model bound to its data: the integrands whose integrals are each gene's marginal likelihood."""

import copy
import functools
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any, Literal

import numpy as np
import pymc as pm
import xarray as xr

from bayesfdr.engine.compile.kernel import Density, kernel_for
from bayesfdr.engine.graph.plan import Integrand, plan_for
from bayesfdr.engine.graph.source import Source, read
from bayesfdr.engine.integrate.blocks import Block, Table, spaced
from bayesfdr.engine.integrate.gene_sets import GeneSets, find_sets
from bayesfdr.engine.integrate.pieces import THRESHOLD, Piece, by_branch, by_threshold, merged
from bayesfdr.engine.integrate.space import Space
from bayesfdr.engine.integrate.undefined import not_a_number, without_support
from bayesfdr.errors import InputError, ModelError

type Method = Literal["auto", "nested"]

_PROBED = 8  # genes in which the cause of a NaN is sought
NO_EFFECT = "The model has no 'effect'. Declare pm.Deterministic('effect', ..., dims='gene')."


def checked_threshold(min_lfc: float) -> float:
    if isinstance(min_lfc, bool) or not isinstance(min_lfc, Real) or not 0 <= min_lfc < math.inf:
        raise InputError(f"min_lfc must be a log2 fold change, 0 or more, not {min_lfc!r}. Twofold is 1.")
    return min_lfc


class Likelihood:
    """A model's plan, bound to its data. ``method`` is as for `fit`, and ``absorb`` as for `split`."""

    def __init__(self, model: pm.Model, method: Method = "auto", absorb: bool = True) -> None:
        if method not in ("auto", "nested"):
            raise InputError(f"Unknown method {method!r}. Use 'auto' or 'nested'.")
        self.source = source = read(model)
        self.method = method
        self.plan = plan_for(source, closed_forms=method == "auto", absorb=absorb)
        self.pieces, self.min_lfc = merged(by_branch(self.plan)), 0.0
        terms = self.plan.terms
        self._fixed: dict[str, Any] = dict(source.numbers.values())
        self._fixed |= {f"#{axis}": source.length(axis) for axis in ("gene", "sample")}
        self._fixed |= terms.freeze(source.data | self._fixed)
        self.observed = self.table(None)
        self.space = Space(model, terms, self.observed.constants)
        for name, value in terms.discrete_data:
            if np.any((values := self.observed.block(slice(None))(value)) % 1 > 0):
                raise ModelError(
                    f"{name!r} has a discrete likelihood, but the data hold fractions such as "
                    f"{values[values % 1 > 0][0]:.4g}. Read counts with values='counts', and declare the model "
                    "with bf.two_condition(data, values='counts')."
                )
        self.require_numbers(np.arange(self.observed.genes))

    @property
    def dimensions(self) -> int:
        """The most latents that any piece leaves to numerical integration."""
        return max(len(piece.integrand.coordinates) for piece in self.pieces)

    @property
    def costly(self) -> bool:
        """Whether a gene's score takes many hundreds of passes over its samples."""
        return self.dimensions > 2 or any(kernel_for(piece.integrand).costly for piece in self.pieces)

    @functools.cached_property
    def sets(self) -> GeneSets | None:
        """The sets of genes that have parameters of their own, if there are any."""
        return find_sets(
            self.source, self.space, lambda s: self.densities(self.table(None, s).block(slice(None)))
        )

    def over(self, pieces: tuple[Piece, ...]) -> "Likelihood":
        """The same model and data, with the likelihood cut into other pieces."""
        other = copy.copy(self)
        other.pieces = pieces
        return other

    def beyond(self, min_lfc: float) -> "Likelihood":
        """The same likelihood, in which a gene counts as changed only if its effect is larger than this."""
        if not checked_threshold(min_lfc):
            return self
        if not self.plan.has_effect:
            raise ModelError(f"min_lfc is a threshold on the model's 'effect'. {NO_EFFECT}")
        if self.plan.coefficients:
            raise InputError(
                "min_lfc needs one fold change for each gene, and a joint test has several. Test one contrast."
            )
        other = self.over(merged(by_threshold(self.plan)))
        other.min_lfc, other._fixed = float(min_lfc), self._fixed | {THRESHOLD.data[0]: min_lfc}
        other.observed = other.table(None)
        other.space = Space(self.source.model, self.plan.terms, other.observed.constants)
        return other

    def table(self, null: xr.Dataset | None, source: Source | None = None) -> Table:
        return Table(source or self.source, self.plan.terms, self._fixed, null)

    def densities(self, block: Block, integrands: Iterable[Integrand] | None = None) -> list[Density]:
        """Each piece's integrand, or these, bound to a block's data."""
        integrands = integrands or (piece.integrand for piece in self.pieces)
        densities = [kernel_for(integrand).bind(block, block.genes) for integrand in integrands]
        if not block.is_null and (lost := np.any([np.isnan(d.item).any(0) for d in densities], 0)).any():
            self.require_numbers(np.arange(self.observed.genes)[block.rows][lost])
        return densities

    def require_numbers(self, rows: np.ndarray) -> None:
        """Refuse a model in which a log density is NaN for one of these genes, whatever their latents."""
        rows = rows[spaced(len(rows), _PROBED)]
        if len(rows) and (found := not_a_number(self.space, self.observed.block(rows))):
            name, r, gene = found
            raise ModelError(
                f"The log density of {name!r} is NaN for gene {self.source.genes[rows[gene]]!r} when "
                f"{self.source.roles.indicator} = {r}. Look for a logarithm, root or power of a negative number. If "
                "cells are missing, use bf.gene_mean(model), or mask them with pm.math.where(model['present'], ...)."
            )

    def require_scores(self, table: Table, odds: np.ndarray) -> None:
        """Refuse log-odds (resample, gene) that are NaN, or infinite for want of a number."""
        if not table.is_null:
            self.require_numbers(np.flatnonzero(~np.isfinite(odds[0])))
        if not (lost := np.isnan(odds)).any():
            return
        resample = int(lost.any(1).argmax())
        rows = np.flatnonzero(lost[resample])[:_PROBED]
        name = without_support(self.space, table.block(rows, slice(resample, resample + 1)))
        if table.is_null:
            raise ModelError(
                f"{lost.mean():.2%} of the null genes have no probability under {name!r}: these null data leave its "
                'support, as they do for censored or ordinal values. Use null="permutation", which keeps the '
                'observed values, or null="model", which draws unchanged genes from the model.'
            )
        raise ModelError(
            f"{lost.sum()} genes, such as {self.source.genes[rows[0]]!r}, have no probability under {name!r}, "
            "changed or not. Check its support against the scale of the data."
        )
