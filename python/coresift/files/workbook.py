"""Excel workbooks, in."""

import datetime
import zipfile
from typing import IO, Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from coresift.files.layout import SAMPLE_RECORDS, Record, find_layout, name_columns
from coresift.files.source import Contents, Form, Hints
from coresift.support.memory import check_cells, check_memory
from coresift.support.wording import option

# Each is a Python object in a list, and then part of a column.
BYTES_PER_CELL = 64
BYTES_PER_UNPACKED_BYTE = 3
VISIBLE = SheetVisibleEnum.Visible


def read_workbook(file: IO[bytes], hints: Hints) -> Contents:
    name, grid = _choose_sheet(file, hints.sheet)
    rows = [
        (line, row)
        for line, row in enumerate(grid, 1)
        if line > hints.skip_rows and any(str(cell).strip() for cell in row)
    ]
    if not rows:
        return Contents(pl.DataFrame(), Form())
    # A table need not start in the first column.
    used = [nth for nth in range(len(grid[0])) if any(row[nth] != "" for _, row in rows)]

    def record(line: int, row: list[Any]) -> Record:
        return Record(line, [_spell(row[nth]) for nth in used])

    layout = find_layout([record(*own) for own in rows[:SAMPLE_RECORDS]], hints)
    for own in rows[layout.start :] if layout.width < len(used) else []:
        layout.fit(record(*own))
    columns = {
        str(nth): [None if row[nth] == "" else row[nth] for _, row in rows[layout.start :]]
        for nth in used[: layout.width]
    }
    typed = pl.DataFrame({place: _typed(column) for place, column in columns.items()})
    cells, form, names = name_columns(typed, layout)
    form.text_columns = {
        names[own] for own in names if all(isinstance(cell, str | None) for cell in columns[own])
    }
    form.notes.insert(0, f"sheet {name!r}")
    return Contents(cells, form)


def _choose_sheet(file: IO[bytes], wanted: str | None) -> tuple[str, list[list[Any]]]:
    try:
        # Not `is_zipfile`, which also finds the archive that an .xls file may have inside.
        if file.read(2) == b"PK":
            unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            check_memory(BYTES_PER_UNPACKED_BYTE * unpacked, "unpacking it", "save it as CSV")
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        if wanted is not None and wanted not in book.sheet_names:
            names = ", ".join(map(repr, book.sheet_names))
            raise ValueError(f"it has no sheet {wanted!r}, only {names}")
        visible = [own.name for own in book.sheets_metadata if own.visible == VISIBLE]
        sheets = list(map(book.get_sheet_by_name, visible if wanted is None else [wanted]))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise ValueError(f"it is not a readable workbook ({error})") from None
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(tables) != 1:
        names = ", ".join(repr(sheet.name) for sheet in tables)
        raise ValueError(f"choose one of its sheets with {option('sheet')}: {names}")
    [sheet] = tables
    check_cells(sheet.total_height + 1, sheet.total_width + 1, BYTES_PER_CELL, "save it as CSV")
    return sheet.name, sheet.to_python(skip_empty_area=False)


def _spell(cell: Any) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return str(int(cell) if is_whole else cell)


def _typed(cells: list[Any]) -> pl.Series:
    """A column of one kind keeps its type, and a mixed one becomes text."""
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64, strict=False)
        are_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if are_whole else numbers
    if kinds == {datetime.date, datetime.datetime}:
        return pl.Series(
            [own and datetime.datetime.fromisoformat(own.isoformat()) for own in cells]
        )
    if kinds in ({bool}, {datetime.date}, {datetime.datetime}, {datetime.time}):
        return pl.Series(cells)
    return pl.Series([None if cell is None else _spell(cell) for cell in cells], dtype=pl.String)
