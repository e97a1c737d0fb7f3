"""Each gene's fitted line or curve along a numeric predictor."""

import re
from typing import NamedTuple

import numpy as np

from bayesfdr.output import samples
from bayesfdr.output.figures.parts import INK, Look
from bayesfdr.output.figures.samples import Series, arrangement
from bayesfdr.output.findings import Findings


class Curves(NamedTuple):
    """A gene's fitted values are ``basis @ coefficients[gene]``. Each series joins one group's, from left to right."""

    basis: np.ndarray  # (sample, term)
    coefficients: np.ndarray  # (gene, term)
    series: Series


def curves(found: Findings) -> Curves | None:
    """The tested terms as the model estimates them, plus least squares for the groups and the predictor's other terms.

    Batches and other covariates are left out, so a curve is that of an average sample.
    """
    if found.own or not (predictor := samples.predictor(found.data)):
        return None
    design, labels, layout = found.design, samples.groups(found.data), arrangement(found.data)
    rest = np.ones((design.samples, 1)) if labels is None else np.eye(len(labels.categories))[labels.codes]
    if design.covariates is not None:
        term = re.compile(rf"(^|[:(]){re.escape(predictor[0])}($|[:),])")
        own = [bool(term.search(name)) for name in found.data["covariate"].values]
        rest = np.column_stack([rest, design.covariates[:, own]])
    tested, effects = design.hypothesis.columns, found.estimates[found.main]
    left = found.values - effects @ tested.T
    gram = (~np.isnan(left) @ np.einsum("ji,jk->jik", rest, rest).reshape(len(rest), -1)).reshape(
        len(left), rest.shape[1], -1
    )
    sums = np.nan_to_num(left) @ rest
    others = np.linalg.solve(gram + 1e-9 * np.eye(rest.shape[1]), sums[..., None])[..., 0]
    series = [(Look(INK), np.arange(design.samples))] if labels is None else layout.series
    scale = np.abs(basis := np.column_stack([tested, rest])).max(
        axis=0
    )  # so that the page can round them alike
    return Curves(
        basis / scale,
        np.column_stack([effects, others]) * scale,
        [(look._replace(label=""), items[np.argsort(layout.x[items])]) for look, items in series],
    )
