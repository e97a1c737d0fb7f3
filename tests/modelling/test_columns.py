import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesfdr as bf

DOSE = np.repeat([0, 0.1, 1, 10], 3)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    effect = np.outer(np.arange(300) < 40, 2 * DOSE / (DOSE + 0.05))
    sheet = pd.DataFrame({"sample": list("abcdefghijkl"), "dose": DOSE, "age": rng.permutation(12) + 20})
    sheet["site"] = np.tile(["s10", "s2"], 6)
    matrix = pd.DataFrame(8 + effect + rng.normal(0, 0.3, (300, 12)), columns=sheet["sample"]).rename(
        index="g{}".format
    )
    return bf.experiment(matrix, sheet, values="log2", design="~ dose", normalize="none")


def test_columns_are_as_typed_and_factors_are_codes(data):
    with bf.two_condition(data) as model:
        found = {name: bf.column(data, name).eval(mode="FAST_COMPILE") for name in ("dose", "age", "site")}
        codes = bf.column(data, "dose", factor=True).eval(mode="FAST_COMPILE")
        with pytest.raises(bf.ModelError, match="no column 'Dose'.*'dose'"):
            bf.column(data, "Dose")
    assert (found["dose"] == DOSE).all()
    assert (found["age"] == data["sheet_age"].astype(int)).all()
    assert [model.coords["site"][k] for k in found["site"]] == ["s10", "s2"] * 6
    assert model.coords["site"] == ("s2", "s10")
    assert (codes == np.arange(12) // 3).all()


@pytest.mark.parametrize("null", ["auto", "permutation"])
def test_a_curve_in_the_typed_dose_finds_its_genes_under_any_null(data, null):
    def saturating(data):
        with bf.two_condition(data) as model:
            dose = bf.column(data, "dose")
            top = model["r"] * pm.Normal("top", 0, 2, dims="gene")
            mu = pm.Flat("mean", dims="gene")[:, None] + top[:, None] * dose / (dose + 0.05)
            pm.Normal("y", mu, 0.3, observed=model["expression"], dims=("gene", "sample"))
        return model

    called = bf.analyze(data, saturating, null=null)["significance"]["called"].values
    assert called[:40].all()
    assert called[40:].sum() <= 6
