"""Text that spells numbers."""

import math

import polars as pl

from coresift.files.source import Form

# In lower case, so the last is a database's \N.
MISSING = ["", "?", "na", "n/a", "nan", "null", "<null>", "none", "-", ".", "\\n"]
# A spreadsheet's error values.
MISSING += ["#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"]
# Also true of dates and times, which like numbers cannot be mistaken for names.
LOOKS_NUMERIC = r"^[-+(\u2212]?[$€£]?\s?[-(]?[.,]?\d[-\d.,'\s:/T+Z]*([eE][-+]?\d+)?[%$€£]?\)?$"
CODE_OR_UNIT = r"^\s*(\+|-?0\d|-?\d{16,}\s*$)|[$€£%]"
FIRST_CELLS = 100
OTHER_MARK = {".": ",", ",": "."}


def present_cells(cells: pl.Series) -> pl.Series:
    """Stripped, and null where a cell stands for a missing number."""
    text = pl.first().str.strip_chars()
    is_present = ~text.str.to_lowercase().is_in(MISSING)
    return cells.to_frame().select(pl.when(is_present).then(text)).to_series()


def decimal_mark(cells: pl.DataFrame) -> str | None:
    """The mark that some number in the table cannot do without, if the numbers agree."""
    sample, mark = cells.head(10_000), None
    for name in _columns_with(sample, "[.,]"):
        if mark and _bare_numbers(sample[name], mark) is not None:
            continue
        if len(fitting := _fitting_marks(present_cells(sample[name]))) == 1:
            if mark and fitting != [mark]:
                return None
            [mark] = fitting
    return mark


def as_numbers(cells: pl.Series, decimal: str | None) -> pl.Series | None:
    """The column as numbers, if every cell is one or is missing."""
    # A column of text shows itself in its first cells, and the general rules are slow.
    if len(cells) > 10 * FIRST_CELLS and as_numbers(cells.head(FIRST_CELLS), decimal) is None:
        return None
    if (bare := _bare_numbers(cells, decimal)) is not None or not has_digits(cells):
        return bare
    present = present_cells(cells)
    if (whole := present.cast(pl.Int64, strict=False)).count() == present.count():
        return whole
    for mark in (decimal or ".", OTHER_MARK[decimal or "."]):
        if (numbers := parse_numbers(present, mark)).count() == present.count():
            return numbers
    return None


def doubtful_number(cells: pl.Series, numbers: pl.Series, form: Form) -> str | None:
    """A cell whose mark could part decimals or thousands, if nothing in the file settles which."""
    if form.decimal or numbers.dtype.is_integer():
        return None
    # Semicolons suggest a country where a point parts thousands.
    marked = cells.filter(cells.str.contains("[,.]" if form.separator == ";" else ","))
    marked = present_cells(marked).drop_nulls()
    return marked[0] if len(marked) and len(_fitting_marks(present_cells(cells))) == 2 else None


def plain_number_columns(cells: pl.DataFrame, form: Form) -> list[str]:
    """The text columns that are numbers beyond doubt, with no code such as "007" and no unit."""
    special = form.text_columns.union(_columns_with(cells, CODE_OR_UNIT))
    return [
        column.name
        for column in cells.select(pl.col(pl.String))
        if column.name not in special
        and (numbers := as_numbers(column, form.decimal)) is not None
        and not doubtful_number(column, numbers, form)
    ]


def has_digits(cells: pl.Series) -> bool:
    return cells.str.contains(r"\d").any()


def parse_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Numbers with this decimal mark, and any thousands, currency or percent sign; else null."""
    if decimal == "." and (plain := text.cast(pl.Float64, strict=False)).count() == text.count():
        return plain
    # Accountants write a negative in brackets.
    bare = pl.first().str.replace("\u2212", "-").str.replace(r"^([$€£]?)\s?\((.+)\)$", "-${1}${2}")
    # Some ledgers put the minus last, but "2-" among single digits is a grade.
    if (text.str.len_chars() > 2).any():
        bare = bare.str.replace(r"^(.*\d)-$", "-${1}")
    bare = bare.str.replace(r"^([-+]?)[$€£]\s?|\s?[$€£%]$", "${1}")
    group = rf"[{OTHER_MARK[decimal]}'\s]"
    is_grouped = bare.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?$")
    bare = pl.when(is_grouped).then(bare.str.replace_all(group, "")).otherwise(bare)
    digits = pl.when(~bare.str.contains(group)).then(bare.str.replace(",", "."))
    scale = pl.when(pl.first().str.contains("%", literal=True)).then(100).otherwise(1)
    numbers = digits.cast(pl.Float64, strict=False) / scale
    return text.to_frame().select(numbers).to_series().alias(text.name)


def _bare_numbers(cells: pl.Series, decimal: str | None) -> pl.Series | None:
    """The usual column, read by casts. The general rules would cost a wide table minutes."""
    # A point beside decimal commas must spoil the cast.
    pointed = cells.str.replace_many([",", "."], [".", ","]) if decimal == "," else cells
    numbers = pointed.cast(pl.Float64, strict=False)
    if numbers.count() < cells.count():
        unread = cells.filter(numbers.is_null()).unique()
        if any(cell and cell.strip().lower() not in MISSING for cell in unread):
            return None
    if math.isnan(numbers.sum()):
        numbers = numbers.fill_nan(None)
    whole = cells.cast(pl.Int64, strict=False)
    return whole if whole.count() == numbers.count() else numbers


def _columns_with(cells: pl.DataFrame, pattern: str) -> list[str]:
    matches = cells.select(pl.col(pl.String).str.contains(pattern).any())
    return [column.name for column in matches if column.any()]


def _fitting_marks(present: pl.Series) -> list[str]:
    return [mark for mark in OTHER_MARK if parse_numbers(present, mark).count() == present.count()]
