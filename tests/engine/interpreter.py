"""Run a kernel's steps in NumPy, so that a test of many small models compiles none of them."""

from types import SimpleNamespace

import numpy as np
import scipy.special

from bayesfdr.engine.compile.special import special

NAMES = {
    "np": np,
    "math": SimpleNamespace(sqrt=np.sqrt, erf=scipy.special.erf),
    "select": np.where,
    "exp": np.exp,
    "log": np.log,
    "logaddexp": np.logaddexp,
    "gammaln": scipy.special.gammaln,
    "log_ndtr": scipy.special.log_ndtr,
    "log_mills": lambda z: np.where(
        z < 0, np.log(scipy.special.erfcx(-z / 2**0.5) / 2), scipy.special.log_ndtr(z) + z * z / 2
    ),
}


def function(kernel):
    """What stands for ``Kernel.function``. Values are (sample, draw, node, item)."""
    names = dict(NAMES)
    for name, count in kernel.schedule.specials.items():
        special(name, count)  # refuses what could not be compiled
        names[f"special_{name}"] = lambda *args, name=name: getattr(scipy.special, name)(*args[:-1])

    def run(fixed, shared, item, cell, nodes, log_weight, add_up, out):
        inputs = {
            "fixed": fixed,
            "shared": shared.T[:, :, None, None],
            "item": item,
            "cell": cell[:, :, None, None],
            "node": nodes.swapaxes(0, 1),
        }
        known = {}

        def value(step):
            if step.kind in inputs:
                return inputs[step.kind][step.slot]
            return known[step] if step.args else np.float64(eval(step.template, names))

        with np.errstate(all="ignore"):
            for step in kernel.schedule.steps:
                args = {f"a{i}": value(arg) for i, arg in enumerate(step.args)}
                code = "a0.sum(0)" if step.kind == "total" else step.template.format(*args)
                known[step] = eval(code, names, args)
            values = np.fmax(value(kernel.schedule.root), np.full((len(shared), len(nodes), 1), -np.inf))
            out[:] = np.logaddexp.reduce(values + log_weight, 1, keepdims=True) if add_up else values

    return run
