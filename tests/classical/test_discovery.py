import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from bayesfdr import InputError
from bayesfdr.classical import discovery, odp


def residuals(y, design):
    return y - (design @ np.linalg.lstsq(design, y.T)[0]).T


@pytest.mark.parametrize(("name", "pi0"), [("plain", 1), ("plain", 0.5), ("pairs", 1)])
def test_equals_the_sum_of_whole_densities(case, name, pi0):
    data, null = (part.isel(gene=slice(60)) for part in case(name))
    nuisance = np.eye(5)[data["block"]] if name == "pairs" else np.ones((10, 1))
    e = residuals(data["expression"].values, nuisance)
    noise = residuals(e, np.column_stack([nuisance, data["treated"]]))
    df = 9 - nuisance.shape[1]
    s, u = np.sqrt((noise**2).sum(1) / df), np.sqrt((e**2).sum(1) / (df + 1))
    dull = np.argsort(u / s)[: int(60 * pi0)]
    top = logsumexp(norm.logpdf(e[:, None], e - noise, s[:, None]).sum(-1), axis=1)
    bottom = logsumexp(norm.logpdf(e[:, None], 0, u[dull, None]).sum(-1), axis=1)
    np.testing.assert_allclose(odp(data, null, pi0=pi0)["observed"], top - bottom, atol=1e-8)


def test_interpolation_is_close_to_the_full_sums(case, monkeypatch):
    monkeypatch.setattr(discovery, "EXACT_TERMS", 0)
    quick, full = odp(*case("plain")), odp(*case("plain"), exact=True)
    assert 0 < abs(quick["null"] - full["null"]).max() < 0.01
    assert abs(quick["observed"] - full["observed"]).max() < 0.01


def test_refusals(case):
    with pytest.raises(InputError, match="missing cells"):
        odp(*case("holed"))
    data, null = case("plain")
    with pytest.raises(InputError, match="100,001"):
        odp(data.isel(gene=np.zeros(100_001, dtype=int)), null)
