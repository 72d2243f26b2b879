"""A table in many files, read a partition at a time, here or on a Dask cluster."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import polars as pl

from coresift.files.lake.history import History
from coresift.files.lake.outline import Outline
from coresift.files.lake.partitions import FilePartition, LoadedPartition, Partition, copied_rows
from coresift.files.lake.readers import Readers
from coresift.files.reading import LoadedTable
from coresift.files.source import Form, Hints, Source
from coresift.kernels.arguments import Indices
from coresift.support.memory import check_memory
from coresift.support.wording import named

# Powers of two, like most writers' row groups, so that few of those are decoded twice.
PARTITION_BYTES, PARTITION_ROWS = 2**27, 2**20


@dataclass
class Parts(Source):
    name: str
    paths: list[Path]
    schema: pl.Schema
    form: Form
    hints: Hints
    partitions: list[Partition]
    readers: Readers
    in_folders: Sequence[str] = ()
    """The columns that only the folders' names hold."""
    cell_bytes: dict[str, float] = field(default_factory=dict)
    """As far as the files tell."""
    found_in: dict[str, Sequence[str]] = field(default_factory=dict)
    """For each file that was not named itself, by its address: the names of its table."""
    is_logged: bool = False
    history: History | None = None
    """Of a growing table: all that is to be stored, but with the last run's pool."""
    loaded: tuple[Indices, pl.DataFrame] | None = None
    """Ascending rows whose cells need not be read again."""
    scratch: tempfile.TemporaryDirectory[str] | None = None
    appended: Sequence[str] = ()
    given: Any = None
    """The last batch of a growing table in the user's own container, if it came in one."""

    @staticmethod
    def of(source: Source, hints: Hints, readers: Readers) -> "Parts":
        if isinstance(source, Parts):
            return source
        if source.matrix is not None:
            raise ValueError(f"{named('previous')} cannot store sparse features")
        table = cast(LoadedTable, source)
        cells, schema = table.stored_cells, table.schema
        whole = LoadedPartition(0, len(cells), schema, cells, file=table.file)
        parts = Parts(table.name, table.paths, schema, table.form, hints, [whole], readers)
        return replace(parts, given=table.given)

    def cut(self, files: list[Outline], in_folders: pl.DataFrame) -> Self:
        """Into partitions of these files, for each of which `in_folders` has a row."""
        self.cell_bytes = {
            name: max((file.cell_bytes.get(name, 0) for file in files), default=0)
            for name in self.schema
        }
        fitting = PARTITION_BYTES / self.row_bytes(self.schema.names())
        most, start = min(PARTITION_ROWS, 2 ** int(max(np.log2(fitting), 0))), 0
        for nth, file in enumerate(files):
            step, folders = most if file.is_sliced else max(file.rows, 1), in_folders.slice(nth, 1)
            self.partitions += [
                FilePartition(start + at, min(step, file.rows - at), self.schema, file, at, folders)
                for at in range(0, file.rows, step)
            ]
            start += file.rows
        return self

    def row_bytes(self, names: list[str]) -> float:
        return sum(max(self.cell_bytes.get(name, 0), 8) for name in names)

    @property
    def size(self) -> int:
        return self.partitions[-1].start + self.partitions[-1].size

    def width(self, names: list[str]) -> int:
        """The number of cells in a row of these columns, going by the first for lists."""
        lists = [name for name in names if self.schema[name] == pl.List]
        first = self.partitions[0].read(lists) if lists else pl.DataFrame()
        entries = sum(int(own.list.len().fill_null(1).to_numpy().max()) - 1 for own in first)
        return entries + sum(getattr(self.schema[name], "size", 1) for name in names)

    def values(self, names: list[str], rows: Indices | None = None) -> pl.DataFrame:
        return self.meaning(self.load(names, rows)).values(names)

    def cells(self, rows: Indices) -> pl.DataFrame:
        return self.load(self.schema.names(), rows)

    def meaning(self, cells: pl.DataFrame) -> LoadedTable:
        return LoadedTable(cells, self.form, self.hints, self.name, self.paths)

    def load(self, names: list[str], rows: Indices | None) -> pl.DataFrame:
        if self.loaded and rows is not None:
            held, cells = self.loaded
            if set(names) <= set(cells.columns) and np.isin(rows, held).all():
                return pl.DataFrame({own: cells[own] for own in names})[np.searchsorted(held, rows)]
        count = self.size if rows is None else len(rows)
        needed = count * self.row_bytes(names)
        check_memory(needed, f"its {count:,} rows", "use fewer rows or columns")
        wanted = [(own, None if rows is None else own.places(rows)) for own in self.partitions]
        wanted = [(own, places) for own, places in wanted if places is None or len(places)]
        return pl.concat(self.readers.each("Reading", _load, wanted, names), rechunk=True)


def held_whole(source: Source, names: list[str]) -> LoadedTable:
    """With at least these columns."""
    if isinstance(source, Parts):
        return source.meaning(source.load(names, None))
    return cast(LoadedTable, source)


def _load(wanted: tuple[Partition, Indices | None], names: list[str]) -> pl.DataFrame:
    partition, places = wanted
    return partition.read(names) if places is None else copied_rows(partition.read(names), places)
