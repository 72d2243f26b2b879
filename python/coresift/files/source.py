"""What the command line needs from a table, whether it is one file or many."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import polars as pl

from coresift.kernels.arguments import Indices


@dataclass(frozen=True)
class Hints:
    """The options that settle what a file leaves open."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None
    date_order: str | None = None


@dataclass
class Form:
    """How a file was written, so that its rows can be written back alike."""

    is_typed: bool = False
    """If not, a text column may hold numbers or dates."""
    header: list[str] | None = None
    """As written, where the names in use differ. Empty if there was none."""
    separator: str | None = None
    decimal: str | None = None
    text_columns: set[str] = field(default_factory=set)
    """Those that a workbook stored as text, whatever they look like."""
    numbers_as_text: list[str] = field(default_factory=list)
    """The text columns that a typed format can hold as numbers, with nothing lost."""
    target: str | None = None
    notes: list[str] = field(default_factory=list)
    """Each guess that was made, for the user to check."""


class Source(Protocol):
    name: str
    paths: list[Path]
    schema: pl.Schema
    form: Form

    def values(self, names: list[str], rows: Indices | None = None) -> pl.DataFrame:
        """Columns with numbers as numbers and missing cells as nulls. `rows` ascend."""

    def cells(self, rows: Indices) -> Iterator[pl.DataFrame]:
        """The rows as they came, a part at a time."""
