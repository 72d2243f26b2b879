"""Weka's ARFF, and KEEL's dialect of it. No library for it has both wheels and its escapes."""

import re
from collections.abc import Iterator

import polars as pl

from coresift.files.names import inner_name
from coresift.files.source import Contents, Form
from coresift.support.memory import check_cells

START = re.compile(r"(?i)(\s|%[^\r\n]*+)*+@relation")
QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({QUOTED}|[^\s{{]+)\s*(.*)")
# Weka takes spaces for commas. A quote that is never closed is left over as a token of its own.
TOKEN = re.compile(rf"""{QUOTED}|%.*|[^\s,{{}}'"][^\s,{{}}]*|\S""")
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
MISSING = {"?": None, "<null>": None, "": None}
# Each is a Python object in a list first, even one that a sparse row leaves out.
BYTES_PER_CELL = 80

Row = list[str | None]


def read_arff(text: str) -> Contents:
    """Nominal columns are enums. The others are read as text, so their cells stay as written."""
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    form, levels, rows = Form(notes=["ARFF"], decimal="."), dict[str, list[str]](), list[Row]()
    numbers, zeros, is_data = [], Row(), False
    for number, line in enumerate(lines, 1):
        if not line or line[0] == "%":
            continue
        try:
            if is_data:
                rows.append(_row(line, zeros))
                numbers.append(number)
            elif is_data := line.lower().split()[0] == "@data":
                most = len(lines) - number
                check_cells(most, len(zeros), BYTES_PER_CELL, "convert it to Parquet")
            else:
                zeros += _declare(line, form, levels)
        except ValueError as error:
            raise ValueError(f"in ARFF line {number}, {error}") from None
    cells = pl.DataFrame(rows, dict.fromkeys(form.declared, pl.String), orient="row")
    for name, own in levels.items():
        if len(strange := (~cells[name].is_in(own)).arg_true()):
            raise ValueError(
                f"the value {cells[name][strange[0]]!r} in line {numbers[strange[0]]} is not among "
                f"those that ARFF attribute {name!r} declares"
            )
    form.text_columns = {name for name, kind in form.declared.items() if kind != "numeric"}
    return Contents(cells.cast({name: pl.Enum(own) for name, own in levels.items()}), form)


def _declare(line: str, form: Form, levels: dict[str, list[str]]) -> Row:
    """Note what a line of the header says. For an attribute, return what a sparse row omits."""
    keyword, *names = line.replace(",", " ").split() or [""]
    if not (match := ATTRIBUTE.fullmatch(line)):
        if keyword.lower() in ("@output", "@outputs") and len(names) == 1:
            form.targets = [_unquote(names[0])]
        elif not keyword.lower().startswith(("@relation", "@input", "@output")):
            raise ValueError(f"{line[:60]!r} is neither an @attribute nor @data")
        return []
    name, (kind, *rest) = _unquote(match[1]), _tokens(match[2]) or [""]
    if (name := inner_name(name)) in form.declared:
        raise ValueError(f"attribute {name!r} is declared again")
    if kind == "{" and rest[-1:] == ["}"]:
        levels[name] = list(dict.fromkeys(map(_unquote, filter(None, _fields(rest[:-1])))))
        form.declared[name] = "string"
        return [next(iter(levels[name]), None)]
    if re.match(r"(?i)(numeric|real|integer)\b", kind):
        form.declared[name] = "numeric"
        return ["0"]
    if kind.lower() not in ("string", "date"):
        raise ValueError(f"attribute {name!r} has the type {match[2][:60]!r}, which is not read")
    form.declared[name] = " ".join([kind.lower(), *map(_unquote, rest)])
    return [None]


def _row(line: str, zeros: Row) -> Row:
    if not re.search(r"""['"{%]|[^,\s]\s+[^,\s]""", line):
        cells = [MISSING.get(cell, cell) for cell in map(str.strip, line.split(","))]
    elif (tokens := _tokens(line))[-3:-2] == ["{"] and len(tokens) > 3:
        raise ValueError("the row has a weight in braces; put the weights in a column instead")
    elif tokens[0] == "{" and tokens[-1] == "}":
        cells, fields = zeros.copy(), [own for own in tokens[1:-1] if own != ","]
        are_positions = all(own.isdecimal() and int(own) < len(cells) for own in fields[::2])
        if len(fields) % 2 or not are_positions:
            raise ValueError("a sparse row must hold pairs of an attribute's position and a value")
        for position, field in zip(fields[::2], fields[1::2], strict=True):
            cells[int(position)] = MISSING.get(field, _unquote(field))
    else:
        cells = [MISSING.get(field, _unquote(field)) for field in _fields(tokens)]
    if len(cells) != len(zeros):
        raise ValueError(f"there are {len(cells)} values for {len(zeros)} attributes")
    return cells


def _tokens(text: str) -> list[str]:
    tokens = [token for token in TOKEN.findall(text) if token[0] != "%"]
    if "'" in tokens or '"' in tokens:
        raise ValueError("a quote is never closed")
    return tokens


def _fields(tokens: list[str]) -> Iterator[str]:
    """Without the commas. Nothing between two of them is an empty field."""
    for before, token in zip([",", *tokens], [*tokens, ","], strict=True):
        if token != "," or before == ",":
            yield "" if token == "," else token


def _unquote(token: str) -> str:
    return ESCAPE.sub(_unescape, token[1:-1]) if token.startswith(("'", '"')) else token


def _unescape(found: re.Match[str]) -> str:
    if len(code := found[1]) == 1:
        return CONTROLS.get(code, code)
    return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))
