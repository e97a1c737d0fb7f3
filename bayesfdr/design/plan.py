"""The options that describe a design, checked against each other and found among the sheet's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bayesfdr.design import conditions, formula
from bayesfdr.design.conditions import Comparison
from bayesfdr.design.terms import Term, Variable, name_of
from bayesfdr.errors import InputError
from bayesfdr.files.cells import label
from bayesfdr.files.sheet import Sheet
from bayesfdr.notes import Notes, quoted


@dataclass(frozen=True)
class Plan:
    """A design in terms of the sheet's columns. Either ``comparison`` or ``tested`` says what is tested."""

    comparison: Comparison | None
    tested: list[Term]
    formula: list[Term]
    reference: dict[str, str]
    block: Variable | None
    covariates: list[Variable]
    subject: str | None

    @property
    def terms(self) -> list[Term]:
        """Every term but the comparison."""
        named = [(variable,) for variable in (self.block, *self.covariates) if variable]
        return list(dict.fromkeys([*named, *self.formula]))

    @property
    def defining(self) -> list[str]:
        """The columns that say what was done to a sample."""
        if self.comparison:
            return [self.comparison.header]
        return [variable.header for variable in formula.involved(self.tested, self.formula)]

    @property
    def headers(self) -> list[str]:
        """The columns that the terms and the subjects need."""
        headers = [variable.header for term in self.terms for variable in term]
        return list(dict.fromkeys(headers if self.subject is None else [*headers, self.subject]))


def make_plan(
    sheet: Sheet,
    notes: Notes,
    *,
    control: object,
    treatment: object,
    contrast: str | None,
    design: str | None,
    test: str | None,
    reference: Mapping[str, object] | None,
    block: str | None,
    covariates: Sequence[str],
    subject: str | None,
    condition_column: str | None,
) -> tuple[Sheet, Plan]:
    """Give the samples that the design uses, and the design."""
    for option, text in (("contrast", contrast), ("design", design), ("test", test)):
        if not isinstance(text, str | None):
            raise InputError(f"{option}= takes one text, not {quoted(text)}. Make one experiment for each.")
    if not isinstance(reference, Mapping | None):
        raise InputError(f"reference= takes a dict such as {{'genotype': 'WT'}}, not {quoted(reference)}.")
    paired = control is not None or treatment is not None
    if paired + (contrast is not None) + (test is not None) > 1:
        raise InputError("Give only one of: --control with --treatment, --contrast, and --test.")
    if design is None and (test is not None or reference):
        raise InputError("--test and --reference go with a formula. Give it with --design.")

    terms = [] if design is None else formula.parse(design, sheet, "--design")
    comparison, tested = None, []
    if contrast is not None:
        sheet, comparison = conditions.contrast(sheet, contrast, condition_column, notes)
    elif paired or design is None:
        sheet, comparison = conditions.two_groups(sheet, control, treatment, condition_column, notes)
    else:
        tested = formula.tested_terms(test, terms, sheet)
    if comparison:
        own = [term for term in terms if comparison.header in (variable.header for variable in term)]
        if crossed := [term for term in own if len(term) > 1]:
            raise InputError(
                f"With {quoted(name_of(crossed[0]))} in the design, the conditions have no one difference. "
                "Name the term to test with --test, or give each combination a condition of its own."
            )
        terms = [term for term in terms if term not in own]

    bases = {sheet.header(key, "--reference"): label(level) for key, level in (reference or {}).items()}
    if unused := bases.keys() - {variable.header for term in terms for variable in term}:
        raise InputError(
            f"--reference names {quoted(min(unused))}, which is no factor of the design. Leave it out."
        )
    plan = Plan(
        comparison,
        tested,
        terms,
        bases,
        None if block is None else Variable(sheet.header(block, "--block"), "factor"),
        [Variable.find(text, sheet, "--covariate") for text in covariates],
        None if subject is None else sheet.header(subject, "--subject"),
    )
    return sheet, plan
