"""``bayesfdr select``: the predictors of a regression, at a false discovery rate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from bayesfdr.cli.console import say, show
from bayesfdr.cli.options import Decimal, Fdr, Out, Seed, Table, Threads, Worksheet
from bayesfdr.cli.publish import check_folder, write_files
from bayesfdr.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

TABLE, RESULT = FILES = ("selection.tsv", "selection.nc")
MOST_LEVELS = 20
MOST_SHOWN = 20


def select(
    table: Table,
    response: Annotated[str, Option(metavar="COLUMN", help="The column to explain.")],
    out: Out,
    predictors: Annotated[
        list[str] | None,
        Option("--predictor", metavar="COLUMN", help="A candidate; repeatable.  [default: all the others]"),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Not a candidate; repeatable.")
    ] = None,
    fdr: Fdr = 0.05,
    rule: Annotated[
        str, Option(metavar="posterior_mean|step_up", help="How the list is cut.")
    ] = "posterior_mean",
    tau: Annotated[
        float | None, Option(metavar="SD", help="The spike's sd, standardised.  [default: suits the data]")
    ] = None,
    c: Annotated[float | None, Option("--c", metavar="RATIO", help="The slab's sd over the spike's.")] = None,
    draws: Annotated[int, Option(metavar="N", help="Draws kept from each of four chains.")] = 1000,
    seed: Seed = 0,
    threads: Threads = None,
    worksheet: Worksheet = None,
    decimal: Decimal = None,
) -> None:
    """Select the predictors of a linear regression at a given FDR.

    The table has one row for each observation. Writes selection.tsv and selection.nc, both or neither.
    """
    check_folder(out, FILES, [table])
    x, y = _read(table, response, predictors or [], exclude or [], worksheet, decimal)

    from bayesfdr import selection

    say(f"Regressing {y.name!r} on {x.shape[1]:,} predictors, with {len(y):,} observations")
    result = selection.select(x, y, fdr, seed, rule=rule, tau=tau, c=c, draws=draws, threads=threads)
    _publish(result, out)


def _read(
    table: Path,
    response: str,
    wanted: list[str],
    exclude: list[str],
    worksheet: str | None,
    decimal: str | None,
) -> tuple["pd.DataFrame", "pd.Series"]:
    """The predictors and the response. A column of text becomes an indicator for each level but its first."""
    import pandas as pd

    from bayesfdr.files.cells import MISSING, folded, is_number
    from bayesfdr.files.numbers import labels, numbers
    from bayesfdr.files.readers.table import read_table
    from bayesfdr.files.sheet import SAMPLE_HEADERS, find_column
    from bayesfdr.notes import listed, quoted

    frame = read_table(table, worksheet=worksheet, expected=[response, *wanted, *exclude])
    for note in frame.attrs["notes"]:
        say(note)
    headers = list(frame.columns)
    target = find_column(headers, response, "table", "--response")
    named = {find_column(headers, name, "table", "--predictor") for name in wanted}
    if target in named:
        raise InputError(f"{quoted(response)} is both the response and a --predictor. Give it as one only.")
    dropped = {target, *(find_column(headers, name, "table", "--exclude") for name in exclude)}

    numeric, indicators = [target], {}
    for position in sorted((named or set(range(len(headers)))) - dropped):
        header, cells = headers[position], labels(frame.iloc[:, position])
        known = [cell for cell in cells if cell.lower() not in MISSING - {"none"}]
        is_text = bool(known) and not any(map(is_number, known))
        levels = sorted(set(known))
        names_rows = is_text or (position == 0 and folded(header) in SAMPLE_HEADERS)
        if not named and names_rows and len(levels) == len(cells):
            say(f"Column {quoted(header)} names the observations and is not a predictor.")
        elif not is_text:
            numeric.append(position)
        elif len(levels) > MOST_LEVELS:
            raise InputError(
                f"Column {quoted(header)} holds {len(levels)} different texts ({listed(levels, 3)}), and a "
                f"category may have {MOST_LEVELS}. Leave it out with --exclude, or make its cells numbers."
            )
        else:
            say(f"Column {quoted(header)} is a category; each level is compared with {quoted(levels[0])}.")
            category = pd.Series(cells).where(lambda column, levels=levels: column.isin(levels))
            for level in levels[1:]:
                indicators[f"{header}={level}"] = category.eq(level).astype(float).where(category.notna())

    values = pd.DataFrame(numbers(frame.iloc[:, numeric], decimal), columns=[headers[j] for j in numeric])
    values = pd.concat([values, pd.DataFrame(indicators, index=values.index)], axis=1)
    values.index += 1
    return values.iloc[:, 1:], values.iloc[:, 0]


def _publish(result: "xr.DataTree", out: Path) -> None:
    selection = result["selection"].to_dataset()
    rows = selection.to_dataframe().reset_index().sort_values("prob_included", ascending=False, kind="stable")
    write_files(out, {TABLE: rows, RESULT: result})

    chosen = rows.loc[rows["selected"], ["predictor", "prob_included", "coefficient"]]
    show(f"{len(chosen):,} of {len(rows):,} predictors are selected at an FDR of {selection.attrs['fdr']:g}.")
    if len(chosen):
        show(chosen.to_string(index=False, max_rows=MOST_SHOWN, float_format="{:.3g}".format))
    show(
        f"R-hat is at most {selection.attrs['max_rhat']:.3f}, and the Monte Carlo error of a probability at "
        f"most {rows['prob_error'].max():.3f}.\nWrote {', '.join(FILES)} in {out}"
    )
