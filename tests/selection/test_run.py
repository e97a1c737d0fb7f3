import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import sem

from bayesfdr import BayesFDRWarning, ConvergenceError, InputError
from bayesfdr.selection import posterior, region_fdr, select


def test_a_labelled_regression(regression, tmp_path):
    x, y = regression(200, 5, [2, 0, -1])
    frame = pd.DataFrame(x * 100, columns=list("abcde")).assign(b=0.1)
    with pytest.warns(BayesFDRWarning, match="'b'"):
        result = select(frame, y + 7)
    table = result["selection"].to_dataset().to_dataframe()
    assert table.index[table["selected"]].tolist() == ["a", "c"]
    assert table.loc["b"].drop("selected").isna().all()
    assert region_fdr(result, 0.01).isnull().values.tolist() == [False, True, False, False, False]

    design = np.column_stack([x[:, [0, 2]] * 100, np.ones(200)])
    estimate, rss, *_ = np.linalg.lstsq(design, y)
    error = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * rss / 197)[:2]
    found = table.loc[["a", "c"]]
    np.testing.assert_allclose(found["coefficient"], estimate[:2], rtol=0.02)
    np.testing.assert_allclose(found["coefficient_high"] - found["coefficient_low"], 3.92 * error, rtol=0.1)

    assert az.summary(result, var_names=["sigma2", "p"], round_to="none")["r_hat"].max() <= 1.01
    result.to_netcdf(tmp_path / "selection.nc")
    xr.testing.assert_equal(xr.load_datatree(tmp_path / "selection.nc"), result)


def test_the_seed_decides_and_the_threads_do_not(regression):
    x, y = regression(30, 8, [1])
    xr.testing.assert_identical(select(x, y, threads=1), select(x, y, threads=3))
    assert not select(x, y, seed=1)["posterior"].equals(select(x, y)["posterior"])


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_nearly_perfect_fit(regression, noise):
    x, y = regression(1000, 6, [])
    selection = select(x, x[:, 0] + 0.05 * x[:, 1] + noise * y)["selection"]
    assert np.flatnonzero(selection["selected"]).tolist() == [0, 1]
    np.testing.assert_allclose(selection["coefficient"][:2], [1, 0.05], atol=0.002)


def test_a_single_predictor(regression):
    assert select(*regression(30, 1, [2]))["selection"]["selected"].item()


def test_the_fdr_holds_among_many_strong_effects(regression):
    """Here the posterior-mean rule would pad its list, as the second assertion shows."""
    results = [select(*regression(60, 20, [1] * 10, seed=seed), fdr=0.1, draws=400) for seed in range(40)]
    default = np.array([result["selection"]["selected"] for result in results])
    padded = np.array([result["selection"]["bfdr"] <= 0.1 for result in results])
    proportion, padded_proportion = (chosen[:, 10:].sum(1) / chosen.sum(1) for chosen in (default, padded))
    assert proportion.mean() + 2 * sem(proportion) < 0.1 < padded_proportion.mean()
    assert default[:, :10].mean() > 0.95


def test_chains_that_do_not_converge_give_no_list(regression, monkeypatch):
    monkeypatch.setattr(posterior, "MAX_THIN", 2)
    monkeypatch.setattr(posterior, "MIN_ESS", 1e6)
    with pytest.raises(ConvergenceError, match="effective sample size"):
        select(*regression(30, 3, [1]))


@pytest.mark.parametrize("options", [{"fdr": 5}, {"rule": "bh"}, {"draws": 10}, {"threads": 0}, {"seed": -1}])
def test_bad_options(regression, options):
    with pytest.raises(InputError, match=f"(?i){next(iter(options))}"):
        select(*regression(30, 3, [1]), **options)
