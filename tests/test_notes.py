"""Notes are records, and become sentences in one place."""

import ast
import inspect
import json
import re
from pathlib import Path
from string import Formatter

import numpy as np
import pytest
import xarray as xr

import bayesfdr
from bayesfdr.errors import BayesFDRWarning
from bayesfdr.notes import Note, Notes, recorded, stored
from bayesfdr.notes.sentences import _TEMPLATES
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


def test_every_note_in_the_source_has_the_facts_that_its_sentence_needs():
    sources = (path.read_text("utf-8") for path in Path(bayesfdr.__file__).parent.rglob("*.py"))
    trees = (ast.parse(text) for text in sources if "bayesfdr.notes" in text)
    calls = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args]
    made = [call for call in calls if re.search(r"(notes\.add|Note\.of|\.note)$", ast.unparse(call.func))]
    assert len(made) > 50
    for call in made:
        given = {keyword.arg for keyword in call.keywords} | {"samples", "gene", "genes"}
        if isinstance(call.args[0], ast.Constant) and None not in given:
            if callable(template := _TEMPLATES[call.args[0].value]):
                inspect.signature(template).bind(**dict.fromkeys(given))
            else:
                assert {name for _, name, *_ in Formatter().parse(template) if name} <= given, template
