"""PyMC's No-U-Turn sampler on a log density, as an independent check of the Metropolis draws."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.op import Op

from bayesfdr.engine.inference.metropolis import CHAINS
from bayesfdr.engine.inference.pilot import LogDensity
from bayesfdr.progress import Meter

_TUNING, _STEP = 200, 1e-3  # the draws that tune a chain, and the step of the differences in posterior sds


class _Differenced(Op):
    """A log density, and its gradient by central differences."""

    itypes, otypes = (pt.dvector,), (pt.dscalar, pt.dvector)

    def __init__(self, density: LogDensity) -> None:
        self.density = density

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        (z,) = inputs
        values = self.density(z + _STEP * np.vstack([0 * z, np.eye(len(z)), -np.eye(len(z))]))
        outputs[0][0], outputs[1][0] = (
            np.asarray(values[0]),
            np.subtract(*values[1:].reshape(2, -1)) / (2 * _STEP),
        )

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * outputs[1]]


def nuts(
    density: LogDensity, known: np.ndarray, length: int, rng: np.random.Generator, meter: Meter
) -> tuple[np.ndarray, np.ndarray]:
    """Draws (chain, draw, coordinate and log density), and which diverged. ``known`` draws whiten the coordinates."""
    centre, root = known.mean(0), np.linalg.cholesky(np.atleast_2d(np.cov(known.T)))
    whitened = _Differenced(lambda z: density(centre + z @ root.T).reshape(len(z), -1).sum(1))
    draws, diverging = np.empty((CHAINS, length, len(centre) + 1)), np.empty((CHAINS, length), bool)
    meter.expect(CHAINS * (_TUNING + length))
    with pm.Model(model=None):
        pm.Potential("density", whitened(pm.Flat("z", shape=len(centre)))[0])
        step = pm.NUTS(target_accept=0.9, rng=rng, compile_kwargs={"mode": "FAST_COMPILE"})
    for chain, start in enumerate(rng.choice(known, CHAINS)):
        point = {"z": np.linalg.solve(root, start - centre)}
        step.reset_tuning()
        for i in range(-_TUNING, length):
            step.tune = i < 0
            point, (stats,) = step.step(point)
            draws[chain, max(i, 0)] = *(centre + root @ point["z"]), stats["model_logp"]
            diverging[chain, max(i, 0)] = stats["diverging"]
            meter.advance()
    return draws, diverging
