import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bayesfdr as bf


def test_holds_only_what_a_model_may_read(build, matrix):
    data = build(matrix)
    assert set(data.data_vars) == {
        "expression",
        "treated",
        "noise_level",
        "input_values",
        "normalization",
        "offset_error",
    }
    np.testing.assert_array_equal(data.expression, matrix)
    assert data.treated.values.tolist() == [0, 0, 0, 1, 1, 1]
    assert (data.attrs["control"], data.attrs["treatment"], data.attrs["values"]) == ("A", "B", "log2")


@pytest.mark.parametrize("values", ["log2", "linear", "counts"])
def test_leaves_the_callers_frame_alone(build, matrix, counts, values):
    frame = matrix if values == "log2" else counts + 0.25
    before = frame.copy()
    build(frame, values=values, normalize="auto")
    pd.testing.assert_frame_equal(frame, before)


@given(st.permutations(range(8)), st.permutations(range(8)), st.sampled_from(["counts", "linear"]))
def test_order_of_sheet_and_columns_is_irrelevant(rows, columns, values):
    rng = np.random.default_rng(1)
    names = [f"s{i}" for i in range(5, 13)]
    matrix = pd.DataFrame(rng.poisson(rng.lognormal(5, 1, (80, 1)), (80, 8)), columns=names)
    sheet = pd.DataFrame(
        {"sample": names, "condition": list("ABABABAB"), "day": list("xxyyzzxx"), "sex": list("mmmmffff")}
    )
    options = {"control": "A", "treatment": "B", "values": values, "block": "day", "covariates": "sex"}
    shuffled = bf.experiment(matrix.iloc[:, columns], sheet.iloc[rows], **options)
    xr.testing.assert_identical(shuffled, bf.experiment(matrix, sheet, **options))
    assert shuffled["sample"].values.tolist() == names


@pytest.mark.parametrize("values", ["counts", "linear"])
def test_swapping_the_groups_changes_only_treated(build, counts, values):
    one = build(counts, values=values, normalize="auto")
    other = build(counts, values=values, normalize="auto", control="B", treatment="A")
    xr.testing.assert_allclose(one.drop_vars("treated"), other.drop_vars("treated"))
    np.testing.assert_array_equal(one.treated, 1 - other.treated)


def test_normalising_removes_a_samples_loading(build, matrix, notes):
    data = build(matrix + [3, 0, 0, 0, -3, 0], normalize="auto")
    np.testing.assert_allclose(data.expression, matrix, atol=0.2)
    assert data.attrs["normalize"] in notes(data)


def test_a_handful_of_genes_is_not_normalised(build, matrix, notes):
    data = build(matrix[:3], normalize="auto")
    np.testing.assert_array_equal(data.expression, matrix[:3])
    assert data.attrs["normalize"] == "none"
    assert "priors are weak" in notes(data)


def test_gene_covariates_follow_the_tested_genes(build, matrix):
    matrix.iloc[1] = np.nan
    matrix["length"] = [0, np.nan, *range(2, 60)]
    assert build(matrix, gene_covariates="length")["length"].values.tolist() == [0, *range(2, 60)]
    matrix.loc["g5", "length"] = np.nan
    with pytest.raises(bf.InputError, match="no value for 'g5'"):
        build(matrix, gene_covariates="length")
    with pytest.raises(bf.InputError, match="cannot be called 'block'"):
        build(matrix.assign(block=1), gene_covariates="block")


def test_survives_netcdf_with_awkward_text(build, matrix, tmp_path):
    matrix.iloc[0, 0] = np.nan
    matrix["m/z <b>"] = ["=1+1\0", *["Müller"] * 59]
    data = build(matrix)
    data.to_netcdf(tmp_path / "data.nc", engine="h5netcdf")
    loaded = xr.load_dataset(tmp_path / "data.nc", engine="h5netcdf")
    xr.testing.assert_identical(loaded, data)
    assert loaded["annotation_m_z_<b>"].values[:2].tolist() == ["=1+1", "Müller"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": "tpm"}, "not 'tpm'"),
        ({"min_count": -1}, "--min-count"),
        ({"size_factors": "depth"}, "goes with --values counts"),
        ({"layer": "counts"}, "only to an AnnData"),
        ({"samples": None}, "sample sheet must be a DataFrame"),
    ],
)
def test_refuses_bad_options(build, matrix, options, message):
    with pytest.raises(bf.InputError, match=message):
        build(matrix, **options)


def test_reading_imports_nothing_slow():
    slow = "{'pymc', 'numba', 'scipy.stats', 'matplotlib', 'anndata'}"
    code = f"import sys, bayesfdr as bf; bf.read; bf.datasets; print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("word", "one", "many"),
    [
        ("taxa", "taxon", "taxa"),
        ("protein", "protein", "proteins"),
        ("gene families", "gene family", "gene families"),
    ]
    + [("CpGs", "CpG", "CpGs"), ("viruses", "virus", "viruses"), ("species", "species", "species")],
)
def test_the_rows_can_be_named(build, matrix, notes, word, one, many):
    data = build(matrix.rename(index={"g1": "g0"}), features=word)
    assert (data.attrs["feature"], data.attrs["features"]) == (one, many)
    assert f"1 {one} id(s) repeat" in notes(data)


def test_a_sparse_table_passes_once_its_samples_are_declared_independent():
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"sample": [f"stool{j}" for j in range(60)], "condition": ["A", "B"] * 30})
    taxa = pd.DataFrame(
        rng.negative_binomial(1, 0.01, (80, 60)) * (rng.random((80, 60)) < 0.4), columns=sheet["sample"]
    )
    options = {"control": "A", "treatment": "B", "values": "counts", "min_count": 1}
    with pytest.raises(bf.InputError, match="look like single cells.*--independent"):
        bf.experiment(taxa, sheet, **options)
    assert bf.experiment(taxa, sheet, independent=True, **options).sizes["sample"] == 60
