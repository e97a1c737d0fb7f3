"""What a typed cell means: a label, a number or a missing value."""

import datetime
import re
import unicodedata

import numpy as np
import pandas as pd

# As R, pandas, GEO, Perseus and spreadsheets write them. Compared in lower case, and never applied to ids.
MISSING = frozenset(
    ["", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "null", "none", "nd", "n.d.", "missing", "filtered"]
    + ["no data", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?"]
    + ["#n/a", "#na", "#num!", "#value!", "#div/0!", "#null!", "#ref!", "#name?"]
)
LEVELS = frozenset(["none", "-", "nd", "null", "filtered"])
"""Of those, the ones that a sample sheet may well use as a level, such as "none" for no drug or a "null" mutant."""

_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}]?((\d{1,3}([,. '\N{RIGHT SINGLE QUOTATION MARK}]\d{3})+|\d+)([.,]\d*)?|[.,]\d+)"
    r"([eE][-+]?\d+)?"
)


def label(cell: object) -> str:
    """Give a cell as trimmed text, so that a spreadsheet's 1.0 equals a typed 1."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.replace("\N{NO-BREAK SPACE}", " ").replace("\0", "").strip())
    if cell is None or cell is pd.NA or cell != cell:
        return ""
    if isinstance(cell, float | np.floating) and float(cell).is_integer() and abs(float(cell)) < 1e15:
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return str(cell)


def folded(text: str) -> str:
    """Drop case, spaces and punctuation, to tell when two names were meant to be the same."""
    return "".join(filter(str.isalnum, text.casefold()))


def is_number(text: str) -> bool:
    """Tell whether a label is a finite number under some decimal mark and grouping of digits."""
    return _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).strip()) is not None
