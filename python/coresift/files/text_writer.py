"""CSV and TSV, out."""

import polars as pl

from coresift.files.quoting import quote
from coresift.files.source import Form


def delimited_text(header: list[str], cells: pl.DataFrame, form: Form, separator: str) -> bytes:
    """Quotes and missing cells are spelled as the input spelled them."""
    quoting, start, is_spelled = form.quoting, "", True
    if header := header[form.has_short_header :]:
        cell = quote(name := pl.first(), separator, quoting.escape, quoting.has_quoted_header)
        if not quoting.has_quoted_header:
            cell = pl.when(name == "").then(name).otherwise(cell)
        start = separator.join(pl.DataFrame([header]).select(cell).to_series()) + "\n"
    if quoting.is_off and separator == form.separator:
        cells = cells.with_columns(pl.col(n).fill_null(one) for n, one in quoting.markers.items())
    elif is_spelled := bool(quoting.columns or quoting.markers or quoting.escape != '"'):
        cells = cells.with_columns(
            quote(pl.nth(nth), separator, quoting.escape, name in quoting.columns)
            .fill_null(quoting.markers.get(name, ""))
            .alias(name)
            for nth, (name, dtype) in enumerate(cells.schema.items())
            if dtype == pl.String
        )
    rows = cells.write_csv(
        include_header=False, separator=separator, quote_style="never" if is_spelled else None
    )
    return start.encode() + rows.encode()
