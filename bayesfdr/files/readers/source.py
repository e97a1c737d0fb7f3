"""A file's content: unpacked, within the limit, and with text as UTF-8."""

import gzip
import io
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import charset_normalizer

from bayesfdr.errors import InputError
from bayesfdr.files import limits
from bayesfdr.files.readers.layout import HEAD

type File = str | os.PathLike[str]

_KINDS = {
    b"PK\x03\x04": "workbook",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"\x89HDF": "hdf5",
    b"PAR1\x15": "parquet",
}
_FOREIGN = {
    b"BZh9": "packed with bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd; unpack it, or use gzip",
    b"X\n\0\0\0": "an R data file; save the table with write.csv()",
    b"RDX2\n": "an R data file; save the table with write.csv()",
    b"RDX3\n": "an R data file; save the table with write.csv()",
    b"%PDF": "a PDF; give the table as text or as a workbook",
    b"BAM\x01": "a BAM file; count its reads by gene first",
    b"%%MatrixMarket": "a Matrix Market file; save it with its cells' samples as h5ad, and give --merge",
    b"<!DOCTYPE": "a web page; download the file that it links to",
}


@dataclass
class Source:
    """A file in memory. `kind` is "text", "workbook", "parquet" or "hdf5"."""

    name: str
    kind: str
    data: bytes


def load(path: File) -> Source:
    """Read a file, through gzip if it is packed."""
    name = os.fspath(path)
    try:
        data = _unpacked(Path(name).expanduser(), name)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise InputError(f"Cannot read {name}: {reason}. Check the path and the file.") from error
    for magic, kind in _KINDS.items():
        if data.startswith(magic):
            return Source(name, kind, data)
    for magic, remedy in _FOREIGN.items():
        if data.startswith(magic):
            raise InputError(f"{name} is {remedy}.")
    # These settings take the first encoding that fits. Scoring how natural the text looks misreads tables.
    text = charset_normalizer.from_bytes(
        data,
        cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if text is None or (data := text.output()).count(b"\0", 0, 4096) > min(len(data), 4096) / 5:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'.")
    if not data or data.isspace():
        raise InputError(f"{name} is empty. Export or download it again.")
    return Source(name, "text", data)


def _unpacked(path: Path, name: str) -> bytes:
    limits.check("unpacked bytes", path.stat().st_size, name)
    with path.open("rb") as opened:
        file = opened if opened.seekable() else io.BytesIO(opened.read(limits.LIMITS["unpacked bytes"] + 1))
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        content = gzip.GzipFile(fileobj=file) if packed else file
        size = _measure(content, name)
        content.seek(0)
        return content.read(size)


def _measure(content: BinaryIO | gzip.GzipFile, name: str) -> int:
    """Go through the content without keeping it, so that a file is refused as soon as it passes a limit."""
    size = rows = cells = 0
    chunk = content.read(2**22)
    text = not chunk.startswith((*_KINDS, *_FOREIGN))
    ending, separator = b"\n" if b"\n" in chunk else b"\r", b"\t" if b"\t" in chunk else b","
    while chunk:
        size += len(chunk)
        limits.check("unpacked bytes", size, name)
        if text:
            rows, cells = rows + chunk.count(ending), cells + chunk.count(separator)
            limits.check("rows", rows - HEAD, name)
            limits.check("cells", cells, name)
        chunk = content.read(2**22)
    return size
