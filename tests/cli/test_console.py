import io
import sys

import pytest

from bayesfdr.cli import console


@pytest.mark.parametrize(("name", "function"), [("stdout", console.show), ("stderr", console.say)])
@pytest.mark.parametrize(("encoding", "expected"), [("cp1252", "TGF\\u03b2 5 µM"), ("utf-8", "TGFβ 5 µM")])
def test_a_letter_that_the_stream_lacks_is_spelt_out(monkeypatch, name, function, encoding, expected):
    monkeypatch.setattr(sys, name, io.TextIOWrapper(content := io.BytesIO(), encoding))
    function("TGFβ 5 µM")
    assert content.getvalue().decode(encoding).strip() == expected
