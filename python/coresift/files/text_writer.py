"""CSV and TSV, out."""

from collections.abc import Iterator

import polars as pl

from coresift.files.quoting import quote
from coresift.files.source import Form


def header_text(names: list[str], form: Form, separator: str) -> Iterator[bytes]:
    if names := names[form.has_short_header :]:
        quoting, name = form.quoting, pl.first()
        cell = quote(name, separator, quoting.escape, quoting.has_quoted_header)
        if not quoting.has_quoted_header:
            cell = pl.when(name == "").then(name).otherwise(cell)
        yield (separator.join(pl.DataFrame([names]).select(cell).to_series()) + "\n").encode()


def rows_text(part: pl.DataFrame, form: Form, separator: str) -> bytes:
    """Quotes and missing cells are spelled as the input spelled them."""
    quoting = form.quoting
    if quoting.is_off and separator == form.separator:
        part = part.with_columns(
            pl.col(name).fill_null(one) for name, one in quoting.markers.items()
        )
        return part.write_csv(
            include_header=False, separator=separator, quote_style="never"
        ).encode()
    if not (quoting.columns or quoting.markers or quoting.escape != '"'):
        return part.write_csv(include_header=False, separator=separator).encode()
    part = part.with_columns(
        quote(pl.nth(nth), separator, quoting.escape, name in quoting.columns)
        .fill_null(quoting.markers.get(name, ""))
        .alias(name)
        for nth, (name, dtype) in enumerate(part.schema.items())
        if dtype == pl.String
    )
    return part.write_csv(include_header=False, separator=separator, quote_style="never").encode()
