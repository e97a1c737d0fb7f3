"""Join the sheet's samples to the matrix's columns, whose names tools may have altered."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from bayesfdr.errors import InputError
from bayesfdr.files.sheet import Sheet
from bayesfdr.notes import Notes, listed, quoted


def _as_r_name(name: str) -> str:
    """What R's make.names turns a name into."""
    return re.sub(r"[^\w.]", ".", name if re.match(r"[^\W\d_]|\.(?!\d)", name) else "X" + name)


_EXTENSIONS = (
    r"(\.(bam|sam|cram|txt|tsv|csv|xlsx|tab|out|counts?|htseq|gz|genes|isoforms|results|sf"
    r"|rna_seq|augmented_star_gene_counts|raw|d|mzml|mzxml|wiff2?|dia|htrms))+$"
)


def _file_stem(name: str, ending: str = "") -> str:
    return re.sub(ending + _EXTENSIONS, "", PureWindowsPath(name).name, flags=re.IGNORECASE)


def _loose(name: str) -> str:
    return re.sub(r"[\s_.:,-]+", ".", name.casefold())


_ADDED = (
    r"([._-]?(Aligned|ReadsPerGene)(\.\w+){0,3}?"
    r"|([._-](sorted|sort|markdup|dedup|htseq|counts?|quant|(un)?calibrated)){1,4})"
)

# Ways in which tools alter a sample's name, mildest first.
_RESPELLINGS: tuple[Callable[[str], str], ...] = (
    _as_r_name,
    _loose,
    lambda name: name.lstrip("0") if name.isdigit() else name,
    lambda name: _loose(_file_stem(name)),
    lambda name: _loose(_file_stem(_file_stem(name, _ADDED))),
    lambda name: PureWindowsPath(name).parent.name or name,
    lambda name: _loose(
        re.sub(r"[._-](quant|salmon|kallisto|out)$", "", PureWindowsPath(name).parent.name or name)
    ),
    lambda name: re.sub(r"^(GSM\d+)[_.].*", r"\1", PureWindowsPath(name).name),
)


def match_samples(sheet: Sheet, headers: Sequence[str]) -> dict[str, int]:
    """Find the sheet's samples among `headers`. An altered name counts only if the match is one to one."""
    names = sheet.names + sheet.others
    position = {header: i for i, header in enumerate(headers)}
    found = {name: position[name] for name in names if name in position}
    for respell in _RESPELLINGS:
        if len(found) == len(names):
            break
        taken = {headers[i] for i in found.values()}
        free = [(respell(h), i) for i, h in enumerate(headers) if 0 < len(h) < 1000 and h not in taken]
        lost = [(respell(name), name) for name in names if name not in found and len(name) < 1000]
        free_count, lost_count = Counter(key for key, _ in free), Counter(key for key, _ in lost)
        places = dict(free)
        for key, name in lost:
            # R makes the same name of CD4+ and CD4-, so one of the two must be R's version itself.
            if free_count[key] == lost_count[key] == 1 and (
                respell is not _as_r_name or key in (name, headers[places[key]])
            ):
                found[name] = places[key]
    return found or _in_one_folder(names, headers)


def _in_one_folder(names: Sequence[str], headers: Sequence[str]) -> dict[str, int]:
    """R turns a path's slashes into dots. Find the one folder in which every name is a file."""
    paths = {
        _loose(stem): i
        for i, header in enumerate(headers)
        if len(header) < 1000
        and (stem := _file_stem(_file_stem(header, _ADDED))) != PureWindowsPath(header).name
    }
    endings = ["." + _loose(re.sub(r"\W", ".", name)) for name in names]
    folders = [path.removesuffix(endings[0]) for path in paths if path.endswith(endings[0])]
    folders = [folder for folder in folders if all(folder + ending in paths for ending in endings)]
    if len(folders) != 1 or len(set(endings)) < len(names):
        return {}
    return {name: paths[folders[0] + ending] for name, ending in zip(names, endings, strict=True)}


def locate_samples(sheet: Sheet, headers: Sequence[str], notes: Notes) -> dict[str, int]:
    """Give the matrix column of each sample, or say which are not there."""
    found = match_samples(sheet, headers)
    if lost := [name for name in sheet.names if name not in found]:
        taken = set(found.values())
        free = [header for i, header in enumerate(headers) if i not in taken]
        raise InputError(
            f"{len(lost)} sample(s) of the sheet are not columns of the matrix: {listed(lost)}. "
            f"The matrix's unmatched columns are {listed(free) or 'none'}. "
            + _remedy(sheet, headers, lost[0], free)
        )
    count = Counter(headers)
    if repeated := [name for name in sheet.names if count[headers[found[name]]] > 1]:
        raise InputError(
            f"The matrix has more than one column for {listed(repeated)}. "
            "Give each its own name; --merge then joins technical replicates. "
            "In a long table, keep one value for each protein and run."
        )
    if altered := [name for name in sheet.names if headers[found[name]] != name]:
        notes.add("respelt samples", altered, headers=[headers[found[name]] for name in altered])
    if absent := [name for name in sheet.others if name not in found]:
        notes.add("absent samples", names=absent)
    return found


def _remedy(sheet: Sheet, headers: Sequence[str], lost: str, free: Sequence[str]) -> str:
    """Point to another column of the sheet that names the matrix's columns, or else to a similar name."""
    for header, cells in sheet.columns.items():
        unique = len(set(cells)) == len(cells)
        if unique and len(match_samples(replace(sheet, names=cells, others=[]), headers)) == len(cells):
            return f"The sheet's column {quoted(header)} does name them: give it as --sample-column."
    close = difflib.get_close_matches(lost[:200], [header[:200] for header in free], n=1)
    hint = f"Is {quoted(lost)} the column {quoted(close[0])}? " if close else ""
    return (
        f"{hint}The matrix needs a column for each sample. Make the names agree, or name the sheet's column "
        "of sample names with --sample-column."
    )
