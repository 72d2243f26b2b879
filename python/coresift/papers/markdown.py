"""The pieces of a report."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from coresift.support.atomic import whole_or_nothing


def plain(text: str) -> str:
    """Text that stays text. An underscore inside a word needs no escape."""
    return re.sub(r"([\\`*\[\]<>|&!]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(plain(str(cell)) for cell in line)} |" for line in lines)


def figure(drawing: Any, path: Path, caption: str) -> str:
    with whole_or_nothing(path) as draft:
        drawing.savefig(draft, dpi=100)
    return f"![{caption}]({path.name})"


def releases(cells: pl.DataFrame) -> list[str]:
    """Which release ran `cells`, by method where there are several."""
    counts = cells.group_by("method", "release").len().sort("method", "release")
    if len(names := counts["release"].unique().sort()) < 2:
        return [plain(f"Every cell comes from coresift {name}.") for name in names]
    note = (
        f"These results mix coresift {' and '.join(names)}. The published methods and the random "
        "sample give the same rows in every release, but the others may not, and times differ."
    )
    return [plain(note), table(["method", "release", "cells"], counts.rows())]


def failures(results: pl.DataFrame) -> list[str]:
    keys = "dataset", "method", "error"
    failed = results.drop_nulls("error").group_by(keys, maintain_order=True).len()
    if failed.is_empty():
        return []
    note = "They are left out above, and a rerun tries them again."
    return ["## Failed cells", note, table(["data set", "method", "error", "cells"], failed.rows())]
