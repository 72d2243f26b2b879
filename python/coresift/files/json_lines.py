"""JSON Lines: one object on each line."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa

from coresift.files.arrow_types import to_polars
from coresift.files.formats import not_read
from coresift.files.source import Contents, Form, Lines
from coresift.support.memory import check_cells

# An object, or an array of objects or arrays. A CSV's header may start with a bracket too.
# Comments are no JSON, but the message should say so.
START = re.compile(r'(\s|(#|//|```)[^\r\n]*+)*+(\{\s*("(?:[^"\\]|\\.)*+"\s*:|\})|\[\s*(\{\s*"|\[))')
# Each is a Python object in a dictionary, and then in a list.
BYTES_PER_CELL = 100


def read_json_lines(text: str) -> Contents:
    numbered = [
        (nth, line) for nth, line in enumerate(re.split(r"\r\n?|\n", text), 1) if line.strip()
    ]
    if len(numbered) == 1 or re.match(r"\s*(\[|\{(?!.*\}))", numbered[0][1]):
        raise not_read("one JSON document", "save it as JSON Lines, with an object on each line")
    advice = "convert it to Parquet parts"
    check_cells(len(numbered), len(_parse(*numbered[0])), BYTES_PER_CELL, advice)
    rows = [_parse(*own) for own in numbered]
    names = list({name: None for row in rows for name in row})
    # A key that few rows have still makes a whole column.
    check_cells(len(rows), len(names), 16, advice)
    form, columns = Form(notes=["JSON Lines"]), {}
    for name in names:
        cells = [row.get(name) for row in rows]
        if (column := _of_one_kind(cells)) is None:
            # A column of several kinds is read like a text file's.
            column = pa.array(map(_spell, cells), pa.large_string())
        else:
            form.text_columns.add(name)
        columns[name] = column
    lines = Lines("JSON Lines", pl.Series([line for _, line in numbered]))
    return Contents(to_polars(pa.table(columns)), form, lines)


def with_key(lines: pl.Series, values: pl.Series) -> Iterator[str]:
    """The lines, with these values under their name."""
    for line, value in zip(lines, values, strict=True):
        if values.name in (row := json.loads(line)) or not row:
            yield json.dumps(row | {values.name: value}, ensure_ascii=False)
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


def _of_one_kind(cells: list[Any]) -> pa.Array | None:
    # Arrow would take true for 1.0.
    if set(map(type, cells)) >= {bool, float}:
        return None
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return None


def _spell(cell: Any) -> str | None:
    return cell if isinstance(cell, str | None) else json.dumps(cell, ensure_ascii=False)
