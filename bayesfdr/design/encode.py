"""From a plan to a `Design`, and the checks that what is tested can be told from everything else."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesfdr.design import Design, Hypothesis, conditions, formula, layout, numbered
from bayesfdr.design.plan import Plan
from bayesfdr.design.question import Question
from bayesfdr.design.terms import (
    Coded,
    Columns,
    Variable,
    code,
    expand,
    find_level,
    look_alike,
    name_of,
    rebased,
)
from bayesfdr.errors import BayesFDRWarning, InputError, TooFewSamples
from bayesfdr.files import limits
from bayesfdr.files.sheet import Sheet
from bayesfdr.notes import Note, Notes, listed, quoted

type Departing = Callable[[Design, dict[str, np.ndarray]], list[str]]
"""Names the columns of numbers from whose slope in a design the genes depart."""


@dataclass(frozen=True)
class Encoded:
    """A design, with the names of its parts."""

    design: Design
    question: Question
    covariates: list[str]  # a name for each column
    block: str | None  # the sheet's column
    adjusted: list[str]  # the other terms that were kept


@dataclass(frozen=True)
class _Nuisance:
    name: str
    columns: Columns
    codes: np.ndarray | None = None  # of a factor that may serve as the block
    required: bool = False  # whether to refuse it, or to leave it out, if it adds nothing
    shown: bool = True  # whether it is an adjustment, and not part of what the question means


def encode(sheet: Sheet, plan: Plan, departing: Departing | None, notes: Notes) -> Encoded:
    """Code a design, and refuse one in which what is tested cannot be estimated.

    `departing` asks the genes, which help to tell numbered batches from quantities.
    """
    involved = formula.involved(plan.tested, plan.formula)
    plain = (v.header for term in plan.terms for v in term if not v.function and v not in involved)
    doubtful = numbered.doubtful(sheet, plain)
    names = [header for header, numbers in doubtful.items() if numbered.counted(numbers)]
    try:
        if departing is not None and len(names) < len(doubtful):
            with warnings.catch_warnings(action="ignore", category=BayesFDRWarning):
                sloped = _encode(sheet, plan, names, Notes()).design
            names += departing(sloped, {h: numbers for h, numbers in doubtful.items() if h not in names})
        return _encode(sheet, plan, names, notes)
    except InputError as error:
        if not names:
            raise
        raise type(error)(
            f"{error}\nThe numbers in {listed(names)} were read as the names of batches. "
            f"For a quantity with one slope, write {quoted(f'numeric({names[0]})')}."
        ) from None


def _encode(sheet: Sheet, plan: Plan, categories: list[str], notes: Notes) -> Encoded:
    coded = _variables(sheet, plan, categories, notes)
    if plan.comparison:
        question = conditions.question(plan.comparison, sheet, notes)
    else:
        question = formula.question(plan.tested, plan.terms, coded, sheet, notes)
    terms = _nuisance(plan, question, coded)
    # The factor with most levels is kept as codes, which cost nothing however many there are.
    factors = [term for term in terms[: 1 if plan.block else None] if term.codes is not None and term.columns]
    block = max(factors, key=lambda term: len(term.columns), default=None)
    terms.sort(key=lambda term: term is not block)

    tested = np.column_stack(list(question.tested.values()))
    kept = _estimable(terms, question, tested, sheet, notes)
    covariates = {key: column for term in kept[bool(block) :] for key, column in term.columns.items()}
    design = Design(
        Hypothesis(tested),
        block.codes if block else None,
        np.column_stack([_standard(column) for column in covariates.values()]) if covariates else None,
        condition=question.cells,
    )
    if design.samples <= (size := design.nuisance.shape[1] + tested.shape[1]):
        raise TooFewSamples(
            f"The design has {size} terms for {design.samples} samples, which leaves nothing to "
            "estimate the noise from. Use fewer blocks or covariates, or add samples."
        )
    if plan.subject is not None:
        design = replace(design, subject=_subjects(sheet, plan.subject, design, question, notes))
    _report_overlap(design, question, [t.name for t in kept if t.shown], terms, notes)
    adjusted = [term.name for term in kept[bool(block) :] if term.shown]
    return Encoded(
        design, question, list(covariates), block.name if block and block.shown else None, adjusted
    )


def _variables(sheet: Sheet, plan: Plan, categories: list[str], notes: Notes) -> dict[Variable, Coded]:
    """Code each variable once, and say how it was read."""
    involved = formula.involved(plan.tested, plan.formula)
    coded = {}
    for variable in dict.fromkeys(variable for term in plan.terms for variable in term):
        header, cells = variable.header, sheet.columns[variable.header]
        named = header in plan.reference or (
            set(cells) == {"0", "1"} if variable in involved else header in categories
        )
        found = code(replace(variable, function=variable.function or "factor" * named), sheet)
        if alike := look_alike(found.levels):
            if any(variable in term for term in plan.tested):
                text = Note.of("similar levels", column=header, levels=alike)
                raise InputError(f"{text} Spell each one way, or give them clearly different names.")
            notes.add("similar levels", column=header, levels=alike)
        if header in plan.reference and found.levels:
            found = rebased(found, find_level(plan.reference[header], cells, header, "--reference", notes))
        elif variable in involved and found.levels:
            found = rebased(found, None)
            notes.add("reference", column=header, level=found.levels[0])
        elif not variable.function and found.levels:
            kind = "numbered levels" if header in categories else "categorical"
            notes.add(kind, column=header, levels=found.levels, other=f"numeric({header})")
        elif not variable.function:
            kind = "whole numbers" if numbered.doubtful(sheet, [header]) else "numeric"
            notes.add(kind, column=header, other=f"factor({header})")
        coded[variable] = found
    return coded


def _nuisance(plan: Plan, question: Question, coded: dict[Variable, Coded]) -> list[_Nuisance]:
    """The terms that are not tested. A block that the user named is the first."""
    terms, involved = [], set(formula.involved(plan.tested, plan.formula))
    for term in plan.terms:
        if term in plan.tested:
            continue
        written = term in plan.formula
        margin = any(set(term) < set(other) for other in plan.formula)
        factor = len(term) == 1 and coded[term[0]].levels and (written or term[0] == plan.block)
        codes = coded[term[0]].codes if factor else None
        shown = not (written and set(term) <= involved)
        terms.append(
            _Nuisance(name_of(term), expand(term, plan.terms, coded), codes, written and not margin, shown)
        )
    rest = [_Nuisance(c.name, c.contrasts, c.codes if c.levels else None, shown=False) for c in question.rest]
    return [*terms, *rest]


def _matrix(terms: list[_Nuisance], last: np.ndarray) -> np.ndarray:
    columns = np.column_stack([*(column for term in terms for column in term.columns.values()), last])
    return layout.terms(len(columns), None, columns * (np.ptp(columns, axis=0) > 0))


def _colliding(terms: list[_Nuisance], columns: np.ndarray) -> list[str]:
    """Name a smallest set of the terms that explains as much of `columns` as all of them do."""

    def left(among: list[_Nuisance]) -> int:
        return layout.independent(_matrix(among, columns))[-columns.shape[1] :].sum()

    least = left(terms)
    for term in reversed(terms):
        if left(fewer := [other for other in terms if other is not term]) == least:
            terms = fewer
    return list(dict.fromkeys(term.name for term in terms))


def _estimable(
    terms: list[_Nuisance], question: Question, tested: np.ndarray, sheet: Sheet, notes: Notes
) -> list[_Nuisance]:
    """Keep the columns that those before them do not explain. The tested ones come last, and must all stay."""
    limits.check("blocks and covariate levels", 1 + sum(len(term.columns) for term in terms), "The design")
    new = iter(layout.independent(_matrix(terms, tested))[1:])
    kept: list[_Nuisance] = []
    for term in terms:
        if columns := {key: column for key, column in term.columns.items() if next(new)}:
            kept.append(replace(term, columns=columns))
        elif not any(map(np.ptp, term.columns.values())):
            notes.add("constant term", term=term.name)
        elif term.shown:
            others = _colliding(kept, np.column_stack(list(term.columns.values())))
            if term.required:
                raise TooFewSamples(
                    f"The term {quoted(term.name)} cannot be estimated, because it follows from {listed(others)}. "
                    "Take it out of the formula."
                )
            notes.add("redundant term", term=term.name, others=others)
    if not all(new):
        raise _confounded(question, _colliding(kept, tested), sheet)
    return kept


def _confounded(question: Question, names: list[str], sheet: Sheet) -> InputError:
    if question.obstacle:
        return TooFewSamples(
            f"{question.name} cannot be estimated, because {question.obstacle}. Test a smaller term, keep the "
            "other samples with --where, or give each combination a condition of its own and use --contrast."
        )
    if not names:
        return InputError(
            f"{question.name} cannot be estimated, because its columns collide: {listed(question.tested)}. "
            "Give an interaction its main effects, as 'a * b' does, and test nothing twice."
        )
    *before, last = names
    text = f"{question.name} is fully confounded with {quoted(last)}"
    text += f" together with {listed(before)}" * bool(before) + ", so their effects cannot be told apart"
    remedy = "Leave that column out only if it has no effect of its own, or add samples that mix the two."
    if question.group is None or last not in sheet.columns:
        return TooFewSamples(f"{text}. {remedy}")
    table = pd.crosstab(
        pd.Series(sheet.columns[last], name=last), pd.Series(question.group, name="condition")
    )
    if ((table > 0).sum() > 1).all() and not before:
        remedy = (
            f"If {quoted(last)} names individuals that were sampled repeatedly, give it as --subject instead, "
            f"or as --merge if the repeats are technical. {remedy}"
        )
    return TooFewSamples(f"{text}:\n{table.to_string(max_rows=12)}\n{remedy}")


def _standard(column: np.ndarray) -> np.ndarray:
    """Leave an indicator as it is, and give numbers a mean of 0 and an sd of 1."""
    return column if np.isin(column, (0, 1)).all() else (column - column.mean()) / column.std()


def _subjects(
    sheet: Sheet, header: str, design: Design, question: Question, notes: Notes
) -> np.ndarray | None:
    """Number the subjects, if the design leaves any variance between them to learn."""
    codes, subjects = pd.factorize(np.array(sheet.columns[header], dtype=object))
    if len(subjects) == design.samples:
        notes.add("one sample a subject", column=header)
        return None

    def between(matrix: np.ndarray) -> int:
        """The degrees of freedom between subjects that are left by the columns of a full-rank matrix."""
        matrix = matrix / np.linalg.norm(matrix, axis=0)
        within = matrix - pd.DataFrame(matrix).groupby(codes).transform("mean").to_numpy()
        return len(subjects) + np.linalg.matrix_rank(within, tol=1e-7) - matrix.shape[1]

    if not between(design.nuisance):
        notes.add("subjects absorbed", column=header)
        return None
    if not between(np.column_stack([design.nuisance, design.hypothesis.columns])):
        raise TooFewSamples(
            f"{question.name} cannot be told from the differences between the {len(subjects)} subjects in "
            f"{quoted(header)}, however often each was sampled. Each condition needs at least 2 subjects."
        )
    spanning = (
        None if question.group is None else (pd.Series(question.group).groupby(codes).nunique() > 1).sum()
    )
    notes.add("subjects", count=design.samples, subjects=len(subjects), column=header, spanning=spanning)
    return codes.astype(np.int64)


def _report_overlap(
    design: Design, question: Question, names: list[str], terms: list[_Nuisance], notes: Notes
) -> None:
    """Warn if adjusting for `names` loses a tenth or more of the information on the tested columns.

    The terms that are part of the question count in both fits, even where a block has absorbed them.
    """
    if not names:
        return
    tested = design.hypothesis.columns

    def information(matrix: np.ndarray) -> np.ndarray:
        return np.square(tested - matrix @ np.linalg.lstsq(matrix, tested)[0]).sum(axis=0)

    unadjusted = _matrix([term for term in terms if not term.shown], np.empty((design.samples, 0)))
    lost = 1 - np.mean(information(design.nuisance) / information(unadjusted))
    if lost < 0.1:
        return
    notes.add("partly confounded", question=question.name, terms=names, share=lost)
    if design.block is not None and (treated := design.hypothesis.groups) is not None:
        sizes = np.bincount(design.block).tolist(), np.bincount(design.block, treated).astype(int).tolist()
        if (ways := math.prod(map(math.comb, *sizes))) < 1000:
            notes.add("few labellings", count=ways)
