"""Weka's ARFF, and KEEL's dialect of it."""

import re

import arff
import polars as pl

from coresift.files.source import Form
from coresift.support.memory import check_cells

ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
# Each is a Python object in a list first, even one that a sparse row leaves out.
BYTES_PER_CELL = 80


def read_arff(text: str) -> tuple[pl.DataFrame, Form]:
    """Nominal columns are enums. The others are read as text, so their cells stay as written."""
    lines, form, rest = [], Form(notes=["ARFF"]), iter(re.split(r"\r\n?|\n", text))
    for line in map(str.strip, rest):
        keyword, *names = line.replace(",", " ").split() or [""]
        keyword = keyword.lower()
        if match := ATTRIBUTE.match(line):
            line = f"@attribute {match[1]} {match[2] if match[2].startswith('{') else 'string'}"
        elif keyword in ("@output", "@outputs") and len(names) == 1:
            form.target = names[0]
        # A blank in place of KEEL's own lines keeps the line numbers in messages right.
        lines.append("" if keyword.startswith(("@input", "@output")) else line)
        if keyword == "@data":
            break
    data = [line.replace("<null>", "?") for line in rest]
    columns = sum(line.startswith("@attribute") for line in lines)
    check_cells(len(data), columns, BYTES_PER_CELL, "convert it to Parquet")
    try:
        parsed = arff.loads("\n".join(lines + data))
    except arff.ArffException as error:
        raise ValueError(f"it is not valid ARFF: {error}") from None
    kinds = {
        name: pl.Enum(list(dict.fromkeys(kind))) if isinstance(kind, list) else pl.String
        for name, kind in parsed["attributes"]
    }
    return pl.DataFrame(parsed["data"], kinds, orient="row"), form
