"""Text columns whose type the file declares, as ARFF does."""

import datetime
import re

import polars as pl

from coresift.files.dates import in_utc
from coresift.files.numerals import as_numbers, parse_numbers, present_cells
from coresift.support.wording import option

# Java's letters, as strptime's.
DATE_FIELDS = {
    **{"yyy+|y": "%Y", "yy": "%y", "MMMM+": "%B", "MMM": "%b", "MM?": "%m", "d+": "%d"},
    **{"D+": "%j", "EEEE+": "%A", "E+": "%a", "H+": "%H", "h+": "%I", "m+": "%M", "s+": "%S"},
    **{"S+": "%f", "a+": "%p", "Z+|X+": "%z", "z+": "%Z"},
}


def as_declared(cells: pl.Series, kind: str) -> pl.Series:
    """What a text column means, by its entry in `Form.declared`."""
    if kind == "string":
        return cells
    if kind == "numeric":
        if (numbers := as_numbers(cells, ".")) is not None:
            return numbers
        present = present_cells(cells)
        words = present.filter(parse_numbers(present, ".").is_null()).drop_nulls()
        raise _undeclared(cells, words[0], kind)
    layout, moments = _strptime_layout(kind.removeprefix("date "), cells.name), {}
    for cell in cells.drop_nulls().unique(maintain_order=True):
        try:
            moments[cell] = in_utc(datetime.datetime.strptime(cell, layout))
        except (ValueError, re.error):
            raise _undeclared(cells, cell, kind) from None
    return cells.replace_strict(moments, default=None, return_dtype=pl.Datetime)


def _strptime_layout(pattern: str, name: str) -> str:
    """`pattern` is for Java's SimpleDateFormat."""

    def translate(found: re.Match[str]) -> str:
        if (run := found[0])[0] in "'%":
            return (run.strip("'").replace("''", "'") or "'").replace("%", "%%")
        for letters, field in DATE_FIELDS.items():
            if re.fullmatch(letters, run):
                return field
        raise ValueError(
            f"column {name!r} has {run!r} in its date format, which is not read; "
            f"pass {option('ignore', name)}"
        )

    return re.sub(r"'(?:[^']|'')*'|%|([A-Za-z])\1*", translate, pattern)


def _undeclared(cells: pl.Series, cell: str, kind: str) -> ValueError:
    row = (cells.str.strip_chars() == cell.strip()).arg_true()[0]
    return ValueError(
        f"column {cells.name!r} is declared as {kind}, but data row {row + 1} has {cell[:60]!r}"
    )
