"""The protein tables of proteomics programs: one quantity, without decoys and contaminants."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.cells import MISSING, folded
from bayesfdr.files.numbers import as_text, numbers
from bayesfdr.files.readers import olink, programs
from bayesfdr.files.readers.contents import Contents, Request
from bayesfdr.files.readers.layout import ANNOTATION, find
from bayesfdr.files.readers.programs import Program
from bayesfdr.notes import Note, Notes, attach, listed, quoted

type Columns = dict[int, str]
"""Positions in a table, and the names that those columns are to have."""


def recognise(table: pd.DataFrame, name: str, request: Request) -> Contents | None:
    """Read a table whose headers are those of a proteomics program.

    Its columns of quantities tell which. Ids do so only without those, as two programs spell theirs alike.
    """
    if (contents := _perseus(table, request)) is not None:
        return contents
    table, values = olink.prepare(table, name)
    possible = [program for program in programs.PROGRAMS if find(table, program.ids)]
    for program in possible:
        if find(table, program.runs) and find(table, program.long):
            return _long(table, program, name, request)
        if (families := _families(table, program, request)) and not find(table, program.finer):
            return _wide(table, program, families, name, request)
    named = next((program for program in possible if program.own_id), None)
    if named and not find(table, named.finer):
        return _wide(table, replace(named, values=values or named.values), {}, name, request)
    return _flagged(table)


def _flagged(table: pd.DataFrame) -> Contents | None:
    """MaxQuant's tables of peptides and sites are plain ones, but for their decoys and contaminants."""
    flags = find(table, programs.MAXQUANT_FLAGS)
    if len(flags) < 2:
        return None
    marked = np.any([_text(table, j) == "+" for j in flags], axis=0)
    contents = Contents("table", table[~marked].reset_index(drop=True))
    contents.note("flagged rows", count=marked.sum(), columns=table.columns[flags])
    return contents


def _text(table: pd.DataFrame, j: int) -> pd.Series:
    return pd.Series(pd.array(as_text(table.iloc[:, j]), dtype="str"), table.index)


def _families(table: pd.DataFrame, program: Program, request: Request) -> dict[str, Columns]:
    """Sort the columns by quantity. Each is named as the sheet names it, or else by its shortest name."""
    names = set(map(folded, request.names))
    longest_first = sorted(program.wide, key=len, reverse=True)  # "Intensity" ends "MaxLFQ Intensity"
    families: dict[str, Columns] = {family: {} for family in program.wide}
    for j, header in enumerate(table.columns):
        for family in longest_first if len(header) < 1000 else []:
            if parts := re.fullmatch(program.wide[family], header, re.IGNORECASE):
                spellings = [header, *parts.groups()]
                families[family][j] = next((s for s in spellings if folded(s) in names), spellings[-1])
                break
    return {family: columns for family, columns in families.items() if columns}


def _chosen(offered: list[str], asked: str | None, name: str) -> str:
    if asked is None:
        return offered[0]
    found = [family for family in offered if folded(family) == folded(asked)]
    found += [family for family in offered if folded(asked) in map(folded, re.split(r"[ .]", family))]
    if not found:
        remedy = f"--intensity may be {listed(offered, 8)}" if offered else "Leave --intensity out"
        raise InputError(f"{name} has no {quoted(asked)} columns. {remedy}.")
    return found[0]


def _wide(
    table: pd.DataFrame, program: Program, families: dict[str, Columns], name: str, request: Request
) -> Contents:
    # A sheet that gives whole headers as sample names has chosen their columns.
    whole = set(find(table, request.names))
    named = [family for family, columns in families.items() if whole.intersection(columns)]
    if request.intensity is None and (not families or (len(whole) > 1 and not named)):
        contents = _proteins(table, program, dict(enumerate(table.columns)), request)
        # The program's own table would have its quantities' headers, so this one may have been transformed.
        return replace(contents, values=None) if program.wide else contents
    family = _chosen((named if request.intensity is None else []) or list(families), request.intensity, name)
    contents = _proteins(table, program, families[family], request)
    contents.note("quantity", program=program.name, quantity=family)
    return contents


def _long(table: pd.DataFrame, program: Program, name: str, request: Request) -> Contents:
    """Give each run a column. A protein's quantity is repeated in the row of each of its precursors."""
    offered = [table.columns[j] for j in find(table, program.long)]
    quantity = _chosen(offered, request.intensity, name)
    unwanted, notes = _unwanted(table, program)
    for headers, most in program.most.items():
        columns = {
            j: numbers(table.iloc[:, [j]], request.decimal, small=True)[:, 0] for j in find(table, headers)
        }
        if (j := next((j for j, q in columns.items() if (q > 0).any()), None)) is not None:
            if count := np.count_nonzero((columns[j] > most) & ~unwanted):
                notes.add("doubtful rows", count=count, column=table.columns[j], most=most)
            unwanted |= columns[j] > most
    table = table[~unwanted].reset_index(drop=True)
    ids, runs = (_text(table, find(table, headers)[0]) for headers in (program.ids, program.runs))
    values = table.iloc[:, find(table, [quantity])[0]]
    absent = values.isna() if values.dtype.kind in "fiu" else values.str.strip().str.lower().isin(MISSING)

    protein, (run, run_names) = pd.factorize(ids, sort=True)[0], pd.factorize(runs)
    cells = pd.DataFrame({"protein": protein, "run": run, "value": values})[~absent].drop_duplicates()
    # Two values for one protein and run make two columns of that name, which is refused if it is compared.
    key = cells["run"] + len(run_names) * cells.groupby(["protein", "run"]).cumcount()
    keys = np.union1d(key, run)  # a run without any value still has its column
    firsts = np.unique(protein, return_index=True)[1]
    limits.check_shape(len(firsts), len(keys), name)
    rows = np.full((len(keys), len(firsts)), -1)
    rows[np.searchsorted(keys, key), cells["protein"]] = cells.index
    wide = pd.DataFrame({k: values.array.take(own, allow_fill=True) for k, own in enumerate(rows)})
    wide.columns = run_names[keys % len(run_names)]

    described = table.iloc[firsts, find(table, [*program.ids, *program.annotations, *request.columns])]
    described = described.reset_index(drop=True)
    if counts := find(table, programs.PEPTIDE_COUNTS):
        described["Peptides"] = table.iloc[firsts, counts[0]].array
    elif sequences := find(table, programs.SEQUENCES):
        described["Peptides"] = table.iloc[:, sequences[0]].groupby(protein).nunique().array
    matrix = pd.concat([described, wide], axis=1)
    matrix.attrs = table.attrs
    contents = _proteins(matrix, program, dict(enumerate(wide.columns, described.shape[1])), request)
    attach(contents.matrix.attrs, Note.of("quantity by run", program=program.name, quantity=quantity), *notes)
    if folded(quantity) == folded(programs.CONCENTRATION):
        contents.values = "linear"
    for j in find(table, programs.CONDITIONS):
        sheet = pd.DataFrame({"sample": runs, "condition": _text(table, j)})
        contents.samples = sheet.drop_duplicates(ignore_index=True)
    return contents


def _unwanted(table: pd.DataFrame, program: Program) -> tuple[np.ndarray, Notes]:
    """Mark the rows to leave out, and count the proteins that go with them."""
    ids = [_text(table, j) for j in find(table, program.ids)]
    unwanted = np.zeros(len(table), bool)
    counts = {}
    for reason, (headers, flag, tag) in programs.UNWANTED.items():
        marks = [_text(table, j).str.contains(flag) for j in find(table, headers)[:1]]
        if not marks and tag:
            marks = [column.str.contains(tag) for column in ids]
        if (marked := np.any(marks, axis=0) & ~unwanted).any():
            before = ids[0][~unwanted].nunique()
            unwanted |= marked
            counts[reason] = before - ids[0][~unwanted].nunique()
    if (nameless := (ids[0] == "").to_numpy()).any() and not nameless.all():  # totals, units and the like
        counts["without an id"] = int((nameless & ~unwanted).sum())
        unwanted |= nameless
    counts = {reason: count for reason, count in counts.items() if count}
    return unwanted, Notes([Note.of("unwanted proteins", counts=counts)] if counts else [])


def _proteins(table: pd.DataFrame, program: Program, samples: Columns, request: Request) -> Contents:
    """Keep the id, the annotations, the number of peptides and the samples, for the rows that are wanted."""
    unwanted, notes = _unwanted(table, program)
    described = find(table, program.ids)[:1] + find(table, [*program.annotations, *request.columns])
    columns = {j: table.columns[j] for j in described} | samples
    counts = find(table, programs.PEPTIDE_COUNTS)[:1]
    if counts and counts[0] not in described:
        columns.pop(counts[0], None)
    kept = table[~unwanted]
    # A table by precursor repeats each protein's row.
    if _text(kept, described[0]).duplicated().any():
        kept = kept[~kept.iloc[:, list(columns)].set_axis(range(len(columns)), axis=1).duplicated()]
    matrix = kept.iloc[:, list(columns)].set_axis(list(columns.values()), axis=1).reset_index(drop=True)
    matrix.attrs = table.attrs | {"feature": "protein"}
    attach(matrix.attrs, *notes)
    contents = Contents(program.name, matrix, program.values)
    for j in counts:
        peptides = pd.to_numeric(_text(kept, j).str.replace(r",0+$", "", regex=True), errors="coerce")
        if np.isfinite(peptides).all():
            matrix["peptides"] = peptides.to_numpy(dtype=float).clip(1)
            matrix.attrs["gene_covariates"] = ["peptides"]
        else:
            contents.note("no peptide counts", column=table.columns[j])
    return contents


def _perseus_rows(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Take out the rows, below the header, in which Perseus gives each column's type and describes the samples."""
    for start in range(min(2, table.shape[1])):  # R's write.csv puts row numbers first
        if _text(table[:1], start).str.startswith(ANNOTATION).any():
            table = table.iloc[:, start:]
            described = _text(table, 0).str.startswith(ANNOTATION)
            rows = {}
            for first, *others in table[described].to_numpy(dtype=object).tolist():
                key, _, cell = first.removeprefix(ANNOTATION).partition("}")
                rows[key] = [cell, *others]
            return table[~described].reset_index(drop=True), rows
    return table, {}


def _perseus(table: pd.DataFrame, request: Request) -> Contents | None:
    """The samples have the type E. Without a row of types, they are the columns whose header gives no other."""
    table, rows = _perseus_rows(table)
    prefixes = [re.match(r"([TNCM])(: |\.\.)", header) for header in table.columns]  # "N: Peptides"
    types = [kind.strip() for kind in rows.get("Type", [])]
    headers = [h[prefix.end() :] if prefix else h for h, prefix in zip(table.columns, prefixes, strict=True)]
    # Samples may have names such as "T: liver" too, so the prefixes are types only if a known id has one.
    known = {folded(header) for program in programs.PROGRAMS for header in program.ids}
    if not types and any(p and folded(h) in known for h, p in zip(headers, prefixes, strict=True)):
        types = [prefix[1] if prefix else "E" for prefix in prefixes]
    if "E" not in types:
        return Contents("Perseus", table) if rows else None
    table = table.set_axis(headers, axis=1)

    samples = {j: header for j, header in enumerate(headers) if types[j] == "E" and header}
    for family in _families(table, programs.MAXQUANT, request).values():
        samples = {j: family[j] for j in samples} if samples.keys() <= family.keys() else samples
    texts = tuple(header for header, kind in zip(headers, types, strict=True) if kind == "T")
    ids = [headers[j] for program in programs.PROGRAMS for j in find(table, program.ids)] or texts[:1]
    if not ids:
        return Contents("Perseus", table)
    contents = _proteins(table, Program("Perseus", tuple(ids), texts), samples, request)
    sheet = {key[2:]: [cells[j] for j in samples] for key, cells in rows.items() if key[:2] in ("C:", "N:")}
    own = pd.DataFrame(sheet | {"sample": list(samples.values())}) if sheet else None
    return replace(contents, values=None, samples=own)  # its values may or may not have been logged
