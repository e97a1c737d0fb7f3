"""What a run leaves behind: its files, and its summary in the terminal."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesfdr.cli.console import say, show
from bayesfdr.cli.publish import write_files

if TYPE_CHECKING:
    import xarray as xr

    from bayesfdr.output.findings import Findings

TABLE, RESULT, REPORT, NORMALIZED, RANKING = FILES = (
    "results.tsv",
    "result.nc",
    "report.html",
    "normalized.tsv",
    "ranking.rnk",
)
WORKBOOK, OVERLAP, GENE_SETS = "results.xlsx", "overlap.tsv", "gene_sets.tsv"
MOST_PAIRS = 10  # in the terminal, those that share most; the page has all


def files(excel: bool = False, folders: Sequence[str] = (), sets: bool = False) -> list[str]:
    """What a run writes. Several analyses have one of the `folders` each."""
    names = [*FILES, *[GENE_SETS] * sets, *[WORKBOOK] * excel]
    if not folders:
        return names
    return [REPORT, OVERLAP] * (len(folders) > 1) + [
        f"{folder}/{name}" for folder in folders for name in names
    ]


def publish(result: "xr.DataTree", out: Path, excel: bool = False) -> None:
    """Write a result's files, all or none, and print its summary."""
    say("Writing the table and the report")
    from bayesfdr.output.findings import Findings
    from bayesfdr.output.text import summary

    found = Findings(result)
    write_files(out, written := _contents(found, excel))
    show(f"\n{summary.text(found)}")
    show(f"\nWrote {', '.join(written)} in {out}")
    _name_stale_files(out, list(written), [])


def publish_several(results: Mapping[str, "xr.DataTree"], out: Path, excel: bool = False) -> None:
    """Write each result's files in the subfolder of its name, and a page and a table that compare them."""
    say("Writing the tables and the reports")
    from bayesfdr.output.findings import Findings
    from bayesfdr.output.page.overlap import Overlap, overlap_report
    from bayesfdr.output.text import summary

    each = {folder: Findings(result) for folder, result in results.items()}
    written: dict[str, Any] = {}
    if overlap := Overlap(each) if len(each) > 1 else None:
        written = {REPORT: partial(overlap_report, each, linked=True), OVERLAP: overlap.table()}
    matrices: dict[str, Any] = {}  # the contrasts of one design share their largest file
    for folder, found in each.items():
        own = _contents(found, excel, linked=bool(overlap))
        if same := next((name for name, matrix in matrices.items() if matrix.equals(own[NORMALIZED])), None):
            own[NORMALIZED] = Path(same, NORMALIZED)
        else:
            matrices[folder] = own[NORMALIZED]
        written |= {f"{folder}/{name}": content for name, content in own.items()}
    write_files(out, written)
    for folder, found in each.items():
        show(f"\n== {folder} ==\n{summary.text(found)}")
    if overlap:
        show(f"\n== Overlap ==\n{overlap.headline()}.")
        for first, second, both, opposite in sorted(overlap.pairs(), key=lambda pair: -pair.both)[
            :MOST_PAIRS
        ]:
            against = f", {opposite:,} in opposite directions" if opposite else ""
            show(f"{first} and {second} share {both:,}{against}.")
    also = f"{REPORT}, {OVERLAP} and the folders" if overlap else "the folder"
    show(f"\nWrote {also} {', '.join(each)} in {out}")
    _name_stale_files(out, list(written), list(each))


def _contents(found: "Findings", excel: bool, linked: bool = False) -> dict[str, Any]:
    from bayesfdr.output.page.report import report
    from bayesfdr.output.tables.exports import normalized, ranking
    from bayesfdr.output.tables.gene_sets import enrichment
    from bayesfdr.output.tables.table import table
    from bayesfdr.output.tables.tsv import write_table
    from bayesfdr.output.tables.workbook import workbook

    contents = {
        TABLE: table(found),
        RESULT: found.result,
        REPORT: partial(report, found, linked=linked),
        NORMALIZED: normalized(found.data).reset_index(allow_duplicates=True),
        RANKING: partial(write_table, ranking(found).reset_index(), header=False),
    }
    if "gene_sets" in found.result.children:
        contents[GENE_SETS] = enrichment(found.result)
    return contents | ({WORKBOOK: partial(workbook, found)} if excel else {})


def _name_stale_files(out: Path, written: list[str], folders: list[str]) -> None:
    """An earlier run's file may hold someone's notes, so it stays; but it must not pass for this run's."""
    possible = dict.fromkeys([*files(True, sets=True), OVERLAP, *files(True, folders, True)])
    stale = [name for name in possible if name not in written and (out / name).exists()]
    earlier = {path.parent for name in (TABLE, RESULT) for path in out.glob(f"[!.]*/{name}")}
    stale += sorted(f"{path.name}/" for path in earlier if not any((out / f).samefile(path) for f in folders))
    if stale:
        say(f"Warning: left as they were, from an earlier run: {', '.join(stale)}.")
