"""Handing a file to the reader of its format."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pyarrow as pa

from coresift.files import arff, json_lines, libsvm
from coresift.files.compression import CODECS, read_all, unpack
from coresift.files.delimited import read_delimited
from coresift.files.feather import read_arrow
from coresift.files.formats import START_BYTES, binary_format, not_read
from coresift.files.parquet import read_parquet
from coresift.files.source import Contents, Form, Hints
from coresift.support.memory import check_memory
from coresift.support.wording import option

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
# Text is held several times over while it is parsed.
BYTES_PER_BYTE = 8
MOST_PACKINGS = 2
UNREADABLE = (pl.exceptions.PolarsError, pa.ArrowException, LookupError, ValueError, OSError)


def read_contents(
    path: Path, hints: Hints, name: str, content: pa.NativeFile | None, first_part: Form | None
) -> Contents:
    try:
        if content is None:
            with path.open("rb") as stream:
                # Such as the shell's <(...).
                piped = None if stream.seekable() else read_all(stream, 1)
            content = pa.OSFile(str(path)) if piped is None else pa.BufferReader(piped)
        with content as file:
            return _read(file, path, hints, first_part)
    except UNREADABLE as error:
        # The system's errors keep their kind. Arrow's, for a damaged file, have no number.
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"cannot read {name}: {error}".splitlines()[0]) from None


def _read(
    file: pa.NativeFile, path: Path, hints: Hints, first_part: Form | None, packings: int = 0
) -> Contents:
    kind, suffix = binary_format(file.read(START_BYTES)), path.suffix.lower()
    file.seek(0)
    if kind and kind in CODECS.values():
        if packings == MOST_PACKINGS:
            raise ValueError("it is compressed many times over; unpack it first")
        inner = pa.BufferReader(unpack(file, kind, BYTES_PER_BYTE))
        return _read(inner, Path(path.stem), hints, first_part, packings + 1)
    if kind in ("Arrow", "Parquet") or (not kind and suffix == ".parquet"):
        return _read_typed(file, kind == "Arrow")
    is_workbook = kind or suffix in WORKBOOKS
    needed = (1 if is_workbook else BYTES_PER_BYTE) * file.size()
    check_memory(needed, "reading it", "convert it to Parquet parts")
    if not is_workbook:
        return _read_text(_decode(file.read(), hints.encoding), suffix, hints, first_part)
    # Imported here, since most runs read no workbook.
    from coresift.files.workbook import read_workbook

    book = io.BytesIO(file.read())
    if kind == "zip":
        _refuse_archive(book)
    return read_workbook(book, hints)


def _read_typed(file: pa.NativeFile, is_arrow: bool) -> Contents:
    try:
        return read_arrow(file) if is_arrow else read_parquet(file)
    # Integers of 128 bits are polars' own addition to both formats.
    except pa.ArrowNotImplementedError:
        check_memory(BYTES_PER_BYTE * file.size(), "reading it")
        read = pl.read_ipc if is_arrow else pl.read_parquet
        return Contents(read(file.read_at(file.size(), 0)), Form(is_typed=True))


def _refuse_archive(book: io.BytesIO) -> None:
    """Workbooks are zip archives too."""
    with suppress(zipfile.BadZipFile):
        names = zipfile.ZipFile(book).namelist()
        if names and all(name.endswith(".npy") for name in names):
            raise not_read("a NumPy archive")
        if not any(name.startswith(("xl/", "xl\\")) or name == "content.xml" for name in names):
            raise not_read("a zip archive", "unpack it first")
    book.seek(0)


def _decode(content: bytes, encoding: str | None) -> str:
    start = content[:START_BYTES]
    # In UTF-16 and UTF-32, most characters of a table have zeros on the same side.
    is_wide = start.startswith((b"\xff\xfe", b"\xfe\xff")) or any(
        own.count(0) > len(own) / 2 and start.count(0) <= 0.8 * len(start)
        for own in (start[::2], start[1::2])
    )
    if re.search(rb"[\x01-\x08]", start) and 0 in start and not (is_wide or encoding):
        raise not_read("a binary file of some other format")
    try:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
        if (zero := text.find("\0")) < 0:
            return text
        if is_wide:
            raise UnicodeError("it holds zero bytes")
    except UnicodeError as error:
        raise ValueError(
            f"it is not {encoding or 'UTF-8'} text ({error}); name its encoding with "
            f"{option('encoding')}, such as cp1252 or utf-16"
        ) from None
    line = text.count("\n", 0, zero) + 1
    raise ValueError(f"line {line} holds a zero byte, which text cannot; remove it")


def _read_text(text: str, suffix: str, hints: Hints, first_part: Form | None) -> Contents:
    if suffix == ".arff" or arff.START.match(text):
        return arff.read_arff(text)
    if not hints.separator and json_lines.START.match(text):
        return json_lines.read_json_lines(text, bool(first_part or hints.list_headers))
    is_named = suffix in (".libsvm", ".svm", ".svmlight") and text.strip()
    if not hints.separator and (is_named or libsvm.START.match(text)):
        return libsvm.read_libsvm(text)
    return read_delimited(text, hints, first_part)
