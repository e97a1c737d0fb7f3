"""A model whose change is no shift in the mean."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesfdr as bf
from bayesfdr.output.findings import Findings
from bayesfdr.output.tables.columns import described
from bayesfdr.output.text.methods import methods

NAME = "the log2 ratio of the sds"


def variability(data):
    with bf.two_condition(data, effect=NAME) as model:
        effect = pm.Deterministic("effect", model["r"] * pm.Normal("ratio", 0, 2, dims="gene"), dims="gene")
        sd = 2 ** (effect[:, None] * model["treated"])
        pm.Normal("y", 8, sd, observed=model["expression"], dims=("gene", "sample"))
    return model


def test_a_named_effect_is_never_called_a_fold_change(tmp_path):
    noise = np.random.default_rng(0).normal(0, 1, (100, 24))
    noise[:12, 12:] *= np.repeat([8, 1 / 8], [8, 4])[:, None]
    names = [f"s{j}" for j in range(24)]
    matrix = pd.DataFrame(8 + noise, [f"g{i}" for i in range(100)], names)
    sheet = pd.DataFrame({"sample": names, "condition": ["A"] * 12 + ["B"] * 12})
    data = bf.experiment(matrix, sheet, control="A", treatment="B", values="log2", normalize="none")
    bf.save(bf.analyze(data, variability, null="permutation", resamples=20), tmp_path / "result.nc")
    result = bf.load(tmp_path)

    effects = bf.table(result).query("called")["log2fc"]
    text = " ".join(f"{result} {methods(Findings(result))}".split())
    assert f"{NAME}, is above 0 in {(effects > 0).sum()} and below it in {(effects < 0).sum()}." in text
    assert effects.max() > 2
    (ax,) = bf.plots.volcano(result).axes
    np.testing.assert_array_equal(np.sort(ax.lines[-1].get_xdata()), np.sort(effects[effects > 0]))
    labels = [ax.get_xlabel(), bf.plots.gene(result, 0).axes[1].get_xlabel()]
    plt.close("all")
    assert labels == ["log₂ ratio of the sds"] * 2
    legend = " ".join(map(str, described("log2fc", Findings(result))))
    assert NAME in legend
    assert not [
        word
        for word in ("higher", "fold", "FC")
        if word in text + legend + str(ax.get_legend_handles_labels()[1])
    ]
    assert f"Effect: {NAME}; not checked" in str(bf.check(variability, data))


def test_the_name_is_a_phrase(paired):
    with pytest.raises(bf.ModelError, match="takes a phrase"):
        bf.two_condition(paired["experiment"].to_dataset(), effect=np.zeros(3))


def test_one_effect_for_a_joint_test_has_one_column(joint):
    rhythm = joint.copy()
    rhythm["effects"] = np.abs(joint["effects"].to_dataset().isel(coefficient=0, drop=True))
    rhythm.attrs = joint.attrs | {"effect": "the amplitude"}
    table = bf.table(rhythm)
    assert list(table.columns[1:5]) == ["log2fc", "log2fc_low", "log2fc_high", "log2fc_raw[condition=drug]"]
    np.testing.assert_array_equal(Findings(rhythm).change, rhythm["effects"]["log2fc"])
