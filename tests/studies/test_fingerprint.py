import os
import subprocess
import sys
from functools import partial

import numpy as np
import pymc as pm
import pytest
import xarray as xr

from bayesfdr.studies.fingerprint import fingerprint

STUDY = """
import functools, pymc as pm, bayesfdr as bf
from bayesfdr.studies.fingerprint import fingerprint
def model(data, *, name="a"):
    return name in {"a", "b", "c", "d"} and model
data = bf.simulate.paper(seed=1)
print(fingerprint(functools.partial(model, data, bf.nulls.permutation(data, 5), pm.Beta.dist(1, 9))))
"""


def test_the_same_study_has_one_fingerprint_in_every_process():
    def digest(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-c", STUDY], env=environment)

    assert digest("1") == digest("2")


def data(cell=0.0, gene="a", control="A"):
    values = np.zeros(5000)
    values[2500] = cell
    return xr.Dataset({"x": ("row", values)}, coords={"gene": [gene]}, attrs={"control": control})


def calling(helper):
    namespace = {}
    exec(f"def helper(): return {helper}\ndef model(): return [helper() for _ in 'ab']", namespace)
    return namespace["model"]


@pytest.mark.parametrize(
    ("make", "one", "other"),
    [
        (lambda x: data(cell=x), 0.0, 1e-300),
        (lambda x: data(gene=x), "a", "b"),
        (lambda x: data(control=x), "A", "B"),
        (lambda x: pm.Beta.dist(1, x), 9, 8),
        (lambda x: getattr(pm, x).dist(1.0, 2.0), "Normal", "Laplace"),
        (lambda x: pm.Truncated.dist(getattr(pm, x).dist(1.0, 2.0), lower=0), "Logistic", "Laplace"),
        (lambda x: lambda: x, 1, 2),
        (lambda x: partial(round, ndigits=x), 1, 2),
        (calling, "1", "2"),
    ],
)
def test_any_change_changes_the_fingerprint(make, one, other):
    assert fingerprint(make(one)) == fingerprint(make(one)) != fingerprint(make(other))
