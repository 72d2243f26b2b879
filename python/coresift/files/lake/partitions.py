"""The runs of rows into which a table in parts is cut. A worker holds one at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from coresift.files.lake.addresses import reading
from coresift.files.lake.columns import with_type
from coresift.files.lake.outline import Outline
from coresift.files.lake.storage import File
from coresift.kernels.arguments import Floats, Indices


class Draws(NamedTuple):
    """How each row came into a sample. A row is drawn if its lot is below its chance."""

    positions: Indices
    lots: Floats
    chances: Floats
    stands_for: Floats

    @staticmethod
    def joined(parts: Iterable["Draws"]) -> "Draws":
        return Draws(*map(np.concatenate, zip(*parts, strict=True)))

    def adding_up(self, groups: Indices, totals: Floats) -> "Draws":
        """What the rows stand for is scaled to each group's total.

        A certain row stands only for itself, unless a stored pool has no others left in its group.
        """
        is_free = self.chances < 1
        is_free |= np.bincount(groups, is_free, len(totals))[groups] == 0
        free = np.bincount(groups, self.stands_for * is_free, len(totals))
        rest = totals - np.bincount(groups, ~is_free, len(totals))
        factors = np.where(rest > 0, rest / np.where(free, free, 1), 1)
        return self._replace(stands_for=np.where(is_free, self.stands_for * factors[groups], 1))

    def take(self, rows: np.ndarray) -> "Draws":
        return Draws(*(own[rows] for own in self))


def copied_rows(cells: pl.DataFrame, places: Indices) -> pl.DataFrame:
    """Text that is only indexed would keep the whole partition's text in memory."""
    rows = cells[places]
    texts = (own for own in rows if re.search("String|Binary", str(own.dtype)))
    return rows.with_columns(pl.Series(own.name, own.to_arrow()).cast(own.dtype) for own in texts)


@dataclass(frozen=True)
class Partition(ABC):
    start: int
    """Its first row's position in the whole table."""
    size: int
    schema: pl.Schema
    lot_shift: int = field(default=0, kw_only=True)
    """Rows that take the positions of rows that are gone must not get their lots too."""
    live: np.ndarray | None = field(default=None, kw_only=True)
    """A bit for each row, unless all count: 0 if it is erased, or outside the window."""

    @property
    def held(self) -> int:
        """The number of rows that reading it gives."""
        return self.size

    @property
    def is_live(self) -> np.ndarray:
        if self.live is None:
            return np.broadcast_to(True, self.size)
        return np.unpackbits(self.live, count=self.size).view(bool)

    def with_live(self, is_live: np.ndarray) -> Self:
        return replace(self, live=None if is_live.all() else np.packbits(is_live))

    @abstractmethod
    def stored(self, names: list[str]) -> dict[str, pl.Series]:
        """At least those of these columns that it has, in their own types."""

    def read(self, names: list[str]) -> pl.DataFrame:
        columns = self.stored(names)
        with reading("a part"):
            absent = pl.repeat(None, self.held, eager=True)
            return pl.DataFrame(
                {own: with_type(columns.get(own, absent), self.schema[own]) for own in names}
            )

    def draws(self, seed: int) -> Draws:
        """A row's lot depends on its position alone, however the table is cut or shared out."""
        stream = np.random.PCG64([seed, 0]).advance(self.start + self.lot_shift)
        lots, ones = np.random.Generator(stream).random(self.size), np.broadcast_to(1.0, self.size)
        if self.live is not None:
            lots[~self.is_live] = np.inf
        return Draws(self.start + np.arange(self.size), lots, ones, ones)

    def places(self, rows: Indices) -> Indices:
        """Where in it those of the ascending `rows` are that lie here."""
        first, end = np.searchsorted(rows, [self.start, self.start + self.size])
        return rows[first:end] - self.start


@dataclass(frozen=True)
class FilePartition(Partition):
    outline: Outline
    offset: int
    """Its first row's position in the file."""
    in_folders: pl.DataFrame
    """One row, of the columns that only its folders' names hold."""

    def stored(self, names: list[str]) -> dict[str, pl.Series]:
        rows, labels = slice(self.offset, self.offset + self.size), self.outline.labels
        folders = (own for own in self.in_folders if own.name in names)
        columns = {own.name: own.new_from_index(0, self.size) for own in folders}
        if labels and labels.field in names:
            columns[labels.field] = pl.Series(labels.field, labels.of(rows))
        if in_file := [own for own in names if own in self.outline.schema and own not in columns]:
            columns |= self.outline.read(in_file, rows).to_dict()
        return columns


@dataclass(frozen=True)
class LoadedPartition(Partition):
    cells: pl.DataFrame
    file: File | None = field(default=None, kw_only=True)
    """Where they were read from."""

    def stored(self, names: list[str]) -> dict[str, pl.Series]:
        return self.cells.to_dict()


@dataclass(frozen=True)
class SampledPartition(LoadedPartition):
    """A sample of its `size` rows. Drawing again with the same lots gives a sample of them too."""

    drawn: Draws

    @property
    def held(self) -> int:
        return len(self.cells)

    def draws(self, seed: int) -> Draws:
        return self.drawn

    def places(self, rows: Indices) -> Indices:
        return np.flatnonzero(np.isin(self.drawn.positions, rows))
