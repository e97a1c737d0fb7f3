import numpy as np
import pytest
import xarray as xr

import bayesfdr as bf
from bayesfdr.data.view import Experiment
from bayesfdr.nulls.agreement import ChanceAgreement

TREATED = np.repeat([0, 1], 3)


def experiment(factor, real=0.0, genes=600):
    """The earlier scores are the genes' loadings on a pattern of noise, which the samples have by this ``factor``."""
    rng = np.random.default_rng(0)
    loading = rng.normal(size=genes)
    values = 8 + rng.normal(size=(genes, 6)) + np.outer(loading, np.array(factor) + real * TREATED)
    variables = {"expression": (("gene", "sample"), values), "treated": ("sample", TREATED)}
    variables["earlier_score"] = (("gene", "earlier_study"), 3 * loading[:, None])
    variables["earlier_known"] = (("gene", "earlier_study"), np.ones((genes, 1), bool))
    return xr.Dataset(variables | {"earlier_signed": ("earlier_study", [True])}, {"sample": list("abcdef")})


def lean(null, data):
    """Among the null genes with a large effect, the weighted share that goes the way of the earlier score."""
    values, weight = null["expression"].values, null["weight"].values if "weight" in null.coords else 1
    effect = values[..., 3:].mean(-1) - values[..., :3].mean(-1)
    large = weight * (np.abs(effect) > 2 * values.std(-1) * 0.85)
    return (large * (effect * data["earlier_score"].values[:, 0] > 0)).sum() / large.sum(), large.mean()


@pytest.mark.parametrize("generator", [bf.nulls.auto, bf.nulls.cleaned_permutation])
@pytest.mark.parametrize("sign", [1, -1])
def test_null_genes_lean_as_the_noise_does_and_their_tail_keeps_its_weight(generator, sign):
    data = experiment(sign * np.array([-1, 0.3, -0.5, 1, -0.3, 0.5]))
    (share, tail), (_, usual) = (
        lean(generator(d, 100), data) for d in (data, data.drop_dims("earlier_study"))
    )
    assert sign * (share - 0.5) > 0.12
    assert 0.8 < tail / usual < 1.3  # whole samples keep some lean of their own, which errs on the safe side


def test_an_agreement_far_beyond_the_residuals_is_taken_for_real():
    chances = [
        ChanceAgreement.of(Experiment.of(experiment([-1, 1, 0, 1, -1, 0], real))).leans[0].chance
        for real in (0, 2, 12)
    ]
    assert chances[0] > 0.8 > chances[1] > 0.3 > 0.05 > chances[2]
