"""Text whose cells are parted by a separator or by spaces."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress

import clevercsv
import numpy as np
import polars as pl

from coresift.files.layout import SAMPLE_RECORDS, Record, columns_in_use, find_layout, name_columns
from coresift.files.quoting import as_written, unquote, with_doubled_quotes
from coresift.files.source import Contents, Form, Hints, Quoting
from coresift.support.memory import check_cells
from coresift.support.wording import option

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
SAMPLE_CHARACTERS = 20_000
BATCH_CELLS = 1_000_000
# However short, a cell is held as text and as a number, and then encoded.
BYTES_PER_CELL = 40


def read_delimited(text: str, hints: Hints) -> Contents:
    try:
        return _read(text, hints)
    except ValueError as error:
        # Spark, and R's write.table, escape a quote with a backslash rather than doubling it.
        if '\\"' in text:
            with suppress(ValueError):
                contents = _read(with_doubled_quotes(text), hints)
                contents.form.quoting.escape = "\\"
                return contents
        raise error


def _read(text: str, hints: Hints) -> Contents:
    separator = hints.separator or _detect(text, hints.skip_rows)
    records = _records(text, separator, hints.skip_rows)
    sample = list(itertools.islice(records, SAMPLE_RECORDS))
    if not sample:
        return Contents(pl.DataFrame(), Form())
    layout = find_layout(sample, hints.header)
    lines = text.count("\n") or text.count("\r")
    # A quoted cell can span lines, so the separators bound the rows too.
    rows = min(lines, text.count(separator) // (layout.width - 1))
    check_cells(rows, layout.width, BYTES_PER_CELL, "convert it to Parquet parts")
    body = (
        as_written(record.text, layout.fit(record), separator)
        for record in itertools.chain(sample[layout.start :], records)
    )
    header = sample[layout.start - 1]
    written = as_written(header.text, header.cells, separator) if layout.header else []
    has_quoted_header = any(written) and all(own[0] == '"' for own in written if own)
    cells, quoted, markers = unquote(_as_columns(body, layout.width), has_quoted_header)
    used = columns_in_use(cells, layout)
    cells, form = name_columns(cells, layout)
    names = dict(zip(map(str, used), cells.columns, strict=True))
    form.quoting = Quoting(
        {names[own] for own in quoted if own in names},
        has_quoted_header,
        {names[own]: marker for own, marker in markers.items() if own in names},
    )
    if layout.has_short_header and cells[:, 0].is_duplicated().any():
        # With a name twice, the first column is not R's row names, so the header lacks a cell.
        layout.fit(header)
    form.separator = separator
    form.notes.insert(0, f"separated by {SEPARATORS.get(separator, repr(separator))}")
    return Contents(cells, form)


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
    dialect = clevercsv.Detector().detect("".join(sample), list(SEPARATORS)) if sample else None
    if sample and dialect is None:
        raise ValueError(f"its separator is unclear; name it with {option('separator')}")
    return (dialect and dialect.delimiter) or ","


def _records(text: str, separator: str, skipped: int) -> Iterator[Record]:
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
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_padded, strict=True)
    try:
        for cells in reader:
            written, done = next(copies), done + 1
            if done < reader.line_num:
                written += "".join(itertools.islice(copies, reader.line_num - done))
                done = reader.line_num
            if any(map(str.strip, cells)):
                yield Record(skipped + done, cells, written)
    except csv.Error as error:
        raise ValueError(
            f"line {skipped + reader.line_num} has a stray or unclosed quote ({error})"
        ) from None
