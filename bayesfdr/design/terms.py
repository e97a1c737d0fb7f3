"""Columns of the sheet as columns of a design. Blocks, covariates and formulas are all coded here."""

import difflib
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesfdr.design import curves
from bayesfdr.errors import InputError, TooFewSamples
from bayesfdr.files import limits
from bayesfdr.files.cells import is_number, label
from bayesfdr.files.sheet import Sheet, natural
from bayesfdr.notes import Notes, listed, quoted

type Columns = dict[str, np.ndarray]

_TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "numeric": np.asarray,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
}
_PLAIN = ("factor", *_TRANSFORMS)
_CURVES = {"poly": ["degree"], "ns": ["df"], "bs": ["df", "degree"]}  # the first argument needs no name
_SYNONYMS = {"C": "factor", "as.factor": "factor", "as.numeric": "numeric"}
_ARGUMENT = re.compile(r",\s*(?:(\w+)\s*=\s*)?([1-9]\d?)\s*")
_CALL = re.compile(rf"([\w.]+)\(\s*(?:`([^`]+)`|([\w. ]+?))\s*((?:{_ARGUMENT.pattern})*)\)")


@dataclass(frozen=True)
class Variable:
    """A column of the sheet, and the function that it was written in, if any. Nothing is ever evaluated."""

    header: str
    function: str = ""
    size: int = 0  # the number of columns of a curve
    degree: int = 0  # of the pieces of bs()

    @classmethod
    def find(cls, text: str, sheet: Sheet, option: str) -> "Variable":
        """Read ``age``, ``factor(batch)`` or ``bs(age, df=4)``."""
        text = label(text)
        if not re.fullmatch(r"[\w.]+\(.*\)", text) or text in sheet.columns:
            return cls(sheet.header(text, option))
        if call := _CALL.fullmatch(text):
            function = _SYNONYMS.get(call[1], call[1])
            if (shape := _shape(function, _ARGUMENT.findall(call[4]))) is not None:
                return cls(sheet.header(call[2] or call[3], option), function, *shape)
        raise InputError(
            f"{quoted(text)} is not a column of the sample sheet. A column x may also be written as "
            f"{', '.join(f'{name}(x)' for name in _PLAIN)}, poly(x, 2), ns(x, df=4) or "
            "bs(x, df=4, degree=3). For anything else, add a column to the sheet."
        )

    @property
    def name(self) -> str:
        bare = self.function in ("", "factor", "numeric")
        return self.header if bare else f"{self.function}({self.header})"


def _shape(function: str, arguments: list[tuple[str, str]]) -> tuple[int, int] | None:
    """The size and degree of a curve, with R's defaults. None if there is no such call."""
    known = _CURVES.get(function, [])
    given = {name or "".join(known[:1]): int(number) for name, number in arguments}
    if len(given) < len(arguments) or given.keys() - known or not (known or function in _PLAIN):
        return None
    if function == "bs":
        degree = given.get("degree", 3)
        return (size, degree) if (size := given.get("df", degree)) >= degree else None
    return (given.get(known[0], 1) if known else 0), 0


type Term = tuple[Variable, ...]
"""A main effect, or the interaction of several variables."""


def name_of(term: Term) -> str:
    return ":".join(variable.name for variable in term)


@dataclass(frozen=True)
class Coded:
    """A variable's values: an indicator for each level, the reference first, or else columns of numbers."""

    name: str
    columns: Columns
    levels: list[str] = field(default_factory=list)

    @classmethod
    def factor(cls, name: str, cells: Sequence[str], levels: Sequence[str]) -> "Coded":
        limits.check("blocks and covariate levels", len(levels), f"Column {quoted(name)}")
        texts = np.array(cells, dtype=object)
        return cls(name, {f"{name}={level}": (texts == level) * 1.0 for level in levels}, list(levels))

    @property
    def codes(self) -> np.ndarray:
        """Each sample's level, numbered from 0."""
        return np.argmax(list(self.columns.values()), axis=0)

    @property
    def cells(self) -> list[str]:
        """Each sample's level; nothing for numbers."""
        return [self.levels[k] for k in self.codes] if self.levels else []

    @property
    def contrasts(self) -> Columns:
        """The columns that an intercept leaves to estimate."""
        return dict(list(self.columns.items())[bool(self.levels) :])


def code(variable: Variable, sheet: Sheet) -> Coded:
    """Code words as levels, in the order of the samples so that spelling does not matter, and numbers as such."""
    header, function = variable.header, variable.function
    cells = sheet.columns[header]
    words = [cell for cell in cells if not is_number(cell)]
    if function == "factor" or (words and not function):
        if not function and len(set(cells) - set(words)) > max(3, 2 * len(words)):
            raise InputError(
                f"Column {quoted(header)} holds numbers and also {listed(dict.fromkeys(words))}. "
                "Make every value a number, or every value a word."
            )
        return Coded.factor(header, cells, list(dict.fromkeys(cells)))
    values = sheet.numbers(header)
    if function in _CURVES:
        return Coded(variable.name, _curve(variable, values))
    with np.errstate(all="ignore"):
        transformed = _TRANSFORMS[function or "numeric"](values)
    if not (finite := np.isfinite(transformed)).all():
        raise InputError(
            f"{quoted(variable.name)} has no value where {quoted(header)} is {values[~finite][0]:g}. "
            "Add a column to the sheet with the values that you mean."
        )
    return Coded(variable.name, {variable.name: transformed})


def _curve(variable: Variable, values: np.ndarray) -> Columns:
    if (distinct := np.unique(values).size) <= variable.size:
        raise TooFewSamples(
            f"{quoted(variable.name)} asks for a curve of {variable.size} terms through {distinct} distinct "
            f"values. Ask for fewer, or write factor({variable.header})."
        )
    if variable.function == "bs":
        basis = curves.bs(values, variable.size, variable.degree)
    else:
        basis = (curves.ns if variable.function == "ns" else curves.poly)(values, variable.size)
    return {f"{variable.name}[{k}]": column for k, column in enumerate(basis.T, 1)}


def rebased(coded: Coded, reference: str | None) -> Coded:
    """Put a factor's levels in alphabetical order, as R does, but for the reference, which comes first."""
    levels = sorted(coded.levels, key=lambda level: (level != reference, natural(level.casefold()), level))
    return Coded.factor(coded.name, coded.cells, levels)


def expand(term: Term, terms: Sequence[Term], coded: dict[Variable, Coded]) -> Columns:
    """Multiply out a term. As in R, a factor loses its reference if an earlier term holds the other variables."""
    parts, earlier = [], list(itertools.takewhile(lambda other: other != term, terms))
    for variable in term:
        margin = set(term) - {variable}
        spanned = not margin or any(margin <= set(other) for other in earlier)
        parts.append(coded[variable].contrasts if spanned else coded[variable].columns)
    limits.check(
        "blocks and covariate levels", math.prod(map(len, parts)), f"The term {quoted(name_of(term))}"
    )
    return {
        ":".join(names): np.prod([part[name] for part, name in zip(parts, names, strict=True)], axis=0)
        for names in itertools.product(*parts)
    }


def look_alike(levels: Sequence[str]) -> list[str]:
    """The levels that may be one, spelt in several ways."""
    count = Counter(map(spelling, levels))
    return [level for level in levels if count[spelling(level)] > 1]


def spelling(level: str) -> str:
    """Ignore case, spacing and a trailing point or .0, but not signs: CD4+ and CD4- are different."""
    level = unicodedata.normalize("NFKC", level).rstrip(".")
    level = re.sub(r"^(-?\d+)[.,]0+$", r"\1", level)
    return re.sub(r"(?<=\w)[\s_-]+(?=[^\W\d])|(?<=[^\W\d])[\s_]+(?=\w)", "", level).casefold()


def tally(cells: Sequence[str], header: str) -> str:
    """Say what a column holds, for a message."""
    sizes = sorted(Counter(filter(None, cells)).items())
    found = ", ".join(f"{quoted(level)} ({size})" for level, size in sizes[:12])
    return f"Column {quoted(header)} of the sample sheet holds {found or 'nothing'}."


def check_replicates(levels: list[str], sheet: Sheet, header: str, notes: Notes) -> None:
    """Refuse a level with one sample if it is one of two, or may be one of two misspelt. Otherwise name it."""
    cells = sheet.columns[header]
    sizes = Counter(cells)
    replicated = [level for level in levels if sizes[level] > 1]
    single = [level for level in levels if sizes[level] < 2]
    for level in single:
        close = misspelt(level, replicated)
        if len(levels) == 2 or not sizes[level] or (close and len(replicated) == 2):
            raise TooFewSamples(
                f"The condition {quoted(level)} has {sizes[level]} sample and needs at least 2 to estimate the "
                f"noise. {tally(cells, header)} Add replicates, or look for a misspelt label."
            )
        if close:
            notes.add("misspelt level", fate="stands alone", level=level, close=close)
    if single:
        samples = (sheet.names[cells.index(level)] for level in single)
        notes.add("single samples", samples, column=header, levels=single)


def misspelt(typed: str, levels: Sequence[str]) -> str | None:
    """The one level, if any, that a text contains or nearly spells. Another number makes another level."""
    likeness = {
        level: (level in typed) + difflib.SequenceMatcher(None, level[:200], typed[:200]).ratio()
        for level in levels
        if min(len(level), len(typed)) > 1 and re.sub(r"\d+", "0", level) != re.sub(r"\d+", "0", typed)
    }
    best = [level for level, value in likeness.items() if value == max(likeness.values())]
    return best[0] if len(best) == 1 and likeness[best[0]] > min(0.75, 1 - 1 / len(typed)) - 1e-9 else None


def find_level(wanted: str, cells: Sequence[str], header: str, option: str, notes: Notes) -> str:
    """Find the level that `option` names: as typed, or else the only one that is spelt much like it."""
    if wanted in cells:
        return wanted
    alike = [level for level in set(cells) if spelling(level) == spelling(wanted)]
    if len(alike) != 1:
        raise TooFewSamples(
            f"No sample has the {'value' if option == '--where' else 'condition'} {quoted(wanted)} given as "
            f"{option}. {tally(cells, header)}"
        )
    notes.add("respelt level", option=option, given=wanted, level=alike[0])
    return alike[0]
