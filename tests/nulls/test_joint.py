"""What the rules for correlated genes earn, on z-scores whose genes share factors."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import bayesfdr as bf
from bayesfdr.estimators.null_record import Null
from bayesfdr.studies.simulate import arrays

GENES = 1000


def z_scores(rng, count, factors, share):
    shared = rng.normal(size=(count, factors))[:, np.arange(GENES) // 2 % factors] * np.resize([1, -1], GENES)
    return (1 - share) ** 0.5 * rng.normal(size=(count, GENES)) + share**0.5 * shared


def rules_of(*correlation):
    data = arrays(genes=GENES, sizes=(15, 15), changed=0)
    data["expression"].values[:] = 8 + z_scores(np.random.default_rng(0), 30, *correlation).T
    return Null.of(bf.nulls.auto(data, 2)).rules


def outcomes(rules, fdr, *correlation):
    """Each experiment's false share at a nominal ``fdr``, and its bound."""
    rng, found, changed = np.random.default_rng(1), [], np.arange(GENES) < 50
    null = xr.DataArray(np.abs(rng.normal(size=(10, GENES))), Null(rules).coords(), ("resample", "null_gene"))
    for z in z_scores(rng, 200, *correlation) + 3.5 * changed:
        result = bf.significance(xr.Dataset({"observed": ("gene", np.abs(z)), "null": null}), fdr)
        called = result["called"].values
        found.append(((called & ~changed).sum() / max(called.sum(), 1), result.attrs["fdp_bound"]))
    return np.transpose(found)


def test_pi0_allows_for_correlation():
    rules = rules_of(1, 0.5)
    assert outcomes(rules, 0.1, 1, 0.5)[0].mean() < 0.1
    assert outcomes(replace(rules, upper_half=0.5), 0.1, 1, 0.5)[0].mean() > 0.1


def test_the_bound_allows_for_correlation():
    rules = rules_of(10, 0.5)
    false, bound = outcomes(rules, 0.5, 10, 0.5)
    alone = outcomes(replace(rules, shares=[0.0] * len(rules.levels)), 0.5, 10, 0.5)[1]
    assert np.mean(false <= alone) < 0.86 <= np.mean(false <= bound)  # 0.9, less two standard errors


def test_independent_genes_get_storeys_rule():
    assert rules_of(1, 0).upper_half == pytest.approx(0.5, abs=0.005)
