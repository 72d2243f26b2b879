"""Kept rows out, as they came."""

import csv
import io
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import polars as pl

from coresift.files.numerals import as_numbers
from coresift.files.source import Form, Source
from coresift.files.xlsx_writer import MOST_COLUMNS, MOST_ROWS, write_workbook
from coresift.support.atomic import whole_or_nothing

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")


def check_path(output: Path, suffixes: tuple[str, ...] | None, inputs: list[Path]) -> None:
    """Fail before the work starts, rather than after it."""
    if suffixes and output.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {output}: its name must end in {' or '.join(suffixes)}")
    if output.exists() and (output.is_dir() or any(map(output.samefile, inputs))):
        raise ValueError(
            f"cannot write {output}: it is {'a folder' if output.is_dir() else 'the input'}"
        )
    try:
        tempfile.TemporaryFile(dir=output.parent).close()
    except OSError as error:
        raise ValueError(f"cannot write in the folder {output.parent}: {error.strerror}") from None


def check_fits(output: Path | None, source: Source, rows: int) -> None:
    suffix = _suffix(output)
    for name, dtype in source.schema.items():
        if suffix != ".parquet" and (dtype.is_nested() or dtype in (pl.Binary, pl.Duration)):
            raise ValueError(
                f"column {name!r} ({dtype}) cannot be written as text; use -o OUT.parquet"
            )
    if suffix == ".xlsx" and (rows > MOST_ROWS or len(source.schema) >= MOST_COLUMNS):
        raise ValueError(
            f"a sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, "
            f"which is too few for {rows:,} and {len(source.schema):,}; use -o OUT.parquet"
        )


def write_table(parts: Iterable[pl.DataFrame], form: Form, output: Path | None) -> None:
    """To standard output as CSV, or to a file that appears only once it is whole."""
    if output is None:
        _write_text(parts, form, ",", sys.stdout.buffer)
        sys.stdout.flush()
        return
    with whole_or_nothing(output) as draft:
        if _suffix(output) == ".xlsx":
            table = pl.concat(parts)
            write_workbook(draft, _header(table, form), with_types(table, form), table)
        elif _suffix(output) == ".parquet":
            pieces = []
            for nth, part in enumerate(parts):
                pieces.append(draft.with_name(f"{nth}.piece"))
                with_types(part, form).write_parquet(pieces[-1])
            pl.scan_parquet(pieces, glob=False).sink_parquet(draft)
        else:
            # Decimal commas stay readable in a CSV only beside the semicolons that they came with.
            separator = "\t" if _suffix(output) == ".tsv" else ";" if form.separator == ";" else ","
            with draft.open("wb") as file:
                _write_text(parts, form, separator, file)


def _suffix(output: Path | None) -> str:
    return output.suffix.lower() if output else ".csv"


def _header(table: pl.DataFrame, form: Form) -> list[str]:
    if form.header is None:
        return table.columns
    return form.header and form.header + table.columns[len(form.header) :]


def _write_text(parts: Iterable[pl.DataFrame], form: Form, separator: str, file: IO[bytes]) -> None:
    for nth, part in enumerate(parts):
        text = io.StringIO()
        if not nth and (header := _header(part, form)):
            csv.writer(text, delimiter=separator, lineterminator="\n").writerow(header)
        text.write(part.write_csv(include_header=False, separator=separator))
        file.write(text.getvalue().encode())


def with_types(table: pl.DataFrame, form: Form) -> pl.DataFrame:
    return table.with_columns(
        as_numbers(table[name], form.decimal) for name in form.numbers_as_text
    )
