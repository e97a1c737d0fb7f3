"""Evaluate functions of a gene's latents at the points of a cloud."""

import numpy as np

from bayesfdr.engine.compile.evaluate import Evaluator
from bayesfdr.engine.compile.kernel import Draws
from bayesfdr.engine.graph import expr as x
from bayesfdr.engine.graph.expr import Expr


def evaluate_at(
    expressions: list[Expr],
    data: Evaluator,
    genes: np.ndarray,
    draws: Draws,
    which: np.ndarray,
    latents: dict[Expr, np.ndarray],
) -> list[np.ndarray]:
    """Values for some genes of a block. ``which`` indexes the draws; it and the latents broadcast to (..., gene)."""
    known = {leaf: value[..., None] for leaf, value in latents.items()}

    def mixed(e: Expr) -> bool:
        """Whether neither the draws alone nor the data alone can give its value."""
        return bool(e.level & x.LATENT or (e.level & x.DRAW and e.level != x.DRAW))

    for e in x.walk(*expressions, into=mixed):
        if e.level == x.DRAW:
            known[e] = draws.evaluate(e)[which][..., None]
        elif not e.level & (x.DRAW | x.LATENT):
            value = data(e)
            known[e] = value[0, genes if value.shape[1] > 1 else slice(1)] if np.ndim(value) else value
    evaluate = Evaluator(data, known)
    return [np.atleast_1d(evaluate(e))[..., 0] for e in expressions]


def normalised(log_weight: np.ndarray, axis: int) -> np.ndarray:
    """Probabilities along an axis; zeros where there is no mass."""
    weight = np.exp(log_weight - np.maximum(log_weight.max(axis, keepdims=True), -1e300))
    return weight / np.maximum(weight.sum(axis, keepdims=True), 1e-300)
