"""What the command line needs from a table, whether it is one file or many."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa
from scipy import sparse

from coresift.kernels.arguments import Indices

TEXT = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True)
class Hints:
    """The options that settle what a file leaves open."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    header_rows: int = 1
    quotes: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None
    date_order: str | None = None
    time_format: str | None = None
    missing: str | Sequence[str] = ()
    not_missing: str | Sequence[str] = ()
    list_headers: Sequence[str] = ()
    """For a list of keys, which may have one row, and one column under one of these names."""


@dataclass
class Quoting:
    """How a text file tells text from missing cells, which other tools rely on."""

    columns: set[str] = field(default_factory=set)
    """Those whose every cell was in quotes, unless it was missing."""
    has_quoted_header: bool = False
    markers: dict[str, str] = field(default_factory=dict)
    """What stood for a missing cell in each column, where that was not an empty one."""
    escape: str = '"'
    """What comes before a quote inside a cell."""
    is_off: bool = False
    """Whether a quote is a character like any other."""


@dataclass
class Stored:
    """What a Parquet or Arrow file says about its columns, beyond what polars holds."""

    schema: pa.Schema
    dtypes: pl.Schema
    """As they were read."""
    levels: dict[str, pa.Array] = field(default_factory=dict)
    """Each categorical column's categories, in their order and with the unused ones."""
    has_int96: bool = False
    unwritable: dict[str, str] = field(default_factory=dict)
    """The columns whose Parquet type pyarrow reads as bytes and cannot write, with that type."""


@dataclass
class Form:
    """How a file was written, so that its rows can be written back alike."""

    is_typed: bool = False
    """If not, a text column may hold numbers or dates."""
    header: list[str] | None = None
    """As written, where the names in use differ. Empty if there was none."""
    has_short_header: bool = False
    """R writes no cell at all above its row names."""
    index: list[str] = field(default_factory=list)
    """The columns that name the rows. They are never features, or the default target."""
    separator: str | None = None
    quoting: Quoting = field(default_factory=Quoting)
    decimal: str | None = None
    stored: Stored | None = None
    declared: dict[str, str] = field(default_factory=dict)
    """For ARFF: "numeric", "string", or "date" and its pattern."""
    text_columns: set[str] = field(default_factory=set)
    """Those that the file stored as text, whatever they look like."""
    numbers_as_text: list[str] = field(default_factory=list)
    """The text columns that a typed format can hold as numbers, with nothing lost."""
    targets: Sequence[str] = ()
    """Unless the user names others."""
    omits_nulls: bool = False
    """Whether a column in which every cell is missing may be absent."""
    records: set[str] = field(default_factory=set)
    """The columns whose cells are the JSON text of records."""
    origins: list[str] = field(default_factory=list)
    """The files and addresses whose readers alone may read what is written of the rows."""
    notes: list[str] = field(default_factory=list)
    """Each guess that was made, for the user to check."""


class Lines(NamedTuple):
    """Each row as it was written, for an output of the same format."""

    format: str
    text: pl.Series


class Contents(NamedTuple):
    """What a reader found in a file."""

    cells: pl.DataFrame
    form: Form
    lines: Lines | None = None
    matrix: sparse.csr_array | None = None
    matrix_names: Sequence[str] = ()


class Source(ABC):
    name: str
    paths: list[Path]
    schema: pl.Schema
    form: Form
    hints: Hints
    matrix: sparse.csr_array | None = None
    """Sparse features. `schema` and `values` then hold only the other columns."""
    lines: Lines | None = None
    appended: Sequence[str] = ()
    """The columns that come last, wherever they stood in the table that was written."""

    @abstractmethod
    def values(self, names: list[str], rows: Indices | None = None) -> pl.DataFrame:
        """Columns with numbers as numbers and missing cells as nulls. `rows` ascend."""

    @abstractmethod
    def cells(self, rows: Indices) -> pl.DataFrame:
        """The rows as they came."""

    def column(self, name: str) -> pl.Series:
        """Its values, with NaN as null too."""
        column = self.values([name]).to_series()
        return column.fill_nan(None) if column.dtype.is_float() else column

    def lines_as(self, kind: str) -> Lines | None:
        return self.lines if self.lines and self.lines.format == kind else None
