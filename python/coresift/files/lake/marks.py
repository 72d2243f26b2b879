"""Digests by which a growing table recognises the files and frames that it already holds."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import polars as pl

from coresift.files.lake.addresses import is_remote, without_secrets
from coresift.files.lake.partitions import FilePartition, LoadedPartition, Partition
from coresift.files.lake.storage import File

PREFIX = "2:"
# The first format only looked at a file's two ends, and at some of a frame's rows.
MARKED_BYTES, MARKED_ROWS = 1 << 16, 1000


def marks_of(partitions: Sequence[Partition]) -> list[str]:
    """For each, one that is the same whenever its file or frame is."""

    def of_file(file: File) -> str:
        # A file that has changed since it was read can never come again.
        if is_remote(file.address) or not file.is_unchanged:
            return _digest(without_secrets(file.address), file.size, file.version)
        return _digest(file.digest(), _key_folders(file))

    def of_frame(cells: pl.DataFrame) -> str:
        return _digest({column.name: _column_digest(column) for column in cells})

    return [PREFIX + mark for mark in _each(partitions, of_file, of_frame)]


def is_first_format(mark: str) -> bool:
    return not mark.startswith(PREFIX)


def first_format_marks(partitions: Sequence[Partition]) -> list[str]:
    def of_file(file: File) -> str:
        if is_remote(file.address):
            return _digest(without_secrets(file.address))
        with Path(file.address).open("rb") as stream:
            start, size = stream.read(MARKED_BYTES), stream.seek(0, os.SEEK_END)
            stream.seek(max(size - MARKED_BYTES, 0))
            return _digest(start, size, stream.read(), _key_folders(file))

    def of_frame(cells: pl.DataFrame) -> str:
        return _digest(len(cells), cells.gather_every(1 + len(cells) // MARKED_ROWS).rows())

    return _each(partitions, of_file, of_frame)


def _each(
    partitions: Sequence[Partition],
    of_file: Callable[[File], str],
    of_frame: Callable[[pl.DataFrame], str],
) -> list[str]:
    of_file = cache(of_file)

    def of(partition: Partition) -> str:
        if isinstance(partition, FilePartition):
            return of_file(partition.outline.file)
        assert isinstance(partition, LoadedPartition)
        return of_file(partition.file) if partition.file else of_frame(partition.cells)

    return list(map(of, partitions))


def _key_folders(file: File) -> list[str]:
    return [name for name in Path(file.address).absolute().parent.parts if "=" in name]


def _column_digest(column: pl.Series) -> str:
    """polars' own hashes may change with its version."""
    is_plain = column.dtype.is_float() or column.dtype.is_integer() or column.dtype.is_temporal()
    if is_plain and not column.has_nulls():
        return hashlib.sha256(column.to_physical().to_numpy().tobytes()).hexdigest()
    return _digest((column.to_physical() if is_plain else column).to_list())


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
