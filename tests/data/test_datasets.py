import numpy as np
import pandas as pd
import pooch
import pytest

import bayesfdr as bf


def reference(folder, name, data):
    return pd.read_csv(folder / name, sep="\t", index_col=0).iloc[data["row"].values][data["sample"].values]


def test_hedenfalk_is_the_papers_matrix(real_data):
    data = bf.datasets.hedenfalk()
    expected = reference(real_data, "hedenfalk/log2.tsv.gz", data)
    np.testing.assert_allclose(data.expression, expected, atol=1e-6)
    assert data["gene"].values.tolist() == expected.index.tolist()
    assert (data.sizes["gene"], data.treated.sum()) == (3170, 8)


def test_prostate(real_data):
    data = bf.datasets.prostate(normalize="none")
    np.testing.assert_allclose(data.expression, reference(real_data, "lapointe_prostate/matrix.tsv.gz", data))
    assert np.bincount(data.treated).tolist() == [62, 9]
    assert all(name.startswith("PL") for name in data["sample"].values[data.treated == 1])


def test_a_contrast_takes_the_place_of_the_usual_conditions(real_data):
    data = bf.datasets.pasilla(contrast="untreated - treated", block="type")
    assert data.sizes["sample"] == 7
    assert data["treated"].sum() == 4


def test_pasilla(real_data):
    data = bf.datasets.pasilla(block="type")
    np.testing.assert_array_equal(data.expression, reference(real_data, "pasilla/matrix.tsv.gz", data))
    assert data["block"].values.tolist() == [0, 1, 1, 0, 0, 1, 1]


def test_a_failed_download_says_where_to_put_the_file(monkeypatch, tmp_path):
    def offline(*args, **options):
        raise ConnectionError

    monkeypatch.setenv("BAYESFDR_DATA", str(tmp_path))
    monkeypatch.setattr(pooch, "retrieve", offline)
    with pytest.raises(bf.InputError, match=f"Hedenfalk.rda.*{tmp_path.name}"):
        bf.datasets.hedenfalk()
