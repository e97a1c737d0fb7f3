import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesfdr as bf
from bayesfdr.files.numbers import numbers


def parse(cells, *args, **options):
    return numbers(pd.DataFrame({"x": cells}, dtype=str), *args, **options)[:, 0].tolist()


@given(st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from(".,"))
def test_floats_come_back_exactly(values, mark):
    assert parse([repr(value).replace(".", mark) for value in [0.5, *values]]) == [0.5, *values]


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", "\xa0,", "'."]))
def test_grouped_digits(cents, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert parse(cells) == [value / 100 for value in cents]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e+05", " 2 ", "+3", "−4", "５"], [1e5, 2, 3, -4, 5]),
        (["NA", "", "#N/A", "null", "NaN", None, "1"], [np.nan] * 6 + [1]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1.234", "12", "5000"], [1.234, 12, 5000]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1,234", "0,123"], [1.234, 0.123]),
    ],
)
def test_spellings(cells, expected):
    np.testing.assert_array_equal(parse(cells), expected)


@pytest.mark.parametrize("mark", [".", ","])
def test_an_ambiguous_mark_needs_the_option(mark):
    cells = ["12", f"1{mark}234"]
    with pytest.raises(bf.InputError, match="row 2.*--decimal"):
        parse(cells)
    assert parse(cells, mark) == parse(cells, small=True) == [12, 1.234]
    assert parse(cells, ".,".replace(mark, "")) == [12, 1234]


@pytest.mark.parametrize("cell", ["1,5", "(2.5)", "2.5-", "12%", "<0.1", "1 2", "0x10", "True", "1.2.3"])
def test_refuses_what_is_not_a_number(cell):
    with pytest.raises(bf.InputError, match="row 3, column 'x'.*not a number"):
        parse(["0.5", "1.5", cell])


@pytest.mark.parametrize("mark", [".", ","])
def test_a_column_of_years_does_not_settle_the_mark_of_another(mark):
    with pytest.raises(bf.InputError, match="column 'income'.*--decimal"):
        numbers(pd.DataFrame({"year": ["2019", "2020"], "income": ["950", f"1{mark}234"]}))
