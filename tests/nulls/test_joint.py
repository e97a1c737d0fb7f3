"""What the rules for correlated genes earn, on z-scores that share one factor."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import bayesfdr as bf
from bayesfdr.estimators.null_record import Null, Rules
from bayesfdr.studies.simulate import arrays

GENES = 1000


@pytest.fixture(scope="module")
def rules():
    data = arrays(genes=GENES, sizes=(15, 15), changed=0)
    data["expression"].values[:] = 8 + z_scores(np.random.default_rng(0), 30).T
    return Null.of(bf.nulls.auto(data, 2)).rules


def z_scores(rng, count):
    loadings = np.resize([0.7, -0.7], GENES)
    return 0.51**0.5 * rng.normal(size=(count, GENES)) + np.outer(rng.normal(size=count), loadings)


def outcomes(rules):
    """Each experiment's false share, and its bound."""
    rng, found, changed = np.random.default_rng(1), [], np.arange(GENES) < 50
    null = xr.DataArray(np.abs(rng.normal(size=(10, GENES))), Null(rules).coords(), ("resample", "null_gene"))
    for z in z_scores(rng, 300) + 3.5 * changed:
        result = bf.significance(xr.Dataset({"observed": ("gene", np.abs(z)), "null": null}), 0.1)
        called = result["called"].values
        found.append(((called & ~changed).sum() / max(called.sum(), 1), result.attrs["fdp_bound"]))
    return np.transpose(found)


def test_pi0_and_the_bound_allow_for_correlation(rules):
    false, bound = outcomes(rules)
    plain, alone = outcomes(replace(rules, upper_half=0.5, shares=[0.0] * len(rules.levels)))
    assert false.mean() < 0.1 < plain.mean()
    assert np.mean(plain <= alone) < 0.87 <= np.mean(false <= bound)


def test_independent_genes_get_storeys_rule():
    found: Rules = Null.of(bf.nulls.auto(arrays(sizes=(15, 15)), 2)).rules
    assert found.upper_half == pytest.approx(0.5, abs=0.005)
