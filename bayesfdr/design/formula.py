"""Formulas: their terms, the ones to test, and what a coefficient of those means in words."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesfdr.design import Wording
from bayesfdr.design.layout import renumbered
from bayesfdr.design.question import Question
from bayesfdr.design.terms import Coded, Term, Variable, check_replicates, expand, name_of
from bayesfdr.errors import InputError
from bayesfdr.files.cells import is_number, label
from bayesfdr.files.sheet import Sheet
from bayesfdr.notes import listed, quoted

MOST_CROSSED = 8  # each * can double the number of terms
HIGHEST_POWER = 3


def parse(text: str, sheet: Sheet, option: str) -> list[Term]:
    """Give the terms of a formula, but for the intercept, which every design has. It is parsed, not run."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    advice = (
        "Write it like '~ batch + genotype * drug', with backticks around a name that has spaces or signs."
    )
    if "|" in text:
        raise InputError(
            f"{option} {quoted(text)} has a random effect. Name its column with --subject instead."
        )
    powers = [int(power) for power in re.findall(r"(?:\^|\*\*)\s*(\d{1,9})", text)]
    if text.count("*") > MOST_CROSSED or math.prod(powers) > HIGHEST_POWER:
        raise InputError(
            f"{option} is past the limit of {MOST_CROSSED} signs * or a power of {HIGHEST_POWER}. Cross fewer terms."
        )
    try:
        formula = Formula(label(text).removeprefix("~"))
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{option} {quoted(text)} is not a formula: {cause} {advice}") from None
    if not isinstance(formula, SimpleFormula):
        raise InputError(f"{option} {quoted(text)} must have nothing before the ~. {advice}")
    terms: list[Term] = []
    for term in formula:
        names = [factor.expr for factor in term.factors if factor.expr != "1"]
        variables = tuple(dict.fromkeys(Variable.find(name, sheet, option) for name in names))
        if variables and set(variables) not in map(set, terms):
            terms.append(variables)
    if not terms:
        raise InputError(f"{option} {quoted(text)} names no column of the sheet. {advice}")
    return terms


def tested_terms(test: str | None, terms: Sequence[Term], sheet: Sheet) -> list[Term]:
    """Find the terms that `test` names. It may be left out if there is only one."""
    names = listed(map(name_of, terms), 12)
    if test is None:
        if len(terms) > 1:
            raise InputError(f"Say with --test which term of the design to test: {names}.")
        return list(terms)
    found = []
    for wanted in [(Variable(test),)] if test in sheet.columns else parse(test, sheet, "--test"):
        same = [term for term in terms if set(term) == set(wanted)]
        same = same or [t for t in terms if sorted(v.header for v in t) == sorted(v.header for v in wanted)]
        if len(same) != 1:
            raise InputError(
                f"--test {quoted(name_of(wanted))} is not one term of the design, which has {names}."
            )
        found += same
    return list(dict.fromkeys(found))


def involved(tested: Sequence[Term], terms: Sequence[Term]) -> list[Variable]:
    """The variables on which the meaning of the test depends: its own, and those that interact with them."""
    return list(dict.fromkeys(v for term in terms for v in term if any(set(t) <= set(term) for t in tested)))


def question(tested: Sequence[Term], terms: Sequence[Term], coded: dict[Variable, Coded]) -> Question:
    """Give the columns of the tested terms."""
    name = " + ".join(map(name_of, tested))
    own = [coded[variable] for variable in dict.fromkeys(v for term in tested for v in term)]
    for variable in own:
        if not any(np.ptp(column) for column in variable.columns.values()):
            raise InputError(f"{quoted(variable.name)} is the same in every sample, so it cannot be tested.")
        check_replicates(variable.levels, variable.cells, variable.name)
    columns = {key: column for term in tested for key, column in expand(term, terms, coded).items()}
    context = [coded[variable] for variable in involved(tested, terms)]
    if not (len(context) == 1 and len(context[0].levels) == 2):  # anything but two groups
        columns = {key: column - column.mean() for key, column in columns.items()}

    wording = _joint(name, own) if len(columns) > 1 else _single(own)
    if held := [c for c in context if c.name not in [variable.name for variable in own]]:
        where = " and ".join(f"{c.name} is {c.levels[0] if c.levels else 0}" for c in held)
        wording = replace(
            wording, question=f"{wording.question} where {where}", effect=f"{wording.effect} where {where}"
        )
    cells = [[_level(c, k) for k in c.codes] for c in context if c.levels]
    group = np.array([", ".join(cell) for cell in zip(*cells, strict=True)], dtype=object) if cells else None
    predictor = tested[0][0].header if len(own) == 1 and not own[0].levels else None
    return Question(
        f"The term {quoted(name)}",
        columns,
        wording,
        group,
        _cells(context),
        [],
        predictor,
        _empty(tested, coded),
    )


def _cells(variables: list[Coded]) -> np.ndarray:
    """The combinations of the variables' values if each has replicates, or else those of the factors' levels."""
    every = renumbered(*(column for variable in variables for column in variable.columns.values()))
    factors = renumbered(0 * every, *(variable.codes for variable in variables if variable.levels))
    return every if np.bincount(every).min() > 1 else factors


def _empty(tested: Sequence[Term], coded: dict[Variable, Coded]) -> list[str]:
    factors = [tuple(variable for variable in term if coded[variable].levels) for term in tested]
    cells = (cell for term in factors if len(term) > 1 for cell in expand(term, [], coded).items())
    return [name.replace(":", " with ") for name, members in cells if not members.any()]


def _level(factor: Coded, position: int) -> str:
    """A level's name, with its column's where it would say nothing alone."""
    mute = any(
        is_number(c) or len(c) == 1 or c.lower() in ("yes", "no", "true", "false") for c in factor.levels
    )
    return f"{factor.name} {factor.levels[position]}" if mute else factor.levels[position]


def _single(variables: list[Coded]) -> Wording:
    """Say the last variable's effect, and then how each variable before it changes that."""
    *others, last = variables
    if last.levels:
        wording = Wording.between(_level(last, 0), _level(last, 1))
    else:
        slope = f"the change in log2 for each unit of {last.name}"
        wording = Wording(f"with {last.name}", slope, f"rising with {last.name}", f"falling with {last.name}")
    for other in reversed(others):
        effect = wording.effect if other is others[-1] else f"[{wording.effect}]"
        if other.levels:
            base, level = _level(other, 0), _level(other, 1)
            change = f"{effect} in {level} minus that in {base}"
            up, down = (f"with {effect} {way} in {level} than in {base}" for way in ("higher", "lower"))
        else:
            change = f"the change in {effect} for each unit of {other.name}"
            up, down = (f"with {effect} {way} with {other.name}" for way in ("rising", "falling"))
        names = " and ".join(variable.name for variable in others)
        wording = Wording(f"in how the effect of {last.name} depends on {names}", change, up, down)
    return wording


def _joint(name: str, variables: list[Coded]) -> Wording:
    first = variables[0]
    if len(variables) == 1 and first.levels:
        return Wording(f"among the levels of {name}", f"log2(each level / {_level(first, 0)})", "", "")
    bases = " and ".join(_level(variable, 0) for variable in variables if variable.levels)
    effect = f"each coefficient of {name}, in log2" + (f", measured from {bases}" if bases else "")
    return Wording(f"with {name}", effect, "", "")
