import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf

SHEET = pd.DataFrame({"sample": list("stuvwxyz"), "condition": list("aabbbccc"), "day": list("pqpqqpqp")})


def counts(values, **options):
    matrix = pd.DataFrame(values, columns=SHEET["sample"])
    return bf.experiment(matrix, SHEET, values="counts", normalize="none", min_count=0, **options)


@pytest.mark.parametrize("block", [None, "day"])
@pytest.mark.parametrize("missing", [False, True])
def test_null_means_are_the_least_squares_fit_in_which_the_compared_groups_are_one(block, missing):
    values = np.random.default_rng(0).poisson([30, 30, 800, 800, 800, 2, 2, 2], (12, 8)).astype(float)
    values[0, 3] = np.nan if missing else values[0, 3]
    data = counts(values, contrast="b - a", block=block).drop_vars("noise_level", errors="ignore")
    means, level = (
        part.eval(mode="FAST_COMPILE")[0] for part in bf.null_means(bf.two_condition(data, values="counts"))
    )

    logs, seen = bf.normalized(data).to_numpy()[0], ~np.isnan(values[0])
    x = np.column_stack([np.ones(8), SHEET["condition"] == "c", (SHEET["day"] == "q") & bool(block)])
    np.testing.assert_allclose(means, x @ np.linalg.lstsq(x[seen], logs[seen])[0], atol=1e-4)
    assert level == pytest.approx(np.nanmean(logs[:5]), abs=1 if block else 1e-4)


def test_log2_values_respect_totals():
    rng = np.random.default_rng(0)
    total = rng.integers(5, 200, (12, 8))
    methylated = rng.binomial(total, 0.3)
    data = counts(
        methylated, contrast="b - a", matrices={"total": pd.DataFrame(total, columns=SHEET["sample"])}
    )
    found = bf.log2_values(bf.two_condition(data, values="counts")).eval(mode="FAST_COMPILE")
    np.testing.assert_allclose(found, np.log2((methylated + 0.5) / (total - methylated + 0.5)))
