"""Text whose cells are parted by a separator or by spaces."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import polars as pl

from coresift.files.layout import (
    SAMPLE_RECORDS,
    Layout,
    Record,
    columns_in_use,
    find_layout,
    name_columns,
)
from coresift.files.quoting import as_written, unquote, with_doubled_quotes
from coresift.files.source import Contents, Form, Hints, Quoting
from coresift.support.memory import check_cells
from coresift.support.wording import option

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
SAMPLE_CHARACTERS = 20_000
BATCH_CELLS = 1_000_000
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
    known = (
        _known_layout(text, first_part) if hints.header_rows == 1 and not hints.skip_rows else None
    )
    # Quotes that mean nothing would mislead the detector.
    plain = text.replace('"', "") if hints.quotes is False else text
    separator = known[0] if known else hints.separator or _detect(plain, hints.skip_rows)
    records = _records(text, separator, hints)
    sample = list(itertools.islice(records, 2 if known else SAMPLE_RECORDS))
    if not sample:
        return Contents(pl.DataFrame(), Form())
    layout = known[1] if known else find_layout(sample, hints)
    lines = text.count("\n") or text.count("\r")
    # A quoted cell can span lines, so the separators bound the rows too.
    rows = min(lines, text.count(separator) // (layout.width - 1))
    check_cells(rows, layout.width, BYTES_PER_CELL, "convert it to Parquet parts")
    header, is_off = sample[layout.start - 1], hints.quotes is False
    written = as_written(header.text, header.cells, separator) if layout.header else []
    has_quoted_header = any(written) and all(own[0] == '"' for own in written if own) and not is_off
    if (cells := _read_plain(text, separator, layout, sample)) is None:
        body = (
            layout.fit(record) if is_off else as_written(record.text, layout.fit(record), separator)
            for record in itertools.chain(sample[layout.start :], records)
        )
        cells = _as_columns(body, layout.width)
    cells, quoted, markers = unquote(cells, has_quoted_header, is_off)
    used = columns_in_use(cells, layout)
    cells, form = name_columns(cells, layout)
    names = dict(zip(map(str, used), cells.columns, strict=True))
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


def _read_plain(
    text: str, separator: str, layout: Layout, sample: list[Record]
) -> pl.DataFrame | None:
    """Through polars, if no cell is quoted, and every line is one full row."""
    if separator == " " or not separator.isascii() or len(sample) <= layout.start:
        return None
    skipped = sample[layout.start].line - 1
    body = text.split("\n", skipped)[-1].rstrip("\r\n")
    rows = body.count("\n") + 1
    if (
        '"' in body
        or "\ufeff" in body
        or text.count("\r") != text.count("\r\n")
        or body.count(separator) != rows * (layout.width - 1)
    ):
        return None
    schema = dict.fromkeys(map(str, range(layout.width)), pl.String)
    # With the right count, a line that is too short means another that is too long.
    with suppress(pl.exceptions.PolarsError):
        cells = pl.read_csv(
            body.encode(), has_header=False, separator=separator, quote_char=None, schema=schema
        )
        # A line of separators alone is no row.
        may_be_blank = (cells["0"].str.strip_chars() == "").fill_null(True).any()
        is_blank = may_be_blank and re.search(rf"(?m)^[\s{re.escape(separator)}]*$", body)
        return None if is_blank or len(cells) != rows else cells
    return None


def _as_columns(rows: Iterator[list[str]], width: int) -> pl.DataFrame:
    """An empty cell is null. polars takes one long list far faster than a list for each row."""
    cells, most = itertools.chain.from_iterable(rows), width * max(BATCH_CELLS // width, 100)
    batches = [pl.DataFrame(schema=dict.fromkeys(map(str, range(width)), pl.String))]
    while batch := list(itertools.islice(cells, most)):
        by_column, height = np.arange(len(batch)).reshape(-1, width).T, len(batch) // width
        flat = pl.Series(batch, dtype=pl.String).replace("", None)[by_column.ravel()]
        batches.append(pl.DataFrame({str(n): flat.slice(n * height, height) for n in range(width)}))
    return pl.concat(batches)


def _detect(text: str, skipped: int) -> str:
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


def _records(text: str, separator: str, hints: Hints) -> Iterator[Record]:
    skipped = hints.skip_rows
    lines: Iterator[str] = itertools.islice(io.StringIO(text, newline=""), skipped, None)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    csv.field_size_limit(2**31 - 1)
    # Spaces after a separator are skipped only where a quote follows, or they are the separator.
    outside_quotes = re.sub(r'"[^"]*"?', '"', text[:SAMPLE_CHARACTERS])
    is_padded = separator == " " or f'{separator} "' in outside_quotes
    # The reader takes no line ahead, so these are the lines of its latest record.
    lines, copies = itertools.tee(lines)
    done = 0
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=is_padded,
        quoting=csv.QUOTE_NONE if hints.quotes is False else csv.QUOTE_MINIMAL,
        strict=True,
    )
    try:
        for cells in reader:
            written, done = next(copies), done + 1
            if done < reader.line_num:
                written += "".join(itertools.islice(copies, reader.line_num - done))
                if hints.quotes is None:
                    _check_joined_lines(written, len(cells), separator, skipped + done)
                done = reader.line_num
            if any(map(str.strip, cells)):
                yield Record(skipped + done, cells, written)
    except csv.Error as error:
        raise ValueError(
            f"line {skipped + reader.line_num} has a stray or unclosed quote ({error}); pass "
            f"{option('quotes', False)} if quotes are plain characters in this file"
        ) from None


def _check_joined_lines(written: str, width: int, separator: str, line: int) -> None:
    """Two stray quotes would make one cell of all the rows between them."""
    lines = [one for one in io.StringIO(written, newline=None) if one.strip()]
    # A text of two lines may well have a comma in the right place.
    least = 2 if separator == "\t" else 3
    if len(lines) >= least and all(one.count(separator) == width - 1 > 0 for one in lines):
        raise ValueError(
            f"the {len(lines)} lines from line {line} could be rows, or one row with a quoted "
            f"cell; pass {option('quotes', False)} if they are rows, or {option('quotes', True)}"
        )
