"""A file's content: unpacked, within the limit, and with text as UTF-8."""

import gzip
import io
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from bayesfdr.data import limits
from bayesfdr.errors import InputError

type File = str | os.PathLike[str]

_KINDS = {b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"\x89HDF": "hdf5"}
_FOREIGN = {
    b"BZh9": "packed with bzip2; unpack it, or use gzip",
    b"\xfd7zXZ": "packed with xz; unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "packed with zstd; unpack it, or use gzip",
    b"X\n\0\0\0": "an R data file; save the table with write.csv()",
    b"RDX2\n": "an R data file; save the table with write.csv()",
    b"RDX3\n": "an R data file; save the table with write.csv()",
    b"PAR1\x15": "a Parquet file; load it with pandas and call bayesfdr.experiment",
    b"%PDF": "a PDF; give the table as text or as a workbook",
    b"BAM\x01": "a BAM file; count its reads by gene first",
    b"%%MatrixMarket": "a Matrix Market file; sum its cells into one column per sample (pseudobulk)",
    b"<!DOCTYPE": "a web page; download the file that it links to",
}


@dataclass
class Source:
    """A file in memory. `kind` is "text", "workbook" or "hdf5"."""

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
    most = limits.LIMITS["unpacked bytes"]
    size = path.stat().st_size
    limits.check("unpacked bytes", size, name)
    if path.is_file():
        data = path.read_bytes()
    else:
        with path.open("rb") as pipe:
            data = pipe.read(most + 1)
    if data.startswith(b"\x1f\x8b"):
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
            # Seeking unpacks without keeping anything, so a file past the limit costs no memory.
            size = packed.seek(most + 1)
            limits.check("unpacked bytes", size, name)
            packed.seek(0)
            data = packed.read(size)
    limits.check("unpacked bytes", len(data), name)
    return data
