"""From single cells to a list for each cell type, and several contrasts in one run."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse
from typer.testing import CliRunner

import bayesfdr as bf
from bayesfdr.adjust import levelling
from bayesfdr.cli import app
from bayesfdr.cli.options import DataOptions
from bayesfdr.cli.parts import parts_of
from bayesfdr.data import measured

PAIRED = {"control": "rest", "treatment": "stim", "values": "counts", "block": "donor"}


@pytest.fixture(scope="module")
def cells():
    """Four donors at rest and stimulated. Ten genes rise in B cells, ten others in T cells, and NK cells are rare."""
    anndata = pytest.importorskip("anndata")
    rng = np.random.default_rng(0)
    levels = [list("pqrs"), ["rest", "stim"], ["B", "T cell", "NK"], range(12)]
    obs = pd.MultiIndex.from_product(levels, names=["donor", "condition", "cell_type", "n"]).to_frame(False)
    obs = obs.query("cell_type != 'NK' or donor == 'p'").drop(columns="n")
    obs.index = [f"cell_{k}" for k in range(len(obs))]
    mean = np.tile(rng.lognormal(1.5, 0.5, 150), (len(obs), 1))
    for k, kind in enumerate(["B", "T cell"]):
        mean[(obs["cell_type"] == kind) & (obs["condition"] == "stim"), 10 * k : 10 * k + 10] *= 5
    counts = sparse.csr_matrix(rng.negative_binomial(2, 2 / (2 + mean)))
    return anndata.AnnData(counts, obs, pd.DataFrame(index=[f"g{i}" for i in range(150)]))


def test_one_command_gives_a_list_for_each_cell_type(cells, tmp_path):
    cells.copy().write_h5ad(tmp_path / "cells.h5ad")
    (tmp_path / "out/Mono").mkdir(parents=True)
    (tmp_path / "out/Mono/results.tsv").write_text("earlier")
    options = [f"--{key}={value}" for key, value in PAIRED.items()] + ["--by=cell_type", "--merge=donor"]
    done = CliRunner().invoke(
        app,
        ["run", str(tmp_path / "cells.h5ad"), *options, f"--out={tmp_path / 'out'}"],
        catch_exceptions=False,
    )
    assert done.exit_code == 0, done.stderr
    for k, folder in enumerate(["B", "T_cell"]):
        table = pd.read_table(tmp_path / "out" / folder / "results.tsv")
        assert set(table["gene"][:10]) == {f"g{i}" for i in range(10 * k, 10 * k + 10)}
        assert table["called"][:10].all()
    assert "The cell_type 'NK' was skipped. The condition 'rest' has 1 sample" in done.stderr
    assert "'NK' was skipped" in bf.load(tmp_path / "out/B")["experiment"].attrs["notes"]
    assert "was skipped" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "in the samples where cell_type is T cell" in " ".join(done.stdout.split())
    assert "from an earlier run: Mono/." in done.stderr
    assert "--block" not in done.output


def test_where_and_merge_sum_one_type_by_donor(cells):
    data = bf.experiment(cells, where={"cell_type": "B"}, merge=["donor", "cell_type"], **PAIRED)
    own = cells[cells.obs["cell_type"] == "B"]
    sums = own.to_df().groupby([own.obs["donor"], own.obs["condition"]]).sum()
    np.testing.assert_array_equal(data["expression"].T, sums)
    assert data["sample"][0] == "p / rest"


def test_merging_on_two_columns_keeps_the_types_apart(cells):
    options = {"where": {"cell_type": ["B", "T cell"]}, "design": "~ donor + cell_type * condition"}
    data = bf.experiment(
        cells, values="counts", merge=["donor", "cell_type"], test="cell_type:condition", **options
    )
    assert (data.sizes["sample"], data["sample"][-1]) == (16, "s / T cell / stim")


def test_pooling_the_types_is_a_caution(cells):
    with pytest.warns(bf.BayesFDRWarning, match="pools several levels of 'cell_type'.*--by"):
        bf.experiment(cells, merge="donor", **PAIRED)


def test_cells_are_refused_with_the_recipe(cells):
    with pytest.raises(
        bf.InputError, match="--merge 'donor', and take one cell type at a time with --by 'cell_type'"
    ):
        bf.experiment(cells, independent=True, **PAIRED)


@pytest.fixture
def options(write, matrix, sheet):
    """Two tissues of six samples each. In the gut, all but one are controls."""
    wide = pd.concat([matrix, matrix[::-1].set_axis(matrix.index).add_suffix("g")], axis=1)
    gut = sheet.assign(sample=sheet["sample"] + "g", condition=list("AAAAAB"), tissue="gut")
    sheets = pd.concat([sheet.assign(tissue="skin"), gut])
    files = {"matrix": [write(wide.to_csv())], "samples": write(sheets.to_csv(index=False), "sheet.csv")}
    return lambda **given: DataOptions(**files, values="log2", **given)


@pytest.mark.filterwarnings("ignore::bayesfdr.BayesFDRWarning")
def test_contrasts_share_one_reading_and_normalisation_and_go_by_their_names(options, monkeypatch):
    calls = []
    for module, name in ((measured, "parse_matrix"), (levelling, "level")):
        step = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, step=step, **k: calls.append(step) or step(*a, **k))
    parts = parts_of(options(contrast=["up = B - A", "A - B"], where=["tissue=skin"]), None)
    assert (list(parts), len(calls)) == (["up", "A_vs_B"], 2)
    for part in parts.values():
        xr.testing.assert_allclose(part.data, alone := part.options.read())
        assert part.data.attrs["notes"] == alone.attrs["notes"]


def test_each_level_is_as_if_alone(options):
    parts = parts_of(options(contrast=["up = B - A", "down = A - B"]), "tissue")
    assert list(parts) == ["skin_up", "skin_down"]
    xr.testing.assert_allclose(parts["skin_down"].data, parts["skin_down"].options.read())
    assert json.loads(parts["skin_up"].options.described)["where"] == "tissue=skin"


@pytest.mark.parametrize(
    ("given", "by", "message"),
    [
        ({"contrast": ["B - C"]}, "tissue", "No level of 'tissue' can be analysed.*'C'"),
        ({"contrast": ["B - A"]}, "organ", "no column 'organ'.*--by"),
        (
            {"contrast": ["B - A"], "gene_column": "symbol"},
            "tissue",
            "(?s)^The matrix has no column.*is 'gut'",
        ),
        ({"contrast": ["B - A"], "where": ["tissue=liver"]}, None, "'liver' given as --where.*'gut' \\(6\\)"),
        ({"contrast": ["B - A"], "where": ["skin"]}, None, "such as cell_type=B"),
        (
            {"contrast": ["x = B - A", "x = A - B"], "where": ["tissue=skin"]},
            None,
            "Two contrasts are called 'x'",
        ),
    ],
)
def test_refusals(options, given, by, message):
    with pytest.raises(bf.InputError, match=message):
        parts_of(options(**given), by)


def test_a_shared_normalisation_leaves_each_contrast_its_own_error(write):
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"sample": list("abcdefghijkl"), "condition": list("AAABBBBCCDDD")})
    values = (
        rng.normal(rng.normal(8, 3, (400, 1)), 0.3, (400, 12))
        + rng.normal(0, 1, (400, 1)) * (sheet["condition"] == "C").to_numpy()
    )
    matrix = write(pd.DataFrame(values, columns=sheet["sample"]).rename("g{}".format).to_csv())
    texts = ["B - A", "C - A", "D - B, C - B"]
    options = DataOptions(
        matrix=[matrix], samples=write(sheet.to_csv(), "sheet.csv"), values="log2", contrast=texts
    )
    parts = parts_of(options, None).values()
    assert len({round(part.data["offset_error"].item(), 3) for part in parts}) == 3
    for part in parts:
        xr.testing.assert_allclose(part.data, part.options.read())
