"""Table files: reading one for the selection, and writing its kept rows as they came."""

import csv
import io
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from coresift.atomic import whole_or_nothing
from coresift.kernels.arguments import Indices
from coresift.tables.delimited import as_numbers, interpret, read_cells

SEPARATORS = {".csv": ",", ".tsv": "\t"}
PARQUET = ".parquet"


@dataclass(frozen=True)
class TableFile:
    cells: pl.DataFrame
    """What the file holds. From a text file every cell is text, so that "007" stays "007"."""
    separator: str | None = None
    """For a text file."""

    def values(self, name: str) -> pl.Series:
        """One column, with numbers as numbers and missing cells as nulls."""
        return (
            self.cells[name]
            if self.separator is None
            else interpret(self.cells[name], self.separator)
        )


def read_table(path: Path) -> TableFile:
    try:
        if path.suffix.lower() == PARQUET:
            with path.open("rb") as file:
                table = TableFile(pl.read_parquet(file))
        else:
            table = TableFile(*read_cells(path.read_bytes().decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text or a .parquet file: {error}") from None
    except (pl.exceptions.PolarsError, csv.Error, ValueError) as error:
        raise ValueError(f"cannot read {path}: {str(error).splitlines()[0]}") from None
    if table.cells.is_empty():
        raise ValueError(f"{path} is empty: it has no rows")
    return table


def check_output(output: Path | None, source: Path, table: TableFile) -> None:
    """Fail before the work starts, rather than after it."""
    suffix = output.suffix.lower() if output else ".csv"
    if suffix not in (*SEPARATORS, PARQUET):
        raise ValueError(f"cannot write {output}: its name must end in .csv, .tsv or .parquet")
    for name, dtype in table.cells.schema.items():
        if suffix != PARQUET and (dtype.is_nested() or dtype in (pl.Binary, pl.Duration)):
            raise ValueError(
                f"column {name!r} ({dtype}) cannot be written as text; use -o OUT.parquet"
            )
    if output is None:
        return
    if output.exists() and (output.is_dir() or output.samefile(source)):
        raise ValueError(
            f"cannot write {output}: it is {'a folder' if output.is_dir() else 'the input'}"
        )
    try:
        tempfile.TemporaryFile(dir=output.parent).close()
    except OSError as error:
        raise ValueError(f"cannot write in the folder {output.parent}: {error.strerror}") from None


def write_rows(table: TableFile, rows: Indices, output: Path | None) -> None:
    """To standard output as CSV, or to a file that appears only once it is whole."""
    suffix = output.suffix.lower() if output else ".csv"
    content = io.BytesIO()
    if suffix == PARQUET:
        _losslessly_typed(table)[rows].write_parquet(content)
    else:
        separator = SEPARATORS[suffix]
        # Decimal commas stay readable in a CSV only beside the semicolons that they came with.
        if output and suffix == ".csv" and table.separator == ";":
            separator = ";"
        table.cells[rows].write_csv(content, separator=separator)
    if output is None:
        sys.stdout.buffer.write(content.getbuffer())
        sys.stdout.flush()
        return
    with whole_or_nothing(output) as draft:
        draft.write_bytes(content.getbuffer())


def _losslessly_typed(table: TableFile) -> pl.DataFrame:
    """Text columns become numbers, unless that would change a code such as "007"."""
    if table.separator is None:
        return table.cells
    columns = []
    for text in table.cells:
        numbers = as_numbers(text, table.separator)
        is_code = text.str.contains(r"^\s*(\+|-?0\d|-?\d{16,}\s*$)").any()
        columns.append(text if numbers is None or is_code else numbers)
    return pl.DataFrame(columns)
