"""A page's data, in the form that ``unpack`` in base.js reads. Packing also keeps users' text out of the markup."""

import base64
import dataclasses
import gzip
import json
import math
import re
from typing import Any

import numpy as np
import pandas as pd

from bayesfdr.output.figures.labels import place
from bayesfdr.output.figures.parts import Chart
from bayesfdr.output.findings import Findings
from bayesfdr.output.tables.columns import Column, described
from bayesfdr.output.tables.table import annotation_columns
from bayesfdr.output.tables.tsv import FORMULA, HARMLESS
from bayesfdr.output.text.words import joined

MAX_ROWS = 100_000
MAX_ANNOTATIONS = 3
COLUMN_LETTERS = 10_000_000  # an annotation with more has its longest cells cut
NAME, OUTCOME = " name", " outcome"  # columns of the page alone; no annotation starts with a space
MOST_NAMES = 24
FRAME_WIDTHS, FRAME_HEIGHT = (260, 360, 540), 235  # pixels of the plotting area, from phone to desktop
LETTER, LINE = 7.2, 13  # and of a name in it


def pack(content: Any) -> str:
    """Gzip and base64 of: the length of some JSON, that JSON, and the bytes of the arrays that it points to.

    Numbers keep all their digits, so that the page rounds them once. An array that recurs is stored once.
    """
    offsets: dict[bytes, int] = {}
    size = 0

    def plain(value: Any) -> Any:
        nonlocal size
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
            return value.tolist()
        if isinstance(value, np.ndarray):
            kind = {"f": "f8", "b": "u1"}.get(value.dtype.kind, "i2" if value.itemsize <= 2 else "i4")
            # All the first bytes, then all the second: the leading ones vary little, and so compress.
            planes = value.astype(f"<{kind}").reshape(-1, 1).view(np.uint8).T.tobytes()
            if planes not in offsets:
                offsets[planes], size = size, size + len(planes)
            return {"$array": kind, "offset": offsets[planes], "length": value.size}
        if dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
            value = value._asdict() if isinstance(value, tuple) else vars(value)  # type: ignore[attr-defined]
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        value = value.item() if isinstance(value, np.generic) else value
        return None if isinstance(value, float) and not math.isfinite(value) else value

    text = json.dumps(plain(content), separators=(",", ":")).encode()
    whole = b"".join([len(text).to_bytes(4), text, *offsets])
    return base64.b64encode(gzip.compress(whole, 2, mtime=0)).decode()


def named(chart: Chart) -> dict[str, Any]:
    """A chart with places for its names. Where there are many, the pointer shows them instead."""
    if not chart.names or not 0 < len(chart.names.texts) <= MOST_NAMES:
        return vars(chart) | {"names": None}
    widths = np.array(
        [LETTER * (len(text) + sum(c > "\u2e7f" for c in text)) + 4 for text in chart.names.texts]
    )
    places = []
    for width in FRAME_WIDTHS:
        across, up = place(chart, widths, LINE, (width, FRAME_HEIGHT)).T
        places.append({"width": width, "at": {"across": across, "up": up}})
    return vars(chart) | {"names": chart.names._asdict() | {"places": places}}


def gene_table(
    found: Findings, frame: pd.DataFrame, rows: np.ndarray, middle: list[dict[str, Any]], saved: list[str]
) -> dict[str, Any]:
    """What table.js needs: each gene's name, then the `middle` columns, then its id and a few annotations.

    `frame` has a line for each of these `rows` of the input. A download holds the texts and the columns `saved`.
    """
    columns = annotation_columns(found.data, saved)
    liked = sorted(
        columns, key=lambda name: (name != found.symbol_column, not re.search("name|desc", name, re.I))
    )
    texts = ["gene", *(columns[name] for name in liked[:MAX_ANNOTATIONS])]
    first = {"name": "gene"} | described("gene", found)._asdict()
    last = [{"name": name} | Column(name, "text", "")._asdict() for name in texts[1:]]
    if found.symbol_column:
        frame = frame.assign(**{NAME: found.input_names[rows]})
        last[0] = first | {"title": "Id"}
        first |= {"name": NAME, "meaning": "Its symbol, or else its id."}
    shown = [first, *middle, *last]
    names = dict.fromkeys([*texts, *saved, *(column["name"] for column in shown)])
    cuttable = texts[1 + bool(found.symbol_column) :]
    return {
        "noun": found.noun,
        "nouns": found.nouns,
        "inputRows": rows[:MAX_ROWS],
        "left_out": joined((columns[name] for name in liked[MAX_ANNOTATIONS:]), 6),
        "columns": [(name, _cells(frame[name].head(MAX_ROWS), name in cuttable)) for name in names],
        "shown": shown,
        "searched": texts,
        "saved": [*texts, *saved],
        "formula": FORMULA,
        "harmless": HARMLESS,
    }


def _cells(column: pd.Series, cuttable: bool) -> np.ndarray:
    if column.dtype.kind in "fiub":
        return column.to_numpy()
    texts = column.astype("str").fillna("")
    if cuttable and (lengths := texts.str.len()).sum() > COLUMN_LETTERS:
        limit = COLUMN_LETTERS // len(texts)
        texts = texts.mask(lengths > limit, texts.str.slice(0, limit - 1) + "…")
    return texts.to_numpy(object)
