import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import bayesfdr as bf
from bayesfdr.files.limits import LIMITS


def cells(level=-2.0, names=lambda rng, j: f"x{j}", **columns):
    """300 genes in 20 cells from each of six donors."""
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(level, 1, 300), (120, 300))
    obs = {"condition": np.repeat(["A", "B"], 60), "donor": np.repeat(list("uvwxyz"), 20), **columns}
    return anndata.AnnData(counts.astype("float32"), pd.DataFrame(obs, [names(rng, j) for j in range(120)]))


def barcode(rng, _):
    return "".join(rng.choice(list("ACGT"), 16)) + "-1"


@pytest.mark.parametrize(
    ("options", "sign"),
    [
        ({}, "often zero"),
        ({"level": 3, "names": barcode}, "names such as"),
        ({"level": 3, "n_genes": 9}, "'n_genes'"),
    ],
)
def test_cells_are_refused_in_any_format_and_pass_once_merged(build, options, sign):
    data = cells(**options)
    sums = data.X.reshape(6, 20, 300).sum(axis=1).T
    for given in ((data, None), (data.to_df().T, data.obs)):
        with pytest.raises(bf.InputError, match=f"single cells: .*{sign}.* --merge 'donor'"):
            build(*given, values="counts")
        merged = build(*given, values="counts", merge="donor", min_count=0)
        np.testing.assert_array_equal(merged.expression, sums[merged["row"]])


@pytest.mark.parametrize("layout", [scipy.sparse.csr_matrix, scipy.sparse.csc_array])
def test_sparse_cells_are_summed_without_being_laid_out(read, tmp_path, monkeypatch, layout):
    data = cells()
    sums = data.X.reshape(6, 20, 300).sum(axis=1).T
    data.layers["counts"], data.X = layout(data.X), layout(np.log1p(data.X))
    data[::-1].copy().write_h5ad(path := tmp_path / "cells.h5ad")
    monkeypatch.setitem(LIMITS, "cells", 5000)
    merged = read(path, None, values="counts", layer="counts", merge="donor")
    np.testing.assert_array_equal(merged.expression, sums[merged["row"]])
    with pytest.raises(bf.InputError, match="single cells"):
        read(path, None, values="counts", layer="counts")
    with pytest.raises(bf.InputError, match="look logged"):
        read(path, None, values="counts", merge="donor")


def test_many_bulk_samples_pass_although_most_genes_are_silent(build):
    data = cells(level=5)
    data.X[:, 60:] = np.random.default_rng(1).poisson(0.05, (120, 240))
    assert build(data, None, values="counts").sizes["sample"] == 120


def test_samples_named_by_barcode_pass_when_declared(build):
    assert build(cells(5, barcode), None, values="counts", merge="obs_names").sizes["sample"] == 120
