"""What a column of text cells means: numbers, dates or text."""

import polars as pl

from coresift.files.dates import FULL_DATE, as_dates, first_stray
from coresift.files.numerals import (
    LOOKS_NUMERIC,
    as_numbers,
    doubtful_number,
    has_digits,
    parse_numbers,
    present_cells,
)
from coresift.files.source import Form

# A column with this share of numbers or dates is not text, so its other cells are mistakes.
MOSTLY = 0.9
# Few distinct numbers among words are labels, as in "2, 3, 4, 5more".
MOST_LABELS = 20


def interpret(cells: pl.Series, form: Form, date_order: str | None) -> pl.Series:
    """Raises for a column that looks like numbers or dates but cannot be read as them."""
    if (numbers := as_numbers(cells, form.decimal)) is not None:
        if doubtful := doubtful_number(cells, numbers, form):
            raise ValueError(
                f"in column {cells.name!r}, the mark in {doubtful!r} could part decimals or "
                "thousands; name the decimal mark with --decimal . or --decimal ,"
            )
        return numbers
    if has_digits(cells):
        present = present_cells(cells)
        if (dates := as_dates(present, date_order)) is not None:
            return dates
        _refuse_strays(present, form)
    # Among words, "NA" may well be one, so only an empty cell or a question mark is missing.
    return cells.str.strip_chars().replace(["", "?"], None)


def _refuse_strays(present: pl.Series, form: Form) -> None:
    if _is_mostly(present, present.str.contains(FULL_DATE)):
        raise _stray_cell(present, first_stray(present), "date")
    is_number = parse_numbers(present, form.decimal or ".").is_not_null()
    # Phone numbers and part numbers have dashes inside, and are text.
    is_formatted = present.str.contains(LOOKS_NUMERIC) & ~present.str.contains(r"\d[-/:]\d")
    if _is_mostly(present, is_number | is_formatted):
        raise _stray_cell(present, (~is_number & present.is_not_null()).arg_true()[0], "number")


def _is_mostly(present: pl.Series, is_of_kind: pl.Series) -> bool:
    alike = present.filter(is_of_kind)
    return len(alike) >= MOSTLY * present.count() and alike.n_unique() > MOST_LABELS


def _stray_cell(present: pl.Series, row: int, kind: str) -> ValueError:
    return ValueError(
        f"column {present.name!r} holds {kind}s, but data row {row + 1} has {present[row][:60]!r}; "
        f"write a plain {kind} there, check --separator, or pass --ignore {present.name!r}"
    )
