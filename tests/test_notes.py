"""Notes are records, and become sentences in one place."""

import json

import numpy as np
import pytest
import xarray as xr

from bayesfdr.errors import BayesFDRWarning
from bayesfdr.notes import Note, Notes, recorded, stored
from bayesfdr.output.migrate import from_format_2


def test_notes_are_stored_as_records_and_in_words():
    notes = Notes()
    notes.add("few genes", count=np.int64(7))
    with pytest.warns(BayesFDRWarning, match="'{a}' is 3.0 times as noisy"):
        notes.add("noisy sample", np.array(["{a}"]), times=np.float32(3))
    attrs = stored([*notes, notes[0]], "protein")
    assert recorded(attrs) == notes
    first, second = json.loads(attrs["notes"])
    assert first.startswith("Only 7 protein(s)")
    assert json.loads(attrs["cautions"]) == [second]


def test_sentences_of_a_saved_result_become_records():
    texts = ["1,200 of 3,000 proteins are not tested: 1,200 low count.", "Many genes are odd in 'b'."]
    attrs = {"notes": json.dumps(texts), "cautions": json.dumps(texts[1:]), "feature": "protein"}
    tree = xr.DataTree(xr.Dataset({"expression": ("sample", [1, 2])}, {"sample": ["a", "b"]}, attrs))
    from_format_2(tree)
    untested, odd = recorded(tree.attrs)
    assert (untested.kind, untested.sentence("protein")) == ("untested", texts[0])
    assert odd == Note("worded caution", ["b"], {"text": "Many proteins are odd in 'b'."})
    assert json.loads(tree.attrs["notes"]) == texts
