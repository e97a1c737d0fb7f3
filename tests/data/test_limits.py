import gzip
import io

import openpyxl
import pytest

import bayesfdr as bf
from bayesfdr.data.limits import LIMITS


@pytest.mark.parametrize("what", ["rows", "columns", "cells", "samples", "unpacked bytes"])
def test_each_limit_is_enforced(read, write, matrix, monkeypatch, what):
    path = write(gzip.compress(matrix.to_csv().encode()))
    monkeypatch.setitem(LIMITS, what, path.stat().st_size + 1 if "bytes" in what else 5)
    with pytest.raises(bf.InputError, match=f"more than .* {what}, which is the limit"):
        read(path, values="log2")


def test_too_many_rows_are_refused_before_parsing(read, write):
    path = write(b"gene,a1\n" + b'"\n' * (LIMITS["rows"] + 1000))
    with pytest.raises(bf.InputError, match="5,000,000 rows"):
        read(path, values="log2")


def test_a_stray_far_cell_in_a_workbook(read, write):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(content := io.BytesIO())
    with pytest.raises(bf.InputError, match="reaches to XFD1048576"):
        read(write(content.getvalue()), values="log2")
