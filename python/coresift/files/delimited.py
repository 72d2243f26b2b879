"""Text whose cells are parted by a separator or by spaces."""

import io
import itertools
import re
from contextlib import suppress

import polars as pl

from coresift.files.layout import SAMPLE_RECORDS, Layout, find_layout, name_columns
from coresift.files.quoting import unquote, with_doubled_quotes
from coresift.files.source import Contents, Form, Hints, Quoting
from coresift.files.splitting import SAMPLE_CHARACTERS, Dialect, columns, records
from coresift.support.memory import check_cells
from coresift.support.wording import option

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
# No text holds it, so each line is one cell.
NO_SEPARATOR = "\0"
# However short, a cell is held as text and as a number, and then encoded.
BYTES_PER_CELL = 40


def read_delimited(text: str, hints: Hints, first_part: Form | None = None) -> Contents:
    try:
        return _read(text, hints, first_part)
    except ValueError as error:
        # Spark, and R's write.table, escape a quote with a backslash rather than doubling it.
        if '\\"' in text and hints.quotes is not False:
            with suppress(ValueError):
                contents = _read(with_doubled_quotes(text), hints, None)
                contents.form.quoting.escape = "\\"
                return contents
        raise error


def _read(text: str, hints: Hints, first_part: Form | None) -> Contents:
    starts_plainly = hints.header_rows == 1 and not hints.skip_rows
    known = _known_layout(text, first_part) if starts_plainly else None
    # Quotes that mean nothing would mislead the detector.
    plain = text.replace('"', "") if hints.quotes is False else text
    separator = known[0] if known else hints.separator or _detect(plain, hints)
    dialect = Dialect.of(text, separator, hints)
    found = records(text, dialect, hints.skip_rows)
    sample = list(itertools.islice(found, 2 if known else SAMPLE_RECORDS))
    if not sample:
        return Contents(pl.DataFrame(), Form())
    layout = known[1] if known else find_layout(sample, hints)
    lines = text.count("\n") or text.count("\r")
    # A quoted cell can span lines, so the separators bound the rows too.
    rows = min(lines, text.count(separator) // max(layout.width - 1, 1))
    check_cells(rows, layout.width, BYTES_PER_CELL, "convert it to Parquet parts")
    header, is_off = sample[layout.start - 1], hints.quotes is False
    written = header.written if layout.header else []
    has_quoted_header = any(written) and all(own[0] == '"' for own in written if own) and not is_off
    cells = columns(text, dialect, header.line if layout.start else hints.skip_rows, layout)
    cells, quoted, markers = unquote(cells, has_quoted_header, is_off)
    cells, form, names = name_columns(cells, layout)
    form.quoting = Quoting(
        {names[own] for own in quoted if own in names},
        has_quoted_header,
        {names[own]: marker for own, marker in markers.items() if own in names},
        is_off=is_off,
    )
    if layout.has_short_header and cells[:, 0].is_duplicated().any():
        # With a name twice, the first column is not R's row names, so the header lacks a cell.
        layout.fit(header)
    form.separator = separator
    form.notes.insert(0, f"separated by {SEPARATORS.get(separator, repr(separator))}")
    return Contents(cells, form)


def _known_layout(text: str, first_part: Form | None) -> tuple[str, Layout] | None:
    """A part that starts with the first part's header needs no guessing, which is slow."""
    if not (first_part and first_part.header and (separator := first_part.separator)):
        return None
    header, quote = first_part.header, '"' * first_part.quoting.has_quoted_header
    line = separator.join(quote + name + quote for name in header)
    is_same = separator != " " and text.startswith((f"{line}\n", f"{line}\r\n"))
    return (separator, Layout(len(header), header, 1)) if is_same else None


def _detect(text: str, hints: Hints) -> str:
    skipped, first = hints.skip_rows, re.split(r"[\r\n]", text[:SAMPLE_CHARACTERS].lstrip())[0]
    if first.strip('" ').casefold() in map(str.casefold, hints.list_headers):
        return NO_SEPARATOR
    lines = io.StringIO(text if skipped else text[: 50 * SAMPLE_CHARACTERS], newline=None)
    sample = []
    for line in itertools.islice(filter(str.strip, itertools.islice(lines, skipped, None)), 100):
        # The detector's time grows with the square of a cell's length.
        long_cell = r'[^,;\t|"\n]{100,}' if re.search(r'[,;|"]', line) else r"\S{100,}"
        line = re.sub(long_cell, "text", line)
        # Runs of spaces would count as many empty cells.
        sample.append(" ".join(filter(None, line.rstrip("\n").split(" "))) + "\n")
        if len(sample) >= 4 and sum(map(len, sample)) > SAMPLE_CHARACTERS:
            break
    # Imported here, since it is slow to import and many runs read no text.
    import clevercsv

    dialect = clevercsv.Detector().detect("".join(sample), list(SEPARATORS)) if sample else None
    if sample and dialect is None:
        raise ValueError(f"its separator is unclear; name it with {option('separator')}")
    return (dialect and dialect.delimiter) or ","
