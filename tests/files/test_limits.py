import gzip
import io
import tracemalloc

import openpyxl
import pytest

import bayesfdr as bf
from bayesfdr.files.limits import LIMITS, check_shape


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


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"g\t1\n", "rows, .* one row for each gene"),
        (b"g\t1\r", "rows"),
        (b"0," * 500 + b"\n", "cells, .* hardly ever seen"),
    ],
)
def test_a_huge_gzip_is_refused_before_its_end_and_without_being_kept(
    read, write, monkeypatch, line, message
):
    monkeypatch.setitem(LIMITS, "cells", 20_000_000)
    path = write(gzip.compress(line * (2**22 // len(line))) * 100 + b"damage that is never reached")
    tracemalloc.start()
    with pytest.raises(bf.InputError, match=message):
        read(path, values="counts")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_only_a_table_as_wide_as_single_cells_is_sent_to_merge():
    for shape, merge in (((20_000, 50_000), True), ((4_000_000, 100), False), ((6_000_000, 6), False)):
        with pytest.raises(bf.InputError) as caught:
            check_shape(*shape, "It")
        assert ("--merge" in str(caught.value)) == merge


def test_a_stray_far_cell_in_a_workbook(read, write):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(content := io.BytesIO())
    with pytest.raises(bf.InputError, match="reaches to XFD1048576.* stray cells"):
        read(write(content.getvalue()), values="log2")
