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
from bayesfdr.errors import InputError, TooFewSamples
from bayesfdr.files.cells import is_number, label
from bayesfdr.files.sheet import Sheet
from bayesfdr.notes import Notes, listed, quoted

MOST_CROSSED = 8  # each * can double the number of terms
HIGHEST_POWER = 3

_CALL = re.compile(r"`[^`]*`|(?<![\w.])[^\W\d][\w.]*\((?:`[^`]*`|[^()`]|\([^()]*\))*\)")
_POWER = re.compile(r"(?:\^|\*\*)[\s(]*(?:(\d{1,9})(?![\w.]))?")


def parse(text: str, sheet: Sheet, option: str) -> list[Term]:
    """Give the terms of a formula, but for the intercept, which every design has. It is parsed, not run."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    advice = (
        "Write it like '~ batch + genotype * drug', with backticks around a name that has spaces or signs."
    )
    calls: dict[str, str] = {}

    def placeholder(match: re.Match) -> str:
        """The parser would read a call as Python, in which factor(class) is an error."""
        calls[key := f"call_{len(calls)}_"] = match[0]
        return key

    plain = _CALL.sub(lambda m: m[0] if m[0][0] == "`" else placeholder(m), label(text).removeprefix("~"))
    if "|" in text:
        raise InputError(
            f"{option} {quoted(text)} has a random effect. Name its column with --subject instead."
        )
    written = _POWER.findall(re.sub("`[^`]*`", "", plain))
    powers = [max(int(power), 1) if power else math.inf for power in written]
    if text.count("*") > MOST_CROSSED or math.prod(powers) > HIGHEST_POWER:
        raise InputError(
            f"{option} is past the limit of {MOST_CROSSED} signs * or a power of {HIGHEST_POWER}. Cross fewer terms."
        )
    try:
        formula = Formula(plain)
    except (FormulaicError, SyntaxError, ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{option} {quoted(text)} is not a formula: {cause} {advice}") from None
    if not isinstance(formula, SimpleFormula):
        raise InputError(f"{option} {quoted(text)} must have nothing before the ~. {advice}")
    terms: list[Term] = []
    for term in formula:
        names = [calls.get(factor.expr, factor.expr) for factor in term.factors if factor.expr != "1"]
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


def question(
    tested: Sequence[Term], terms: Sequence[Term], coded: dict[Variable, Coded], sheet: Sheet, notes: Notes
) -> Question:
    """Give the columns of the tested terms."""
    own = {variable: coded[variable] for term in tested for variable in term}
    for variable, values in own.items():
        if not any(np.ptp(column) for column in values.columns.values()):
            raise TooFewSamples(
                f"{quoted(variable.name)} is the same in every sample, so it cannot be tested."
            )
        check_replicates(values.levels, sheet, variable.header, notes)
    columns = {key: column for term in tested for key, column in expand(term, terms, coded).items()}
    context = {variable: coded[variable] for variable in involved(tested, terms)}
    factors = [values for values in context.values() if values.levels]
    if not (len(context) == len(factors) == 1 and len(factors[0].levels) == 2):  # anything but two groups
        columns = {key: column - column.mean() for key, column in columns.items()}

    wording = _joint(tested, own, len(columns)) if len(columns) > 1 else _single(list(own.values()))
    if held := [_origin(variable, values) for variable, values in context.items() if variable not in own]:
        where = " and ".join(held)
        wording = replace(
            wording, question=f"{wording.question} where {where}", effect=f"{wording.effect} where {where}"
        )
    cells = [[_level(factor, k) for k in factor.codes] for factor in factors]
    numbers = {variable.header for variable, values in own.items() if not values.levels}
    return Question(
        f"The term {quoted(' + '.join(map(name_of, tested)))}",
        columns,
        wording,
        np.array([", ".join(cell) for cell in zip(*cells, strict=True)], dtype=object) if cells else None,
        _cells(list(context.values())),
        predictor=numbers.pop() if len(numbers) == 1 else None,
        obstacle=next(filter(None, (_obstacle(term, coded) for term in tested)), ""),
    )


def _cells(variables: list[Coded]) -> np.ndarray:
    """The combinations of the variables' values if 90% of the samples have a replicate, or else of the factors."""
    every = renumbered(*(column for variable in variables for column in variable.columns.values()))
    factors = renumbered(0 * every, *(variable.codes for variable in variables if variable.levels))
    return every if np.mean(np.bincount(every)[every] == 1) <= 0.1 else factors


def _obstacle(term: Term, coded: dict[Variable, Coded]) -> str:
    """Say which combinations of an interaction's levels have no samples, or too few values of its numbers."""
    factors = tuple(variable for variable in term if coded[variable].levels)
    if len(term) == 1 or not factors:
        return ""
    cells = {name.replace(":", " with "): rows > 0 for name, rows in expand(factors, [], coded).items()}
    if empty := [name for name, rows in cells.items() if not rows.any()]:
        return f"no sample has {listed(empty)}"
    for variable in (variable for variable in term if variable not in factors):
        numbers = np.column_stack(list(coded[variable].columns.values()))
        if few := [
            name for name, rows in cells.items() if len(np.unique(numbers[rows], axis=0)) <= numbers.shape[1]
        ]:
            lack = (
                "too few values of {} for the curve"
                if numbers.shape[1] > 1
                else "one {} only, and so no slope"
            )
            return f"the samples with {listed(few)} have {lack.format(quoted(variable.header))}"
    return ""


def _origin(variable: Variable, values: Coded) -> str:
    """Where a variable's columns are all zero."""
    if variable.function in ("bs", "ns"):
        return f"{variable.header} is lowest"
    return f"{values.name} is {values.levels[0] if values.levels else 0}"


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
        slope = f"the change in log2 per unit of {last.name}"
        wording = Wording(f"with {last.name}", slope, f"rising with {last.name}", f"falling with {last.name}")
    for other in reversed(others):
        effect = wording.effect if other is others[-1] else f"[{wording.effect}]"
        if other.levels:
            base, level = _level(other, 0), _level(other, 1)
            change = f"{effect} in {level} minus that in {base}"
            up, down = (f"with {effect} {way} in {level} than in {base}" for way in ("higher", "lower"))
        else:
            change = f"the change in {effect} per unit of {other.name}"
            up, down = (f"with {effect} {way} with {other.name}" for way in ("rising", "falling"))
        names = " and ".join(variable.name for variable in others)
        wording = Wording(f"in how the effect of {last.name} depends on {names}", change, up, down)
    return wording


def _joint(tested: Sequence[Term], own: dict[Variable, Coded], size: int) -> Wording:
    """A curve is named by its column alone."""
    *others, last = own
    if not others and own[last].levels:
        return Wording(
            f"among the levels of {last.name}", f"log2(each level / {_level(own[last], 0)})", "", ""
        )
    name = " or ".join(":".join(variable.header for variable in term) for term in tested)
    question = f"with {name}"
    if others and len(tested) == 1 and size == math.prod(len(values.contrasts) for values in own.values()):
        question = f"in how the effect of {last.header} depends on {' and '.join(v.header for v in others)}"
    bases = " and ".join(_level(values, 0) for values in own.values() if values.levels)
    effect = f"each coefficient of {'the curve in ' * (not others)}{name}, in log2"
    return Wording(question, effect + f", measured from {bases}" * bool(bases), "", "")
