"""On data simulated from a shipped model, its shared parameters come back and its probabilities are calibrated."""

import numpy as np
import pymc as pm
import pytest
from scipy.special import logit

import bayesfdr as bf
from bayesfdr import catalog
from tests.engine import zoo

pytestmark = pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")
GENES = 1500
# A model that centres a prior on a gene's own data is simulated with that part switched off.
TRUTH = {"trend": [0, 0, 0], "dispersion_rise": 0.5, "slab_sd": 1.2}


@pytest.mark.parametrize("name", catalog.names())
def test_parameters_are_recovered_and_z_is_calibrated(name, monkeypatch):
    # Huge effects would move the levels by which genes are weighted, and cut counts off at zero.
    monkeypatch.setattr("bayesfdr.modelling.slabs.ERRORS", (2.4, 2.4, 2.4))
    monkeypatch.setattr("bayesfdr.modelling.slabs.MULTIPLES", (1.0, 2.0, 3.0))
    rng, function = np.random.default_rng(0), catalog.load(name)
    counts = name in ("negative_binomial", "weighted_counts")
    levels = rng.uniform(7, 11, GENES)
    values = levels[:, None] + rng.normal(0, 0.4, (GENES, 10))
    data = zoo.experiment(np.rint(2**values) if counts else values, 5, "counts" if counts else "log2")
    settings = {"b_sigma": 0.4} if name == "cao" else {}
    model = function(data, **settings)
    truth = {key: TRUTH.get(key, value) for key, value in zoo.shared_of(model).items()}
    fixed = {
        key: np.asarray(value, float)
        for key, value in (truth | {"mean": levels}).items()
        if key in model.named_vars
    }
    generator = pm.do(model, fixed)
    y, r = pm.draw([generator["y"], generator["r"]], random_seed=0, mode="FAST_COMPILE")
    y = {"gamma_gamma": np.log2, "weighted_counts": lambda y: np.rint(2**y)}.get(name, np.asarray)(y)

    # Constants that the model takes from the data keep the values with which it was simulated.
    model["expression"].set_value(2**y if name == "gamma_gamma" else y.astype(float))
    idata = bf.fit(model)
    for key, value in truth.items():
        draws = idata["posterior"][key]
        assert np.all(abs(draws.mean(("chain", "draw")) - value) < 3.5 * draws.std(("chain", "draw"))), key
    z = bf.score(model, idata)["prob_de"].values
    spread = logit(idata["posterior"]["p_r"].values).std()  # an error here moves every z together
    for low, high in ((0, 0.15), (0.15, 0.4), (0.4, 0.8), (0.8, 1)):
        chosen = (low < z) & (z <= high)
        variance = (z * (1 - z))[chosen].sum()
        assert (
            abs(r[chosen].sum() - z[chosen].sum()) <= 3.5 * np.sqrt(variance + (spread * variance) ** 2) + 1
        )
