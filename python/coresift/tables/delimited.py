"""Delimited text as cells, and what those cells mean."""

import csv
import io

import polars as pl

SEPARATORS = ",;\t|"
MISSING = ["", "?", "na", "n/a", "#n/a", "nan", "null"]
# A column that is at least this numeric is not text, so its other cells are mistakes.
MOSTLY = 0.9
FORMATTED_NUMBER = r"^[-+(\u2212]?[$€£]?\s?-?\d[\d.,'\s]*[%$€£)-]?$"


def read_cells(text: str) -> tuple[pl.DataFrame, str]:
    """The rows under the header, as text, and the separator."""
    separator = max(SEPARATORS, key=lambda candidate: _header_width(text, candidate))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    records = (record for record in reader if any(cell.strip() for cell in record))
    header = next(records, None)
    if header is None:
        return pl.DataFrame(), separator
    if len(header) < 2:
        raise ValueError(
            f"line {reader.line_num} should be a header of at least two names, "
            f"separated by commas, semicolons or tabs, but is {header[0][:40]!r}"
        )
    if repeated := [name for nth, name in enumerate(header) if name in header[:nth]]:
        raise ValueError(
            f"its first line must name each column once, but repeats {repeated[0]!r}; "
            "remove any title above the column names"
        )
    # polars would pad a short line with nulls, and make a row of a blank one.
    regular = io.StringIO(newline="")
    writer = csv.writer(regular)
    for record in records:
        if len(record) != len(header):
            raise ValueError(
                f"line {reader.line_num} has {len(record)} cells but the header has {len(header)}"
            )
        writer.writerow(record)
    if not regular.tell():
        return pl.DataFrame(), separator
    cells = pl.read_csv(regular.getvalue().encode(), has_header=False, infer_schema=False)
    cells.columns = header
    _check_header(cells, separator)
    return cells, separator


def as_numbers(cells: pl.Series, separator: str) -> pl.Series | None:
    """The column as numbers, if every cell is one or is missing."""
    present = _present(cells)
    numbers = _parse(present, separator)
    if numbers.count() < present.count():
        return None
    whole = present.cast(pl.Int64, strict=False)
    return whole if whole.count() == present.count() else numbers


def interpret(cells: pl.Series, separator: str) -> pl.Series:
    """The column as numbers or as text, unless it looks like numbers that cannot be read."""
    if (numbers := as_numbers(cells, separator)) is not None:
        _check_thousands(cells)
        return numbers
    present = _present(cells)
    is_number = _parse(present, separator).is_not_null()
    looks_numeric = present.filter(is_number | present.str.contains(FORMATTED_NUMBER))
    # Few distinct numbers among words are labels, as in "2, 3, 4, 5more".
    if len(looks_numeric) >= MOSTLY * present.count() and looks_numeric.n_unique() > 20:
        stray = (~is_number & present.is_not_null()).arg_true()[0]
        raise ValueError(
            f"column {cells.name!r} holds numbers, but data row {stray + 1} has "
            f"{present[stray]!r}; write plain numbers there, or pass --ignore {cells.name!r}"
        )
    # Among words, "NA" may well be one, so only an empty cell or a question mark is missing.
    return cells.str.strip_chars().replace(["", "?"], None)


def _header_width(text: str, separator: str) -> int:
    first_line = text[:100_000].lstrip().splitlines()[:1]
    return len(next(csv.reader(first_line, delimiter=separator), []))


def _check_header(cells: pl.DataFrame, separator: str) -> None:
    """A first line of data would otherwise be lost without a word."""
    numeric = [
        column.name for column in cells.head(100) if as_numbers(column, separator) is not None
    ]
    names = _parse(pl.Series(numeric, dtype=pl.String), separator)
    # Columns may be named by position, year or wavelength, which all rise evenly.
    steps = names.diff().drop_nulls()
    rises_evenly = len(steps) > 1 and (steps > 0).all() and steps.round(1).n_unique() == 1
    if numeric and not names.null_count() and not rises_evenly:
        raise ValueError("its first line holds numbers like the others; add a line of column names")


def _check_thousands(cells: pl.Series) -> None:
    """Commas beside points, or only ever before three digits beside small whole numbers."""
    text = cells.str.strip_chars()
    commas = text.filter(text.str.contains(",", literal=True))
    if commas.is_empty():
        return
    could_be_thousands = commas.str.contains(r"^-?[1-9]\d{0,2},\d{3}$").all()
    has_plain = text.str.contains(r"^-?\d{1,3}$").sum() > len(commas) / 20
    if text.str.contains(".", literal=True).any() or (could_be_thousands and has_plain):
        raise ValueError(
            f"in column {cells.name!r}, the comma in {commas[0]!r} could mark decimals or "
            "thousands; save the table without thousands separators"
        )


def _present(cells: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars()
    return (
        cells.to_frame()
        .select(pl.when(~text.str.to_lowercase().is_in(MISSING)).then(text))
        .to_series()
    )


def _parse(text: pl.Series, separator: str) -> pl.Series:
    text = text.str.strip_chars()
    # Where commas separate, a quoted "1,234" could be either a thousand or one.
    return (text if separator == "," else text.str.replace(",", ".")).cast(pl.Float64, strict=False)
