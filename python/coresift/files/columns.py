"""What a column's cells mean: numbers, dates or text."""

import unicodedata
import warnings

import narwhals as nw
import polars as pl
import pyarrow as pa

from coresift.files import numerals
from coresift.files.arrow_types import endless
from coresift.files.dates import FULL_DATE, YEAR_FIRST, as_dates, first_stray
from coresift.files.numerals import LOOKS_NUMERIC, OTHER_MARK, parse_numbers, present_cells
from coresift.files.source import Form
from coresift.problem.containers import read_column
from coresift.support.wording import option

# A column with this share of numbers or dates is not text, so its other cells are mistakes.
MOSTLY = 0.9
# Few distinct numbers among words are labels, as in "2, 3, 4, 5more".
MOST_LABELS = 20
# So few words among many numbers stand for something, such as "unknown" or "<0.1".
FEW_WORDS = 3
MOST_SPELLINGS = 200
# Phone numbers, part numbers, versions and addresses.
DIGITS_IN_GROUPS = r"\d[-/:\s]\d|\d\.\d+\.\d"


def interpret(cells: pl.Series, form: Form, date_order: str | None) -> pl.Series:
    """Raises for a column that looks like numbers or dates but cannot be read as them."""
    if (numbers := numerals.as_numbers(cells, form.decimal)) is not None:
        if doubtful := numerals.doubtful_number(cells, numbers, form):
            raise ValueError(
                f"in column {cells.name!r}, the mark in {doubtful!r} could part decimals or "
                f"thousands; name the decimal mark with {option('decimal', '.')} or "
                f"{option('decimal', ',')}"
            )
        return numbers
    if numerals.has_digits(cells):
        present = present_cells(cells)
        if (dates := as_dates(present, date_order)) is not None:
            return dates
        _check_strays(present, form)
    # Among words, "NA" may well be one, so only an empty cell or a question mark is missing.
    words = cells.str.strip_chars().replace(["", "?"], None)
    _check_spellings(words)
    return words


def typed_meaning(column: pl.Series, form: Form) -> pl.Series:
    """For a column whose type the file states. Lists and arrays pass untouched."""
    if column.dtype == pl.String:
        stored = form.stored.schema if form.stored else pa.schema([])
        if column.name in stored.names and pa.types.is_decimal(stored.field(column.name).type):
            # It has too many digits for polars' decimals.
            return column.cast(pl.Float64)
        # Text is text, unless it is dates in the one order that leaves no doubt.
        is_dated = column.count() and column.str.contains(YEAR_FIRST).all()
        dates = as_dates(column, None) if is_dated else None
        return column if dates is None else dates
    if (is_endless := endless(column)) is not None:
        return pl.select(pl.when(~is_endless).then(column)).to_series()
    if column.dtype == pl.Struct and column.struct.fields == ["left", "right"]:
        # pandas' interval counts as its middle, or as the one end that it has.
        end = pl.all().to_physical().cast(pl.Float64)
        ends = column.struct.unnest().select(pl.when(end.is_finite()).then(end))
        return ends.mean_horizontal().alias(column.name)
    if column.dtype.is_nested() and column.dtype not in (pl.List, pl.Array):
        raise records_error(column.name)
    return column


def in_floats(column: pl.Series) -> pl.Series:
    """Dates and spans as seconds, and a missing cell as NaN."""
    wrapped = nw.from_native(column, series_only=True)
    return pl.Series(column.name, read_column(wrapped, column.name))


def records_error(name: str) -> ValueError:
    return ValueError(
        f"column {name!r} holds records, not single values; give each field a column of its own, "
        f"or pass {option('ignore', name)}"
    )


def padded_codes(cells: pl.Series) -> pl.Series | None:
    """The column as text, if it is whole numbers of which some have leading zeros."""
    present = present_cells(cells)
    is_padded = present.str.contains(r"^0\d").any() and present.str.contains(r"^\d+$").all()
    return present if is_padded else None


def _check_spellings(words: pl.Series) -> None:
    """Warn of labels that differ only in case, in Unicode form or by a last point."""
    # Free text and identifiers show themselves at once.
    if words.head(10 * MOST_SPELLINGS).n_unique() > MOST_SPELLINGS:
        return
    first_of: dict[str, str] = {}
    for word in words.drop_nulls().unique(maintain_order=True).head(MOST_SPELLINGS):
        plain = unicodedata.normalize("NFKC", word).casefold().removesuffix(".")
        # As a code, a letter's case often matters.
        if len(plain) > 1 and (first := first_of.setdefault(plain, word)) != word:
            warnings.warn(
                f"in column {words.name!r}, {first!a} and {word!a} count as different values",
                stacklevel=1,
            )
            return


def _check_strays(present: pl.Series, form: Form) -> None:
    if (is_date := present.str.contains(FULL_DATE)).any():
        _check_kind(present, is_date, first_stray(present), "date")
    if not (is_formatted := present.str.contains(LOOKS_NUMERIC)).any():
        return
    mark = form.decimal or "."
    is_number = parse_numbers(present, mark).is_not_null()
    is_alike = is_number | parse_numbers(present, OTHER_MARK[mark]).is_not_null()
    is_formatted &= ~is_alike
    is_code = present.str.contains(DIGITS_IN_GROUPS)
    # Among many such codes, one like 192.168.100.200 only happens to spell a number.
    if len(present.filter(is_formatted & is_code)) > (1 - MOSTLY) * present.count():
        is_alike &= ~is_code
    row = (present.is_not_null() & ~is_number).arg_true()[0]
    _check_kind(present, is_alike | (is_formatted & ~is_code), row, "number")


def _check_kind(present: pl.Series, is_of_kind: pl.Series, row: int, kind: str) -> None:
    """Refuse a column that is surely of this kind but for its strays, and warn if it may be."""
    alike, words = present.filter(is_of_kind), present.filter(~is_of_kind).drop_nulls().n_unique()
    share, distinct, name = len(alike) / present.count(), alike.n_unique(), present.name
    # Whole numbers among many other texts may well be codes, as tickets are.
    is_measured = kind == "date" or alike.str.contains(r"[.,]\d").any()
    is_sure = share >= MOSTLY or words <= FEW_WORDS or (share >= 0.5 and is_measured)
    stray = f"data row {row + 1} has {present[row][:60]!r}"
    if distinct > MOST_LABELS and is_sure:
        raise ValueError(
            f"column {name!r} holds {kind}s, but {stray}; write a plain {kind} there, name that "
            f"text with {option('missing')}, check {option('separator')}, or pass "
            f"{option('ignore', name)}"
        )
    if share >= 0.25 and distinct > (FEW_WORDS if is_measured else MOST_LABELS / 2):
        warnings.warn(
            f"column {name!r} counts as text, although {share:.0%} of it is {kind}s: {stray}",
            stacklevel=1,
        )
