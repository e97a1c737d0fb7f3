"""GenePattern's GCT matrices, versions 1.2 and 1.3, and their CLS class files."""

import re
from collections.abc import Sequence
from itertools import islice

import pandas as pd

from bayesfdr.errors import InputError
from bayesfdr.files.readers.contents import Contents
from bayesfdr.files.readers.delimited import lines, read_delimited
from bayesfdr.files.readers.source import Source
from bayesfdr.notes import listed


def is_gct(source: Source) -> bool:
    """Tell a GCT file by its version line."""
    return re.match(rb'"?#1\.[23]"?[\s,;]', source.data) is not None


def read_gct(source: Source) -> Contents:
    """Read the matrix and check it against its stated size. Column annotations become a sample sheet."""
    stated = [int(size) for size in re.findall(r"\d{1,12}", "".join(islice(lines(source), 1, 2)))]
    if len(stated) not in (2, 4):
        raise InputError(f"Line 2 of {source.name} must give the numbers of rows and samples, as GCT has it.")
    genes, samples, row_fields, column_fields = (*stated, 1, 0)[:4]
    table = read_delimited(source, start=2)
    found = len(table) - column_fields, table.shape[1] - 1 - row_fields
    if found != (genes, samples):
        raise InputError(
            f"Line 2 of {source.name} states {genes:,} rows and {samples:,} samples, but the table has "
            f"{found[0]:,} and {found[1]:,}. If the file is not cut short, correct that line."
        )
    sheet = {"sample": list(table.columns[1 + row_fields :])}
    for key, *cells in table.iloc[:column_fields].to_numpy(dtype=object).tolist():
        sheet.setdefault(key, ["" if cell == "-666" else cell for cell in cells[row_fields:]])
    matrix = table.iloc[column_fields:].reset_index(drop=True)
    for j in range(1, 1 + row_fields):
        matrix.isetitem(j, matrix.iloc[:, j].replace("-666", ""))
    return Contents("GCT", matrix, samples=pd.DataFrame(sheet))


def is_cls(source: Source) -> bool:
    """Tell a CLS file by its first line: the numbers of samples and classes, and a 1."""
    return re.match(rb"\s*(\d+[ \t]+\d+[ \t]+1\s+#|#numeric)", source.data) is not None


def read_cls(source: Source, names: Sequence[str]) -> pd.DataFrame:
    """Make a sample sheet by giving the labels to the matrix's samples, `names`, in order."""
    first, second, *rest = [line for line in lines(source) if line.strip()] + [""]
    if first.lstrip().startswith("#"):
        raise InputError(f"{source.name} holds a continuous phenotype (#numeric). Give one with classes.")
    classes, labels = second.strip().removeprefix("#").split(), " ".join(rest).split()
    if not int(first.split()[0]) == len(labels) == len(names):
        raise InputError(
            f"{source.name} states {first.split()[0]} samples and has {len(labels)} labels, and the matrix "
            f"has {len(names)} samples. CLS labels go by position, so all three must agree."
        )
    seen = list(dict.fromkeys(labels))
    if len(seen) != len(classes):
        raise InputError(
            f"{source.name} names the classes {listed(classes)} but has the labels {listed(seen)}."
        )
    if set(seen) != set(classes):
        # GenePattern gives the first name to 0, and GSEA to the first label that it meets.
        numbered = all(label.isdecimal() for label in seen)
        if (numbered and seen != sorted(seen, key=int)) or any(
            label in classes and label != name for label, name in zip(seen, classes, strict=True)
        ):
            raise InputError(
                f"In {source.name} the labels come in the order {listed(seen)}, so programs disagree on "
                f"which is {listed(classes[:1])}. Write the class names in place of the labels."
            )
        labels = [classes[seen.index(label)] for label in labels]
    return pd.DataFrame({"sample": list(names), "condition": labels})
