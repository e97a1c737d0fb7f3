import numpy as np
import pytest
from scipy.stats import ttest_ind

from bayesfdr import InputError
from bayesfdr.classical import student_t, welch


@pytest.mark.parametrize("name", ["plain", "pairs", "age", "holed", "holed_pairs"])
def test_student_agrees_with_r(case, answers, name):
    np.testing.assert_allclose(student_t(*case(name))["statistic"], answers[f"{name}_student"], 1e-6, 1e-9)


@pytest.mark.parametrize("name", ["plain", "holed"])
def test_welch_agrees_with_scipy(case, name):
    data, null = (part.isel(gene=slice(80)) for part in case(name))
    y, treated = data["expression"].values, data["treated"].values == 1
    expected = ttest_ind(y[:, treated], y[:, ~treated], axis=1, equal_var=False, nan_policy="omit").statistic
    np.testing.assert_allclose(welch(data, null)["statistic"], expected)


@pytest.mark.parametrize("statistic", [student_t, welch])
def test_genes_without_noise(case, statistic):
    data, null = case("plain")
    data["expression"][0] = 0.1 + 0.2
    data["expression"][1] = 7.1 - 0.3 * data["treated"]
    assert statistic(data, null)["statistic"].values[:2].tolist() == [0, -np.inf]


@pytest.mark.parametrize(("name", "term"), [("pairs", "block"), ("age", "covariates")])
def test_welch_refuses_nuisance_terms(case, name, term):
    with pytest.raises(InputError, match=term):
        welch(*case(name))
