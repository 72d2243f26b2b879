"""A spreadsheet's last row of totals, which would otherwise be kept as a far outlier."""

import math
import re

import polars as pl

from coresift.files.numerals import as_numbers

LABEL = r"(?i)^\s*(grand )?(totals?|totale|totaal|sum|summe|somme|suma|gesamt):?\s*$"


def ends_in_totals(cells: pl.DataFrame, decimal: str | None) -> bool:
    """Whether the last row alone has a label that says so, and some column does add up to it."""
    labelled = [own for own in cells if own.dtype == pl.String and re.match(LABEL, own[-1] or "")]
    if len(cells) < 3 or not any(column.str.contains(LABEL).sum() == 1 for column in labelled):
        return False
    columns = (as_numbers(own, decimal) if own.dtype == pl.String else own for own in cells)
    return any(
        math.isclose(column[-1], column[:-1].cast(pl.Float64).sum(), rel_tol=1e-3)
        for column in columns
        if column is not None and column.dtype.is_numeric() and column[-1]
    )
