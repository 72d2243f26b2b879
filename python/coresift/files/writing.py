"""Kept rows out, as they came."""

import io
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import polars as pl
import pyarrow as pa

from coresift.files.arrow_types import extension_name, spelled_out
from coresift.files.compression import CODECS, packed
from coresift.files.feather import write_arrow
from coresift.files.json_lines import with_key
from coresift.files.libsvm import check_dense, libsvm_text
from coresift.files.names import given_name, with_given_names
from coresift.files.numerals import as_numbers
from coresift.files.pandas_index import UNNAMED
from coresift.files.parquet import write_parquet
from coresift.files.source import Form, Source
from coresift.files.text_writer import delimited_text
from coresift.files.xlsx_writer import MOST_COLUMNS, MOST_ROWS, workbook_bytes
from coresift.kernels.arguments import Floats, Indices
from coresift.support.atomic import draft_folder, is_stream, real_path, whole_or_nothing
from coresift.support.standard_output import write_out

TEXT_FORMATS = {
    ".csv": "CSV",
    ".tsv": "TSV",
    **dict.fromkeys([".jsonl", ".ndjson"], "JSON Lines"),
    **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "LibSVM"),
}
FORMATS = {
    **TEXT_FORMATS,
    **dict.fromkeys([".parquet", ".parq", ".pq"], "Parquet"),
    **dict.fromkeys([".arrow", ".feather", ".ipc"], "Arrow"),
    ".xlsx": "a workbook",
}
OUTPUT_SUFFIXES = tuple(FORMATS)
# For tables of results, which hold text.
TABLE_SUFFIXES = tuple(own for own in FORMATS if FORMATS[own] != "LibSVM")
PAGE_SUFFIXES = (".html", ".htm")


def output_format(output: Path | None) -> str:
    return FORMATS[_suffix(output)] if output else "CSV"


def check_path(output: Path, suffixes: tuple[str, ...] | None, inputs: list[Path]) -> None:
    """Fail before the work starts, rather than after it. A folder in `inputs` has a log."""
    if scheme := re.match(r"[a-z][a-z0-9]+:(?=[/\\])", str(output)):
        raise ValueError(f"cannot write to a {scheme[0]}// address; name a file on this machine")
    if suffixes and _suffix(output) not in suffixes:
        endings = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}".removeprefix(" or ")
        raise ValueError(f"cannot write {output}: its name must end in {endings}")
    if output.exists() and (output.is_dir() or any(map(output.samefile, inputs))):
        what = "a folder" if output.is_dir() else "the input"
        raise ValueError(f"cannot write {output}: it is {what}")
    folder = output.parent
    try:
        target = real_path(output)
        folder = target.parent if output.is_symlink() else folder
        with nullcontext() if is_stream(output) else draft_folder(target):
            pass
    except OSError as error:
        raise ValueError(f"cannot write in the folder {folder}: {error.strerror}") from None
    for table in set(target.parents).intersection(inputs):
        if not (target.parent == table and target.name.startswith("_")):
            raise ValueError(f"cannot write {output}: it is inside the input, {table}")


def check_standard_output(inputs: list[Path]) -> None:
    """The shell's >> would add the kept rows to the table."""
    with suppress(AttributeError, OSError):
        status = os.fstat(sys.stdout.fileno())
        if any(own.is_file() and os.path.samestat(status, own.stat()) for own in inputs):
            raise ValueError("cannot write to standard output: it is the input")


def check_fits(output: Path | None, source: Source, rows: int) -> None:
    """Refuse a format that cannot hold the source's columns. For LibSVM, see `check_numeric`."""
    kind, stored = output_format(output), source.form.stored
    if kind == "LibSVM" or source.lines_as(kind):
        return
    if source.matrix is not None:
        check_dense(rows, source.matrix.shape[1])
    if kind in ("Parquet", "Arrow"):
        for name, own in stored.unwritable.items() if stored else []:
            message = f"column {name!r} is written as its bytes, without Parquet's type {own}"
            warnings.warn(message, stacklevel=1)
        return
    extensions = {own.name: extension_name(own) for own in stored.schema} if stored else {}
    for name, dtype in source.schema.items():
        extension = extensions.get(name)
        if extension != "arrow.uuid" and (extension == "pandas.period" or not _holds(kind, dtype)):
            raise ValueError(
                f"column {name!r} ({extension or dtype}) cannot be written as "
                f"{'text' if kind in ('CSV', 'TSV') else kind}; use -o OUT.parquet"
            )
    if kind == "a workbook" and (rows > MOST_ROWS or len(source.schema) >= MOST_COLUMNS):
        raise ValueError(
            f"a sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, "
            f"which is too few for {rows:,} and {len(source.schema):,}; use -o OUT.parquet"
        )


def check_numeric(values: pl.DataFrame) -> None:
    for name, dtype in values.schema.items():
        if not (dtype.is_numeric() or dtype == pl.Boolean):
            raise ValueError(
                f"LibSVM holds only numbers, but column {name!r} is {dtype}; use -o OUT.parquet"
            )


def write_rows(
    source: Source, rows: Indices, new_columns: Mapping[str, Floats], output: Path | None
) -> None:
    form, added = source.form, [pl.Series(*own) for own in new_columns.items()]
    if output and (lines := source.lines_as(output_format(output))):
        kept: Iterable[str] = lines.text[rows]
        for column in added:
            kept = with_key(kept, column)
        with _opened(output, form) as file:
            for line in kept:
                file.write(f"{line}\n".encode())
    else:
        numbers = [name for name in form.numbers_as_text if name not in new_columns]
        form = replace(form, numbers_as_text=numbers)
        write_table(source.cells(rows).with_columns(added), form, output)


def write_results(results: pl.DataFrame, output: Path, origins: list[str]) -> None:
    write_table(results, Form(is_typed=True, origins=origins), output)


def write_table(table: pl.DataFrame, form: Form, output: Path | None) -> None:
    """To standard output as CSV, or to a file that appears only once it is whole.

    For LibSVM the table holds numbers, with the label last.
    """
    if output is None:
        write_out(delimited_text(*_as_grid(table, form), form, ","))
        return
    with _opened(output, form) as file:
        if (kind := output_format(output)) in ("Parquet", "Arrow"):
            _write_typed(with_types(table, form), form, kind, file)
        else:
            file.write(_content(table, form, kind))


def typed_rows(source: Source, rows: Indices) -> pl.DataFrame:
    """As Python's callers get them from a file."""
    return with_given_names(with_types(source.cells(rows), source.form))


def with_types(table: pl.DataFrame, form: Form) -> pl.DataFrame:
    return table.with_columns(as_numbers(table[own], form.decimal) for own in form.numbers_as_text)


def _suffix(output: Path) -> str:
    """That of the format, which for text may be followed by that of a compression."""
    last, inner = output.suffix.lower(), Path(output.stem).suffix.lower()
    return inner if last in CODECS and inner in TEXT_FORMATS else last


def _holds(kind: str, dtype: pl.DataType) -> bool:
    if kind == "JSON Lines":
        return "Binary" not in str(dtype)
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Duration))


@contextmanager
def _opened(output: Path, form: Form) -> Iterator[IO[bytes]]:
    codec = CODECS.get(output.suffix.lower())
    try:
        with (
            whole_or_nothing(output, form.origins) as draft,
            draft.open("wb") as file,
            packed(file, codec) if codec else nullcontext(file) as stream,
        ):
            yield stream
    except (pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise ValueError(f"cannot write {output}: {error}".splitlines()[0]) from None


def _write_typed(table: pl.DataFrame, form: Form, kind: str, file: IO[bytes]) -> None:
    if "Int128" not in str(table.dtypes):
        (write_parquet if kind == "Parquet" else write_arrow)(table, form, file)
        return
    # Only polars can. Through memory, because it reports a full disk as an error of its own.
    table = with_given_names(table)
    (table.write_parquet if kind == "Parquet" else table.write_ipc)(buffer := io.BytesIO())
    file.write(buffer.getbuffer())


def _content(table: pl.DataFrame, form: Form, kind: str) -> bytes:
    if kind == "LibSVM":
        return libsvm_text(table[:, :-1], table[:, -1])
    if kind == "JSON Lines":
        return with_given_names(spelled_out(with_types(table, form), form)).write_ndjson().encode()
    header, cells = _as_grid(table, form)
    if kind == "a workbook":
        return workbook_bytes(header, with_types(cells, form), cells)
    # Decimal commas stay readable in a CSV only beside the semicolons that they came with.
    separator = "\t" if kind == "TSV" else ";" if form.separator == ";" else ","
    return delimited_text(header, cells, form, separator)


def _as_grid(table: pl.DataFrame, form: Form) -> tuple[list[str], pl.DataFrame]:
    """The header and the cells of a text file or a sheet."""
    if form.header is not None:
        added = map(given_name, table.columns[len(form.header) :])
        return form.header and [*form.header, *added], table
    # pandas stores its index last, but writes it first, and looks for it there.
    index = form.index if form.stored else []
    names = index + [own for own in table.columns if own not in index]
    header = ["" if own in index and UNNAMED.fullmatch(own) else given_name(own) for own in names]
    return header, spelled_out(table, form)[names]
