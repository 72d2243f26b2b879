"""What a column of text cells means: numbers, dates or text."""

import polars as pl

from coresift.files.dates import as_dates

MISSING = ["", "?", "na", "n/a", "#n/a", "nan", "null", "<null>", "none", "-", "."]
# A column that is at least this numeric is not text, so its other cells are mistakes.
MOSTLY = 0.9
# Also true of dates and times, which like numbers cannot be mistaken for names.
LOOKS_NUMERIC = "^[-+(\u2212]?[$€£]?\\s?-?[.,]?\\d[-\\d.,'\\s:/T+Z]*([eE][-+]?\\d+)?[%$€£)]?$"
OTHER_MARK = {".": ",", ",": "."}


def decimal_mark(cells: pl.DataFrame) -> str | None:
    """The mark that some number in the table cannot do without, if the numbers agree."""
    needed = set()
    for column in cells.head(10_000).select(pl.col(pl.String)):
        present = _present(column)
        fitting = [mark for mark in OTHER_MARK if _parse(present, mark).count() == present.count()]
        needed.update(fitting if len(fitting) == 1 else [])
    return needed.pop() if len(needed) == 1 else None


def as_numbers(cells: pl.Series, decimal: str | None) -> pl.Series | None:
    """The column as numbers, if every cell is one or is missing."""
    present = _present(cells)
    if (whole := present.cast(pl.Int64, strict=False)).count() == present.count():
        return whole
    for mark in sorted(OTHER_MARK, key=lambda mark: mark != (decimal or ".")):
        if (numbers := _parse(present, mark)).count() == present.count():
            return numbers
    return None


def holds_plain_numbers(cells: pl.Series, decimal: str | None) -> bool:
    """Whether it is numbers, and none is a code such as "007" or has a unit."""
    is_code = cells.str.contains(r"^\s*(\+|-?0\d|-?\d{16,}\s*$)|[$€£%]").any()
    return not is_code and as_numbers(cells, decimal) is not None


def interpret(cells: pl.Series, decimal: str | None, date_order: str | None) -> pl.Series:
    """Raises for a column that looks like numbers but cannot be read as them."""
    present = _present(cells)
    if (numbers := as_numbers(cells, decimal)) is not None:
        commas = present.filter(present.str.contains(",", literal=True))
        if (
            not decimal
            and len(commas)
            and all(_parse(present, mark).count() == present.count() for mark in OTHER_MARK)
        ):
            raise ValueError(
                f"in column {cells.name!r}, the comma in {commas[0]!r} could mark decimals or "
                "thousands; pass --decimal , for decimals or --decimal . for thousands"
            )
        return numbers
    if (dates := as_dates(present, date_order)) is not None:
        return dates
    is_number = _parse(present, decimal or ".").is_not_null()
    # Phone numbers and part numbers have dashes inside, and are text.
    is_formatted = present.str.contains(LOOKS_NUMERIC) & ~present.str.contains(r"\d[-/:]\d")
    looks_numeric = present.filter(is_number | is_formatted)
    # Few distinct numbers among words are labels, as in "2, 3, 4, 5more".
    if len(looks_numeric) >= MOSTLY * present.count() and looks_numeric.n_unique() > 20:
        stray = (~is_number & present.is_not_null()).arg_true()[0]
        raise ValueError(
            f"column {cells.name!r} holds numbers, but data row {stray + 1} has "
            f"{present[stray][:60]!r}; write a plain number there, check --separator, or pass "
            f"--ignore {cells.name!r}"
        )
    # Among words, "NA" may well be one, so only an empty cell or a question mark is missing.
    return cells.str.strip_chars().replace(["", "?"], None)


def _present(cells: pl.Series) -> pl.Series:
    text = pl.first().str.strip_chars()
    return (
        cells.to_frame()
        .select(pl.when(~text.str.to_lowercase().is_in(MISSING)).then(text))
        .to_series()
    )


def _parse(text: pl.Series, decimal: str) -> pl.Series:
    """Numbers with this decimal mark, and any thousands, currency or percent sign; else null."""
    if decimal == "." and (plain := text.cast(pl.Float64, strict=False)).count() == text.count():
        return plain
    bare = pl.first().str.replace("\u2212", "-").str.replace(r"^([-+]?)[$€£]\s?|\s?[$€£%]$", "${1}")
    group = rf"[{OTHER_MARK[decimal]}'\s]"
    is_grouped = bare.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({group}\d{{3}})+([{decimal}]\d*)?$")
    bare = pl.when(is_grouped).then(bare.str.replace_all(group, "")).otherwise(bare)
    number = (
        pl.when(~bare.str.contains(group))
        .then(bare.str.replace(",", "."))
        .cast(pl.Float64, strict=False)
    )
    scale = pl.when(pl.first().str.ends_with("%")).then(100).otherwise(1)
    return text.to_frame().select(number / scale).to_series().alias(text.name)
