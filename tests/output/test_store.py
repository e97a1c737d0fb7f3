import json

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesfdr as bf


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "result.nc"
    bf.save(result, path)
    return path


def test_a_result_comes_back_whole_and_can_replace_its_own_file(result, saved):
    bf.save(bf.load(saved), saved)
    loaded = bf.load(saved.parent)
    xr.testing.assert_identical(loaded, result)
    pd.testing.assert_frame_equal(bf.table(loaded), bf.table(result))


def test_arviz_reads_the_file_and_its_copy_still_loads(result, saved, tmp_path):
    with az.from_netcdf(saved) as opened:
        np.testing.assert_array_equal(opened.posterior["p_r"], result["posterior"]["p_r"])
        assert opened.attrs["bayesfdr_format"] == 3
        opened.to_netcdf(tmp_path / "copy.nc")
    xr.testing.assert_identical(bf.load(tmp_path / "copy.nc"), result)


def test_awkward_attributes_are_kept_as_json_without_changing_the_original(tmp_path):
    attrs = {"none": None, "flag": True, "settings": {"a": [1, None]}, "ragged": [[1], [2, 3]]}
    study = xr.Dataset({"x": ("a", [1, 2])}, attrs=dict(attrs))
    bf.save(study, tmp_path / "new" / "study.nc")
    loaded = bf.load(tmp_path / "new" / "study.nc")
    assert isinstance(loaded, xr.Dataset)
    assert {key: json.loads(text) for key, text in loaded.attrs.items()} == attrs == study.attrs


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"gene\tq_value\n",
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b"SYM17", b"SYM71"),
        lambda content: content.replace(b"SYM17", b"SYM71")[:-19] + bytes(19),  # the checksum is lost too
    ],
)
def test_a_damaged_file_is_refused(saved, tmp_path, damage):
    (tmp_path / "bad.nc").write_bytes(damage(saved.read_bytes()))
    with pytest.raises(bf.InputError, match="bad.nc is damaged"):
        bf.load(tmp_path / "bad.nc")


@pytest.mark.parametrize(("attrs", "message"), [({}, "not written by"), ({"bayesfdr_format": 4}, "format 4")])
def test_other_formats_are_refused(tmp_path, attrs, message):
    xr.Dataset(attrs=attrs).to_netcdf(tmp_path / "other.nc")
    with pytest.raises(bf.InputError, match=message):
        bf.load(tmp_path / "other.nc")


def test_a_value_that_cannot_be_stored_leaves_the_earlier_file(result, saved):
    with pytest.raises(bf.InputError, match="netCDF cannot"):
        bf.save(xr.Dataset({"x": ("a", [object()])}), saved)
    xr.testing.assert_identical(bf.load(saved), result)


@pytest.mark.filterwarnings("error")
def test_columns_with_spaces_in_their_names_come_back(paired, tmp_path):
    data = paired["experiment"].to_dataset().rename(annotation_gene_name="annotation_Gene name")
    bf.save(data, tmp_path / "data.nc")
    assert {"annotation_Gene name", "sheet_<i>sex $$x$$"} <= set(bf.load(tmp_path / "data.nc").coords)


def test_counts_and_texts_are_compressed_without_loss(tmp_path):
    counts = np.random.default_rng(0).poisson(50, (5000, 20)).astype(float)
    counts[0, 0], counts[7, 3] = np.nan, 0.1
    texts = {"gene": [f"β処 {i} " for i in range(5000)], "blank": [""] * 5000}
    data = xr.Dataset(
        {"counts": (("gene", "sample"), counts)}, {k: ("gene", np.array(v, object)) for k, v in texts.items()}
    )
    bf.save(data, path := tmp_path / "data.nc")
    assert path.stat().st_size < counts.nbytes / 4
    xr.testing.assert_identical(bf.load(path), data)
    xr.testing.assert_equal(az.from_netcdf(path).to_dataset(), data)
