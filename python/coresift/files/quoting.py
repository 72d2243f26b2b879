"""Quotes in text files. R and databases use them to tell the word NA from a missing cell."""

import re

import polars as pl

DATABASE_NULL = "\\N"
# Bare among quoted cells, these are missing.
MARKERS = [DATABASE_NULL, "NA", "NULL"]
NEEDLESSLY_QUOTED = r'^"[^",;|\t\r\n]+"$'


def as_written(text: str, cells: list[str], separator: str) -> list[str]:
    """The `cells` that were parsed from `text`, with their quotes. Python's reader drops them."""
    if '"' not in text:
        return cells
    pieces = text.rstrip("\r\n").split(separator)
    if len(pieces) == len(cells) and ' "' not in text:
        return pieces
    written, at = [], 0
    for cell in cells:
        # Spaces that the reader skipped.
        while text.startswith(" ", at) and not cell.startswith(" "):
            at += 1
        start = at
        while text.startswith(" ", start):
            start += 1
        quoted = '"' + cell.replace('"', '""') + '"'
        is_quoted = text.startswith(quoted, start)
        written.append(quoted if is_quoted else cell)
        at = (start if is_quoted else at) + len(written[-1]) + 1
    return written


def unquote(
    written: pl.DataFrame, has_quoted_header: bool
) -> tuple[pl.DataFrame, set[str], dict[str, str]]:
    """The cells, the columns that are always quoted, and each column's word for a missing cell."""
    special = written.select(pl.all().str.contains(r'^("|\\N$)').any())
    columns, quoted, markers = [], set(), {}
    for column in (written[own.name] for own in special if own.any()):
        has_quotes = column.str.starts_with('"')
        bare = set(column.filter(~has_quotes).unique().head(2))
        quotes_text = has_quoted_header or column.str.contains(NEEDLESSLY_QUOTED).any()
        if quotes_text and has_quotes.any() and len(bare) < 2 and bare <= set(MARKERS):
            quoted.add(column.name)
        elif (column == DATABASE_NULL).any():
            bare = {DATABASE_NULL}
        else:
            bare = set()
        if bare:
            markers[column.name] = min(bare)
        cell = pl.col(column.name)
        inner = cell.str.strip_prefix('"').str.strip_suffix('"')
        columns.append(
            pl.when(cell.str.starts_with('"'))
            .then(inner.str.replace_all('""', '"', literal=True))
            .otherwise(cell.replace(list(bare), None) if bare else cell)
        )
    return written.with_columns(columns), quoted, markers


def quote(cell: pl.Expr, separator: str, escape: str, always: bool) -> pl.Expr:
    """Empty text is quoted, to tell it from a missing cell."""
    quoted = '"' + cell.str.replace_all('"', escape + '"', literal=True) + '"'
    needs = cell.str.contains_any([separator, '"', "\n", "\r"]) | cell.is_in(["", DATABASE_NULL])
    return quoted if always else pl.when(needs).then(quoted).otherwise(cell)


def with_doubled_quotes(text: str) -> str:
    return re.sub(r'\\[\\"]', lambda found: found[0].replace('\\"', '""'), text)
