"""Delimited text as cells, and what those cells mean."""

import csv
import io

import polars as pl

SEPARATORS = ",;\t|"
MISSING = ["", "?", "na", "n/a", "#n/a", "nan", "null"]
# A column that is at least this numeric is not text, so its other cells are mistakes.
MOSTLY = 0.9


def read_cells(text: str) -> tuple[pl.DataFrame, str]:
    """The rows under the header, as text, and the separator."""
    separator = max(SEPARATORS, key=lambda candidate: _header_width(text, candidate))
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=True)
    records = (record for record in reader if any(cell.strip() for cell in record))
    header = next(records, None)
    if header is None:
        return pl.DataFrame(), separator
    if len(header) < 2:
        raise ValueError(
            f"line {reader.line_num} should be a header of at least two names, separated by commas, "
            f"semicolons or tabs, but is {header[0][:40]!r}"
        )
    if repeated := [name for nth, name in enumerate(header) if name in header[:nth]]:
        raise ValueError(f"its first line must name each column once, but repeats {repeated[0]!r}")
    # polars would pad a short line with nulls, and make a row of a blank one.
    regular = io.StringIO()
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


def interpret(cells: pl.DataFrame, separator: str) -> pl.DataFrame:
    return pl.DataFrame([_interpret_column(column, separator) for column in cells])


def _header_width(text: str, separator: str) -> int:
    first_line = text.lstrip()[:100_000].partition("\n")[0]
    return len(next(csv.reader([first_line], delimiter=separator), []))


def _check_header(cells: pl.DataFrame, separator: str) -> None:
    """A first line of data would otherwise be lost without a word."""
    names = pl.Series(cells.columns)
    # pandas names unnamed columns 0, 1, 2 and so on.
    numbers = _numbers(names, separator)
    counts_up = (numbers.drop_nulls().diff().drop_nulls() > 0).all() and numbers.count() > 2
    numeric = pl.Series(
        [dtype.is_numeric() for dtype in interpret(cells.head(100), separator).dtypes]
    )
    if numeric.any() and numbers.filter(numeric).null_count() == 0 and not counts_up:
        raise ValueError("its first line holds numbers like the others; add a line of column names")


def _numbers(text: pl.Series, separator: str) -> pl.Series:
    text = text.str.strip_chars()
    # Where commas separate, a quoted "1,234" could be either a thousand or one.
    return (text if separator == "," else text.str.replace(",", ".")).cast(pl.Float64, strict=False)


def _interpret_column(cells: pl.Series, separator: str) -> pl.Series:
    text = cells.str.strip_chars()
    present = text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)  # type: ignore[arg-type]
    numbers = _numbers(present, separator)
    if numbers.count() == present.count():
        whole = present.cast(pl.Int64, strict=False)
        return whole if whole.count() == present.count() else numbers
    is_stray = numbers.is_null() & present.is_not_null()
    # Few distinct numbers among words are labels, as in "2, 3, 4, 5more".
    if numbers.count() >= MOSTLY * present.count() and numbers.n_unique() > 20:
        raise ValueError(
            f"column {cells.name!r} holds numbers, but data row {is_stray.arg_true()[0] + 1} has "
            f"{present.filter(is_stray)[0]!r}; correct or empty that cell"
        )
    # Among words, "NA" may well be one, so only an empty cell or a question mark is missing.
    return text.replace(["", "?"], None)
