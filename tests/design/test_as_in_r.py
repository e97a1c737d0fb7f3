"""Formulas give the columns of R's model.matrix, which reference/make.R has stored."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayesfdr.design import curves, formula
from bayesfdr.design.terms import code, expand
from bayesfdr.files.sheet import parse_sheet
from bayesfdr.notes import Notes

R = json.loads((Path(__file__).parent / "reference" / "model_matrices.json").read_text())


@pytest.mark.parametrize("text", R["columns"])
def test_the_columns_are_those_of_r(text):
    sheet = parse_sheet(pd.DataFrame(R["sheet"]).assign(sample=range(16)), None, Notes())
    terms = formula.parse(text, sheet, "--design")
    coded = {variable: code(variable, sheet) for term in terms for variable in term}
    columns = [column for term in terms for column in expand(term, terms, coded).values()]
    np.testing.assert_allclose(columns, R["columns"][text], atol=1e-8)


def test_a_spline_keeps_its_terms_when_most_samples_are_at_the_start():
    x = np.array([0.0] * 9 + [1, 2, 4, 8, 16])
    for basis in (curves.ns(x, 4), curves.bs(x, 4, 3)):
        assert np.linalg.matrix_rank(basis - basis.mean(axis=0)) == 4
