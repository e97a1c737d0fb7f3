import numpy as np
import pytest

import bayesfdr as bf


@pytest.mark.parametrize(
    ("keyword", "remedy"),
    [("covariate", "mean covariates=?"), ("work_sheet", "mean worksheet=?"), ("zzz", "It takes block, ")],
)
def test_an_unknown_keyword_names_the_nearest_before_any_file_is_opened(keyword, remedy):
    with pytest.raises(TypeError) as caught:
        bf.read("absent.tsv", "absent.csv", **{keyword: "x"})
    assert remedy in str(caught.value)


def test_further_matrices_are_read_from_files(read, write, counts):
    total = write((2 * counts)[::-1].to_csv(sep=";"), "total.csv")
    data = read(write(counts.to_csv()), values="counts", matrices={"total": total})
    np.testing.assert_array_equal(data["total"], 2 * counts)


def test_arguments_of_the_wrong_type(read, write, matrix, sheet):
    path = write(matrix.to_csv())
    with pytest.raises(bf.InputError, match="a path or a DataFrame, not dict"):
        read(path, sheet.to_dict(), values="log2")
    with pytest.raises(bf.InputError, match="matrices= takes a dict"):
        read(path, values="log2", matrices=[path])
