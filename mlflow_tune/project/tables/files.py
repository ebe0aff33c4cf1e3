"""Gets a file's bytes: unpacks them, within the size limit, and decodes them."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

from mlflow_tune.errors import InputError
from mlflow_tune.project.tables.notes import listed

MAX_BYTES = 4 * 2**30
MAX_CELLS = 10**9
# Past this, a packed file is measured before it is held, so that refusing it takes little memory.
_UNMEASURED_BYTES = 2**28

_ZIP = b"PK\x03\x04"
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin"}
_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile)
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08]")
_ENCODING_FIX = (
    "Name its encoding with --encoding (data.encoding in a config), such as cp1252 for Windows "
    "or utf-16 for Excel's Unicode text, or save it as UTF-8."
)


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def unpacked(path: Path) -> bytes:
    """Return the content of a plain or compressed file. A workbook, itself a zip, stays whole."""
    _check_size(path.stat().st_size)
    start = first_bytes(path)
    try:
        if start.startswith(_ZIP):
            return _unzipped(path)
        for signature, unpack in _UNPACKERS.items():
            if start.startswith(signature):
                with unpack(path) as stream:
                    return _within_limit(stream)
    except _DAMAGED as error:
        raise InputError("The file is damaged or cut short. Copy or save it again.") from error
    return path.read_bytes()


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Return text as UTF-8 without a byte-order mark, which is what Arrow reads."""
    encoding = encoding or "UTF-8"
    try:
        text = content.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. {_ENCODING_FIX}") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"Line {line} is not {encoding} text. {_ENCODING_FIX}") from None
    if _CONTROL_CHARACTER.search(text[:1000].partition(b"\n")[0]):
        raise InputError(f"Line 1 is not {encoding} text. {_ENCODING_FIX}")
    return text


def _unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            return path.read_bytes()
        names = [name for name in archive.namelist() if _is_visible_file(name)]
        if len(names) != 1:
            raise InputError(
                f"The archive holds {len(names)} files ({listed(names)}). "
                "Unpack it and name the one to read."
            )
        try:
            return archive.read(names[0])
        except RuntimeError as error:
            raise InputError(
                "The archive has a password or an unusual compression. Unpack it first."
            ) from error


def _is_visible_file(name: str) -> bool:
    """Return whether an archive's entry is a file, and not the hidden twin that macOS adds."""
    return not name.endswith("/") and not PurePosixPath(name).name.startswith(".")


def _within_limit(stream: IO[bytes]) -> bytes:
    content = stream.read(_UNMEASURED_BYTES)
    if len(content) < _UNMEASURED_BYTES:
        return content
    del content
    _check_size(stream.seek(MAX_BYTES + 1, io.SEEK_SET))
    stream.seek(0)
    return stream.read()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"It holds more than {MAX_BYTES / 2**30:g} GiB, the limit for one file. "
            "Export fewer rows, or save it as Parquet."
        )


def check_cells(count: int) -> None:
    """Refuse a table of too many cells. In some formats a small file stands for a huge table."""
    if count > MAX_CELLS:
        raise InputError(
            f"The table has {count:,} cells, and the limit is {MAX_CELLS:,}. "
            "Export fewer rows or columns."
        )
