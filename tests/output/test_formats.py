"""Files of each released format must open whole. The `make.sh` beside them says how they were made."""

import json
from pathlib import Path

import h5py
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bayesfdr as bf

HERE = Path(__file__).parent
OF_THE_FORMAT = {"bayesfdr_format", "bayesfdr_kind", "_NCProperties", "coordinates"}


@pytest.fixture(params=["format1", "format2", "format3"])
def folder(request):
    return HERE / request.param


def written(path):
    return pd.read_csv(path, sep="\t")


@pytest.mark.parametrize("name", sorted(path.relative_to(HERE).as_posix() for path in HERE.glob("*/*.nc")))
def test_every_stored_array_and_attribute_is_loaded(name):
    loaded, arrays = bf.load(HERE / name), []

    def compare(path, item):
        if isinstance(item, h5py.Group):
            assert set(item.attrs) - OF_THE_FORMAT <= set((loaded[path] if path else loaded).attrs)
        elif b"not a netCDF variable" not in item.attrs.get("NAME", b""):
            stored = item.asstr()[()] if item.dtype == object else item[()]
            if path.endswith("rules") and name.startswith("format2"):  # its weights have become a coordinate
                assert (json.loads(stored) | {"floored": False}).items() >= json.loads(
                    loaded[path].item()
                ).items()
            else:
                np.testing.assert_array_equal(loaded[path].values, stored)
            arrays.append(path)

    with h5py.File(HERE / name) as file:
        file.visititems(compare)
        compare("", file)
    assert len(arrays) >= 9


@pytest.mark.parametrize("name", sorted(path.relative_to(HERE).as_posix() for path in HERE.glob("*/*.tsv")))
def test_the_table_has_the_values_written_then(name):
    saved = HERE / name.replace("results", "result").replace(".tsv", ".nc")
    expected, found = written(HERE / name), bf.table(bf.load(saved))
    if name == "format1/results.tsv":
        del expected["log2fc_raw"]  # not stored, and now under the whole design
    found = found[expected.columns].replace("", np.nan)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-12)


def test_the_stored_scores_can_be_cut_again(folder):
    result = bf.load(folder)
    stored = result["significance"]
    again = bf.significance(result["scores"].to_dataset(), fdr=0.2, pi0=1)
    assert again["called"].values[stored["called"].values].all()
    assert stored["called"].sum() <= again["called"].sum() < stored.sizes["gene"]


def test_every_plot_draws_the_stored_values(folder):
    plt.close("all")
    result, table = bf.load(folder), written(folder / "results.tsv")
    up = table[table["called"] & (table["log2fc"] > 0)]
    drawn = bf.plots.volcano(result).axes[0].lines[-1].get_xdata()
    np.testing.assert_allclose(np.sort(drawn), np.sort(up["log2fc_raw"]))

    uses = {
        "result": ["fdr_curve", "scores", "p_values", "ma", "pca", "shrinkage"],
        "sensitivity": ["sensitivity", "priors"],
        "comparison": ["comparison"],
        "calibration": ["calibration"],
    }
    figures = [bf.plots.gene(result, "g0")]
    for name, plots in uses.items():
        figures += [getattr(bf.plots, plot)(bf.load(folder / f"{name}.nc")) for plot in plots]
    for figure in figures:
        figure.draw_without_rendering()
        assert figure.axes[0].has_data()
    plt.close("all")


def test_its_scores_give_its_q_values_again(folder):
    result = bf.load(folder)
    again = bf.significance(result["scores"].to_dataset(), fdr=0.1)
    assert result["significance"]["p_value"].min() < 1 / (1 + result["scores"]["null"].count())
    np.testing.assert_allclose(again["q_value"], result["significance"]["q_value"], rtol=1e-9)


def test_a_joint_test_keeps_its_columns_and_its_words():
    result = bf.load(HERE / "format2" / "joint.nc")
    assert {"annotation_gene_symbol", "sheet_time"} <= set(result["experiment"].coords)
    assert "for time b, time c and time d" in " ".join(str(result).split())


def test_an_earlier_study_and_gene_sets_keep_their_groups():
    result = bf.load(HERE / "format3")
    assert {"alone", "gene_sets", "own_effects"} <= set(result.children)
    assert bf.enrichment(result).iloc[0]["set"] == "rising"
