"""The words for what was done with the files, the sheet and the values. `sentences` explains the templates."""

from collections.abc import Callable

from bayesfdr.notes.quoting import listed, quoted


def _gaps(samples: list[str], gaps: dict[str, list[str]], typed: list[str], **_: str) -> str:
    return f"{len(samples)} sample(s) were left out, because {blanks(gaps, typed)}."


def blanks(gaps: dict[str, list[str]], typed: list[str]) -> str:
    """Say which samples lack a value in each column, and what was typed in its place."""
    text = "; ".join(f"{quoted(h)} has no value for {listed(names, len(names))}" for h, names in gaps.items())
    return text + f" ({listed(typed)} counts as blank)" * bool(typed)


def _respelt(samples: list[str], headers: list[str], **_: str) -> str:
    pairs = ", ".join(
        f"{quoted(name)} = {quoted(header)}" for name, header in zip(samples, headers, strict=True)
    )
    return f"Sample names were matched one to one with altered column names: {pairs}."


def _unwanted(counts: dict[str, int], **_: str) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    return f"{sum(counts.values()):,} protein(s) were left out: {reasons}."


NOTES: dict[str, str | Callable[..., str]] = {
    # Tables
    "worksheet": "The worksheet {name!q} of {file} was read.",
    "lines above": "Lines above the header of {file} were skipped: {lines!l:3}.",
    "lines below": "Lines below the table of {file} were skipped: {lines!l}.",
    "joined": "{count:,} files were joined: {files!l:2}.",
    # Formats
    "scale": "The values were read as {values}, as {format} writes them.",
    "layer": "The AnnData's X was read; --layer may name {others!l} instead.",
    "strand": "STAR's {strand} counts were read. The totals are: {totals}.",
    "length scaled": "nf-core's gene_counts_length_scaled file also corrects for changes in gene length.",
    "summed transcripts": "The estimates were summed into {count:,} genes, as lengthScaledTPM.",
    "unknown transcripts": (
        "{count:,} transcript(s), with up to {share:.1%} of a sample's reads, are not in --tx2gene and were left "
        "out, such as {ids!l}."
    ),
    "ambiguous transcripts": (
        "--tx2gene gives several genes for {count:,} transcript(s), such as {ids!l}; the first was taken."
    ),
    "quantity": "{program}'s {quantity!q} columns were read.",
    "quantity by run": "{program}'s {quantity!q} was read for each run.",
    "flagged rows": "{count:,} row(s) marked in {columns!l} were left out.",
    "doubtful rows": "{count:,} row(s) with {column!q} above {most} were left out.",
    "unwanted proteins": _unwanted,
    "out of range": (
        "{low:,} value(s) below their assay's range are missing, and {high:,} above it were set to its upper limit."
    ),
    "no peptide counts": "The column {column!q} has gaps, so peptide counts are not used.",
    # The matrix
    "transposed": "The matrix has a row for each sample, so it was transposed.",
    "shifted header": "The header starts above the {gene} ids, as R writes it, and was moved one column right.",
    "no ids": "The matrix has no column of {gene} ids, so {genes} are named by their row, from 0.",
    "id column": "The {gene} ids were taken from the column {column!q}; --gene-column changes that.",
    "other columns": "Columns of numbers that are not in the sample sheet were left out: {columns!l:12}.",
    "summary rows": "Rows that describe the samples, and are not {genes}, were left out: {ids!l}.",
    "blank ids": "{count:,} row(s) have no {gene} id.",
    "repeated ids": "{count:,} {gene} id(s) repeat, such as {ids!l}, and each row is tested by itself.",
    # The sheet
    "name column": "Sample names were taken from the sheet's column {column!q}.",
    "repeated samples": "{count} row(s) of the sample sheet repeat a sample and agree with it; merged.",
    "respelt samples": _respelt,
    "absent samples": "Samples of other conditions are not in the matrix: {names!l}.",
    "incomplete": _gaps,
    "where": "Only the {count:,} of {total:,} samples where {where} were used.",
    "merged": "{count:,} columns were merged by {columns!l} into {total} samples.",
    "pooled": "Each merged sample pools several levels of {columns!l}.",
    # The values
    "missing": "{count:,} of {total:,} cells are missing. Nothing is imputed.",
    "not positive": "{count:,} value(s) at or below zero are treated as missing.",
    "log of zero": "{count:,} value(s) of -inf, the log of zero, are treated as missing.",
    "undetected zeros": (
        "{count:,} zero(s) lie far below the other log2 values, which start near {lowest:.3g}. They are taken to "
        "mean 'not detected', and treated as missing."
    ),
    "rounded": "{count:,} fractional count(s) were rounded.",
    "extreme proportions": "{count:,} proportion(s) of 0 or 1 were moved inward by {margin:.2g}.",
    "extreme counts": "{count:,} {gene}(s) have one extreme count, which is kept: see the column outlier_in.",
}

CAUTIONS: dict[str, str | Callable[..., str]] = {
    "damaged ids": (
        "{count:,} {gene} id(s) look as if a spreadsheet made dates or numbers of them, such as {ids!l}. They are "
        "kept as they are, because the original cannot be told."
    ),
    "merged apart": (
        "In {column!q}, {levels!l} have samples in several conditions, which were merged apart. If each is one "
        "individual, give that column as {options} too."
    ),
    "pooled cell types": (
        "Each merged sample pools several levels of {column!q}, so a change in their shares will pass for a "
        "change in the {genes}. Take them one at a time{how}."
    ),
    "copies": "Samples have identical values: {samples!l}. A copy is no replicate; remove it.",
    "shallow": "Under a twentieth of the usual depth was sequenced in {samples!l}.",
}
