"""``bayesfdr adjust``: q-values, local FDRs and shrunken values for a table that already has its tests."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import Decimal, Fdr, Pi0, Table, Worksheet
from bayesfdr.errors import InputError
from bayesfdr.output.atomic import check_destination

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

P_HEADERS = ("p", "pvalue", "pvalues", "pval", "pvals", "rawp")
ADJUSTED = ("adj", "fdr", "qval", "bonferroni")


def adjust(
    table: Table,
    out: Annotated[Path, Option(metavar="FILE", help="The table with the new columns; .tsv or .csv.")],
    p_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Unadjusted p-values.  [default: p, pvalue or the like]")
    ] = None,
    statistic_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Statistics to shrink, N(0, 1) under the null.")
    ] = None,
    fdr: Fdr = 0.05,
    pi0: Pi0 = None,
    spade: Annotated[int, Option(min=1, max=3, metavar="1|2|3", help="The variant of SPADE.")] = 1,
    form: Annotated[
        str, Option(metavar="weighted|printed", help="The form of double shrinkage.")
    ] = "weighted",
    worksheet: Worksheet = None,
    decimal: Decimal = None,
) -> None:
    """Add q-values, local FDRs and shrunken values to a table of tests.

    Give every test, not only the significant ones. P-values gain the columns q_value, called, local_fdr and
    spade; statistics gain the column shrunken.
    """
    if out.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"The table is written as text, not as the workbook {out}. Name it .tsv or .csv.")
    check_destination(out, [table])
    from bayesfdr.estimators.values import check_choice
    from bayesfdr.files.numbers import numbers
    from bayesfdr.files.readers.table import read_table
    from bayesfdr.files.sheet import find_column
    from bayesfdr.output.tables.tsv import write_table

    check_choice("--form", form, ("weighted", "printed"))
    expected = [name for name in (p_column, statistic_column) if name] or P_HEADERS
    frame = read_table(table, worksheet=worksheet, expected=expected)
    for note in frame.attrs["notes"]:
        say(note)
    headers = list(frame.columns)

    def column(name: str, option: str) -> "np.ndarray":
        position = find_column(headers, name, "table", option)
        return numbers(frame.iloc[:, [position]], decimal, small=True)[:, 0]

    if p_column is None:
        p_column = _usual_p_column(headers, needed=statistic_column is None)
    p = None if p_column is None else column(p_column, "--p-column")
    statistics = None if statistic_column is None else column(statistic_column, "--statistic-column")

    added: dict[str, Any] = {}
    summary: list[str] = []
    if p is not None:
        added, summary = _from_p_values(p, str(p_column), fdr, pi0, spade)
    if statistics is not None:
        from bayesfdr.shrinkage import double_shrink

        added["shrunken"] = double_shrink(statistics, pi0=pi0, form=form)
        summary.append(f"Shrank {statistic_column!r} in the {form} form, taking its null to be N(0, 1).")
    names = _append(frame, added)
    write_table(frame, out)
    show("\n".join([*summary, f"Wrote {out}, with the new columns {', '.join(names)}."]))


def _usual_p_column(headers: list[str], *, needed: bool) -> str | None:
    from bayesfdr.files.cells import folded, is_number
    from bayesfdr.notes import listed

    usual = [header for header in headers if folded(header) in P_HEADERS]
    if len(usual) == 1:
        return usual[0]
    if not needed:
        return None
    if any(map(is_number, headers)):
        raise InputError(
            f"The table seems to have no header: its first line is {listed(headers)}. "
            "Add a line of names, with p above the p-values, or name the column with --p-column."
        )
    raise InputError(
        f"Cannot tell which column holds the p-values. The columns are {listed(headers, 12)}. "
        "Name one with --p-column, or a column of statistics with --statistic-column."
    )


def _from_p_values(
    p: "np.ndarray", name: str, fdr: float, pi0: float | str | None, variant: int
) -> tuple[dict[str, Any], list[str]]:
    import numpy as np

    from bayesfdr import estimators
    from bayesfdr.estimators.values import probabilities
    from bayesfdr.files.cells import folded

    tests = probabilities(p, f"p-values in column {name!r}").known.size
    from bayesfdr import shrinkage

    if "unadj" not in folded(name) and any(word in folded(name) for word in ADJUSTED):
        say(f"Warning: {name!r} looks like a column that is already adjusted. Give the raw p-values.")
    share = estimators.estimate_pi0(p, pi0)
    spade_share = estimators.estimate_pi0(p, pi0 if isinstance(pi0, float) else shrinkage.SPADE_PI0[variant])
    for note in dict.fromkeys(str(each.note) for each in (share, spade_share) if each.note):
        say(f"Warning: {note}")
    q = estimators.q_values(p, share.value)
    added = {"q_value": q, "called": q <= fdr, "local_fdr": estimators.local_fdr(p, share.value)}
    if tests >= shrinkage.MIN_TESTS:
        added["spade"] = shrinkage.spade(p, pi0=spade_share.value)
    else:
        added["spade"] = np.nan
        say(f"Warning: SPADE needs {shrinkage.MIN_TESTS} p-values; its column is empty.")
    summary = [
        f"{np.count_nonzero(q <= fdr):,} of {tests:,} tests in {name!r} are called at an FDR of {fdr:g}.",
        f"pi0 is {share.value:.3f} ({share.method}).",
    ]
    if tests < p.size:
        summary.append(f"{p.size - tests:,} row(s) have no p-value and do not count as tests.")
    return added, summary


def _append(frame: "pd.DataFrame", added: dict[str, Any]) -> list[str]:
    """Add columns, under other names where the table already has theirs."""
    prefix = ""
    while any(prefix + name in frame.columns for name in added):
        prefix += "new_"
    for name, values in added.items():
        frame[prefix + name] = values
    return [prefix + name for name in added]
