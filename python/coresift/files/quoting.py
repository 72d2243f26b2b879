"""Quotes in text files. R and databases use them to tell the word NA from a missing cell."""

import re

import polars as pl

DATABASE_NULL = "\\N"
# Bare among quoted cells, these are missing.
MARKERS = [DATABASE_NULL, "NA", "NULL"]
NEEDLESSLY_QUOTED = r'^"[^",;|\t\r\n]+"$'


def unquote(
    written: pl.DataFrame, has_quoted_header: bool, is_off: bool
) -> tuple[pl.DataFrame, set[str], dict[str, str]]:
    """The cells, the columns that are always quoted, and each column's word for a missing cell.

    The columns are named by their positions.
    """
    if is_off:
        nulls = [cells.name for cells in written if (cells == DATABASE_NULL).any()]
        unmarked = written.with_columns(pl.col(nulls).replace(DATABASE_NULL, None))
        return unmarked, set(), dict.fromkeys(nulls, DATABASE_NULL)
    special = written.select(pl.all().str.contains(r'^("|\\N$)').any())
    if not (names := [own.name for own in special if own.any()]):
        return written, set(), {}
    columns = pl.col(names)
    has_quotes, quoted, markers = columns.str.starts_with('"'), set(), {}
    facts = written.select(
        columns.filter(~has_quotes).drop_nulls().unique().head(2).implode().name.suffix(" bare"),
        (has_quotes if has_quoted_header else columns.str.contains(NEEDLESSLY_QUOTED)).any(),
        (columns.filter(~has_quotes) == DATABASE_NULL).any().name.suffix(" null"),
    ).to_dict(as_series=False)
    for name in names:
        [bare], [quotes_text] = facts[f"{name} bare"], facts[name]
        is_marked = len(bare) == 1 and bare[0] in MARKERS
        if quotes_text and (is_marked or not bare):
            quoted.add(name)
        if quotes_text and is_marked:
            markers[name] = bare[0]
        elif facts[f"{name} null"][0]:
            markers[name] = DATABASE_NULL
    written = written.with_columns(pl.col(name).replace(own, None) for name, own in markers.items())
    inner = columns.str.strip_prefix('"').str.strip_suffix('"')
    inner = inner.str.replace_all('""', '"', literal=True)
    return written.with_columns(pl.when(has_quotes).then(inner).otherwise(columns)), quoted, markers


def quote(cell: pl.Expr, separator: str, escape: str, always: bool) -> pl.Expr:
    """Empty text is quoted, to tell it from a missing cell."""
    quoted = '"' + cell.str.replace_all('"', escape + '"', literal=True) + '"'
    needs = cell.str.contains_any([separator, '"', "\n", "\r"]) | cell.is_in(["", DATABASE_NULL])
    return quoted if always else pl.when(needs).then(quoted).otherwise(cell)


def with_doubled_quotes(text: str) -> str:
    return re.sub(r'\\[\\"]', lambda found: found[0].replace('\\"', '""'), text)
