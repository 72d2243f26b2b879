"""Excel workbooks, in and out."""

import datetime
import math
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import polars as pl
import xlsxwriter
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from coresift.files.layout import SAMPLE_RECORDS, Record, columns_in_use, find_layout, name_columns
from coresift.files.source import Form, Hints

MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_575, 16_384, 32_767
# Excel shows no more digits than this.
LARGEST_WHOLE_NUMBER = 10**15


def read_workbook(file: IO[bytes], hints: Hints) -> tuple[pl.DataFrame, Form]:
    name, grid = _choose_sheet(file, hints.sheet)
    rows = [
        (line, row)
        for line, row in enumerate(grid, 1)
        if line > hints.skip_rows and any(str(cell).strip() for cell in row)
    ]
    if not rows:
        return pl.DataFrame(), Form()
    # A table need not start in the first column.
    used = [nth for nth in range(len(grid[0])) if any(row[nth] != "" for _, row in rows)]
    sample = [
        Record(line, [_spell(row[nth]) for nth in used]) for line, row in rows[:SAMPLE_RECORDS]
    ]
    layout = find_layout(sample, hints.header)
    for line, row in rows[layout.start :] if layout.width < len(used) else []:
        layout.fit(Record(line, [_spell(row[nth]) for nth in used]))
    columns = [
        [None if row[nth] == "" else row[nth] for _, row in rows[layout.start :]]
        for nth in used[: layout.width]
    ]
    typed = pl.DataFrame({str(nth): _typed(column) for nth, column in enumerate(columns)})
    (cells, form), kept = name_columns(typed, layout), columns_in_use(typed, layout)
    form.text_columns = {
        name
        for name, column in zip(cells.columns, (columns[nth] for nth in kept), strict=True)
        if all(isinstance(cell, str | None) for cell in column)
    }
    form.notes.insert(0, f"sheet {name!r}")
    return cells, form


def _choose_sheet(file: IO[bytes], wanted: str | None) -> tuple[str, list[list[Any]]]:
    try:
        book = CalamineWorkbook.from_filelike(file)
        if wanted is not None and wanted not in book.sheet_names:
            raise ValueError(
                f"it has no sheet {wanted!r}, only {', '.join(map(repr, book.sheet_names))}"
            )
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
        sheets = [
            book.get_sheet_by_name(name) for name in (visible if wanted is None else [wanted])
        ]
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error})") from None
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(tables) != 1:
        raise ValueError(
            f"choose one of its sheets with --sheet: "
            f"{', '.join(repr(sheet.name) for sheet in tables)}"
        )
    return tables[0].name, tables[0].to_python(skip_empty_area=False)


def _spell(cell: Any) -> str:
    return str(
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
    )


def _typed(cells: list[Any]) -> pl.Series:
    """A column of one kind keeps its type, and a mixed one becomes text."""
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64, strict=False)
        return (
            numbers.cast(pl.Int64)
            if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
            else numbers
        )
    if kinds == {datetime.date, datetime.datetime}:
        return pl.Series(
            [cell and datetime.datetime.fromisoformat(cell.isoformat()) for cell in cells]
        )
    if kinds in ({bool}, {datetime.date}, {datetime.datetime}, {datetime.time}):
        return pl.Series(cells)
    return pl.Series([None if cell is None else _spell(cell) for cell in cells], dtype=pl.String)


def write_workbook(path: Path, header: list[str], typed: pl.DataFrame, given: pl.DataFrame) -> None:
    """`typed`, or `given` where that has no value. Text never becomes a formula, link or number."""
    with xlsxwriter.Workbook(path, {"constant_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet()
        layouts = {
            datetime.date: "yyyy-mm-dd",
            datetime.datetime: "yyyy-mm-dd hh:mm:ss",
            datetime.time: "hh:mm:ss",
        }
        formats = {
            kind: book.add_format({"num_format": layout}) for kind, layout in layouts.items()
        }
        for column, name in enumerate(header):
            sheet.write_string(0, column, name)
        for row, pair in enumerate(
            zip(typed.iter_rows(), given.iter_rows(), strict=True), bool(header)
        ):
            for column, (value, spelling) in enumerate(zip(*pair, strict=True)):
                cell = spelling if value is None else value
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif _fits_a_number(cell):
                    sheet.write_number(row, column, cell)
                elif type(cell) in formats and getattr(cell, "year", 1900) >= 1900:
                    sheet.write_datetime(row, column, cell, formats[type(cell)])
                elif cell is not None and sheet.write_string(row, column, str(cell)):
                    raise ValueError(
                        f"a cell of column {typed.columns[column]!r} is longer than the "
                        f"{MOST_CHARACTERS:,} characters that Excel holds; use -o OUT.parquet"
                    )


def _fits_a_number(cell: Any) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    return isinstance(cell, int | Decimal) and abs(int(cell)) < LARGEST_WHOLE_NUMBER
