"""A table in many Parquet files, read a partition at a time."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from coresift.files.parquet import measure_parquet, scan_parquet
from coresift.files.source import Form
from coresift.kernels.arguments import Indices

PARTITION_CELLS, PARTITION_ROWS = 8_000_000, 250_000


class Partition(NamedTuple):
    path: Path
    offset: int
    """Its first row's position in the file."""
    start: int
    """The same in the whole table."""
    size: int

    def own(self, rows: Indices) -> slice:
        """Which of the ascending `rows` lie here."""
        return slice(*np.searchsorted(rows, [self.start, self.start + self.size]))

    def read(self, names: list[str], rows: Indices | None) -> pl.DataFrame:
        try:
            scan = scan_parquet(self.path).slice(self.offset, self.size)
            table = scan.select(pl.selectors.by_name(names)).collect()[names]
        except pl.exceptions.PolarsError as error:
            raise ValueError(f"cannot read {self.path}: {error}") from None
        return table if rows is None else table[rows - self.start]


class Parts:
    """A `Source`."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths, self.partitions = paths, list[Partition]()
        self.name = str(paths[0].parent)
        self.form, start = Form(is_typed=True, notes=[f"{len(paths):,} files"]), 0
        self.schema = _inspect(paths[0])[0]
        most = max(1, min(PARTITION_ROWS, PARTITION_CELLS // len(self.schema)))
        for path in paths:
            schema, rows = _inspect(path)
            for name in {*schema, *self.schema} if rows else ():
                if schema.get(name) != self.schema.get(name):
                    raise ValueError(
                        f"column {name!r} is {self.schema.get(name, 'absent')} in {paths[0]} but "
                        f"{schema.get(name, 'absent')} in {path}; all parts must be alike"
                    )
            cuts = np.linspace(0, rows, -(-rows // most) + 1).astype(int).tolist()
            # Absolute, because a Dask worker has another working directory.
            self.partitions += [
                Partition(path.resolve(), a, start + a, b - a) for a, b in itertools.pairwise(cuts)
            ]
            start += rows
        if not start:
            raise ValueError(f"{paths[0]} and the other parts are empty: they have no rows")

    def values(self, names: list[str], rows: Indices | None = None) -> pl.DataFrame:
        return pl.concat(self._read(names, rows))

    def cells(self, rows: Indices) -> Iterator[pl.DataFrame]:
        return self._read(self.schema.names(), rows)

    def _read(self, names: list[str], rows: Indices | None) -> Iterator[pl.DataFrame]:
        for partition in self.partitions:
            own = None if rows is None else rows[partition.own(rows)]
            if own is None or len(own):
                yield partition.read(names, own)


def _inspect(path: Path) -> tuple[pl.Schema, int]:
    if path.suffix.lower() != ".parquet":
        raise ValueError(f"{path} is one of several files, which must all be .parquet")
    try:
        return measure_parquet(path)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
