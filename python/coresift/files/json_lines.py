"""JSON Lines: one object on each line."""

import io
import itertools
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from coresift.files.arrow_types import to_polars
from coresift.files.formats import not_read
from coresift.files.names import inner_name, merged_order
from coresift.files.source import Contents, Form, Lines
from coresift.support.memory import check_cells

# An object, or an array of objects or arrays. A CSV's header may start with a bracket too.
# Comments are no JSON, but the message should say so.
START = re.compile(r'(\s|(#|//|```)[^\r\n]*+)*+(\{\s*("(?:[^"\\]|\\.)*+"\s*:|\})|\[\s*(\{\s*"|\[))')
HALF = re.compile(r"\\u[dD][89a-fA-F]")
# Each is a Python object in a list, and then part of a column. A line costs as much as two more.
BYTES_PER_CELL = 60
# A record that is deeper, or has more keys in all its rows, stays JSON text.
MOST_DEPTH, MOST_KEYS = 12, 200
ADVICE = "convert it to Parquet parts"


def read_json_lines(text: str, is_part: bool) -> Contents:
    """Alone, a single line is taken for one JSON document."""
    numbered = enumerate(io.StringIO(text, newline=None), 1)
    lines = ((nth, line.rstrip("\n")) for nth, line in numbered if line.strip())
    first = list(itertools.islice(lines, 2))
    if (len(first) == 1 and not is_part) or re.match(r"\s*(\[|\{(?!.*\}))", first[0][1]):
        raise not_read("one JSON document", "save it as JSON Lines, with an object on each line")
    most = text.count("\n") or text.count("\r")
    check_cells(most, len(_parse(*first[0])) + 2, BYTES_PER_CELL, ADVICE)
    written, columns, orders = list[str](), dict[str, list[Any]](), dict[Sequence[str], None]()
    mended = []
    for number, line in itertools.chain(first, lines):
        row = _parse(number, line)
        if HALF.search(line) and (whole := _without_halves(row)) is not row:
            row = whole
            mended.append(number)
        orders[tuple(row)] = None
        for name, cell in row.items():
            if (cells := columns.get(name)) is None:
                # A key that few rows have still makes a whole column.
                check_cells(most, len(columns) + 1, 16, ADVICE)
                cells = columns[name] = []
            if len(cells) < len(written):
                cells += [None] * (len(written) - len(cells))
            cells.append(cell)
        written.append(line)
    if mended:
        more = f", and so do {len(mended) - 1:,} more" * (len(mended) > 1)
        message = f"line {mended[0]} holds half a character, read as U+FFFD{more}"
        warnings.warn(message, stacklevel=1)
    form, arrays = Form(notes=["JSON Lines"], omits_nulls=True), {}
    for key in merged_order(orders):
        name, cells = inner_name(key), columns[key]
        cells += [None] * (len(written) - len(cells))
        if not (_is_simple(cells) and _has_one_type(cells, True)):
            form.records.add(name)
        if name in form.records or (array := _of_one_kind(cells)) is None:
            # A column of several kinds is read like a text file's.
            array = pa.array(map(_spell, cells), pa.large_string())
        else:
            form.text_columns.add(name)
        arrays[key] = array
    return Contents(to_polars(pa.table(arrays)), form, Lines("JSON Lines", pl.Series(written)))


def _is_simple(cells: list[Any]) -> bool:
    """Arrow would make a column of each key, and overflows its stack on a deep type."""
    keys = 0
    for _ in range(MOST_DEPTH):
        if {dict, list}.isdisjoint(map(type, cells)):
            return True
        records = [cell for cell in cells if isinstance(cell, dict)]
        if (keys := keys + len(set().union(*records))) > MOST_KEYS:
            return False
        inner = [*map(dict.values, records), *(cell for cell in cells if isinstance(cell, list))]
        cells = list(itertools.chain.from_iterable(inner))
    return False


def with_key(lines: Iterable[str], values: pl.Series) -> Iterator[str]:
    """The lines, with these values under their name."""
    for line, value in zip(lines, values, strict=True):
        if values.name in (row := json.loads(line)) or not row:
            written = json.dumps(row | {values.name: value}, ensure_ascii=False)
            # Half a character goes back as the escape that it came as.
            yield written.encode(errors="backslashreplace").decode()
        else:
            yield f"{line.rstrip()[:-1]},{json.dumps({values.name: value})[1:]}"


def _parse(number: int, line: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (json.JSONDecodeError, RecursionError) as error:
        reason = getattr(error, "msg", "it is nested too deeply")
        raise ValueError(f"line {number} is not valid JSON ({reason})") from None
    if not isinstance(row, dict):
        raise ValueError(f"line {number} is not a JSON object, as each of JSON Lines must be")
    return row


def _without_halves(row: Any) -> Any:
    """A text that was cut within an emoji holds half a character, which UTF-8 cannot."""
    text = json.dumps(row, ensure_ascii=False)
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return row if whole == text else json.loads(whole)


def _has_one_type(cells: list[Any], is_outermost: bool = False) -> bool:
    """Whether Arrow and Parquet can hold what is nested in them as it is."""
    records = [cell for cell in cells if isinstance(cell, dict)]
    inner = [[own.get(key) for own in records] for key in set().union(*records)]
    if records and not inner:
        return False
    if entries := [entry for cell in cells if isinstance(cell, list) for entry in cell]:
        inner.append(entries)
    return (is_outermost or not _hides_truth(cells)) and all(map(_has_one_type, inner))


def _hides_truth(cells: list[Any]) -> bool:
    """Arrow would take true for 1.0."""
    return set(map(type, cells)) >= {bool, float}


def _of_one_kind(cells: list[Any]) -> pa.Array | None:
    try:
        return None if _hides_truth(cells) else pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return None


def _spell(cell: Any) -> str | None:
    return cell if isinstance(cell, str | None) else json.dumps(cell, ensure_ascii=False)
