"""Digests by which a growing table recognises the files and frames that it already holds."""

import functools
import hashlib
import itertools
import os
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, cast

import polars as pl

from coresift.files.columns import in_floats
from coresift.files.lake.addresses import absolute, is_remote, shown
from coresift.files.lake.history import Batch
from coresift.files.lake.logged import LoggedFile
from coresift.files.lake.partitions import FilePartition, LoadedPartition, Partition
from coresift.files.lake.parts import Parts
from coresift.files.lake.storage import File
from coresift.files.lake.tally import Tally

PREFIX = "2:"
# The first format only looked at a file's two ends, and at some of a frame's rows.
MARKED_BYTES, MARKED_ROWS = 1 << 16, 1000
# Within one step of a file system's clock, a file could change and keep its times.
SETTLED_SECONDS = 2


class Arrival(NamedTuple):
    """A file or a frame that this run was given. The digests are as in `Batch`."""

    partitions: list[Partition]
    origin: File | LoggedFile | pl.DataFrame
    mark: str
    stamp: str = ""
    names: Sequence[str] = ()
    tables: Sequence[str] = ()

    @property
    def size(self) -> int:
        return sum(own.size for own in self.partitions)

    def as_batch(self, start: int, tally: Tally) -> Batch:
        return Batch(start, self.size, [self.mark], tally, self.names, self.tables, self.stamp)

    @property
    def first_format_mark(self) -> str:
        if isinstance(origin := self.origin, pl.DataFrame):
            return _digest(len(origin), origin.gather_every(1 + len(origin) // MARKED_ROWS).rows())
        if isinstance(origin, LoggedFile) or is_remote(origin.address):
            return _digest(shown(origin.address))
        with Path(origin.address).open("rb") as stream:
            start, size = stream.read(MARKED_BYTES), stream.seek(0, os.SEEK_END)
            stream.seek(max(size - MARKED_BYTES, 0))
            return _digest(start, size, stream.read(), _key_folders(origin))


def arrivals(parts: Parts, known: Sequence[Batch], home: Path | None) -> list[Arrival]:
    """`home` is the folder of the stored file, with which the table's files may be moved."""
    marks, found = {own.stamp: own.marks[0] for own in known if own.stamp}, []
    names = functools.cache(lambda address: names_of([address], home))
    for _, group in itertools.groupby(parts.partitions, lambda own: id(_origin(own))):
        origin = _origin((partitions := list(group))[0])
        if isinstance(origin, pl.DataFrame):
            if parts.given is not None and not isinstance(parts.given, pl.DataFrame):
                origin = pl.DataFrame(list(map(_as_first_marked, origin)))
            mark = _digest({column.name: _column_digest(column) for column in origin})
            found.append(Arrival(partitions, origin, PREFIX + mark))
            continue
        address = absolute(origin.address)
        stamp = _stamp(origin) if isinstance(origin, File) else ""
        named = parts.found_in.get(address, [])
        above = [address[:end] for end, own in enumerate(address) if own in "/\\" and end and named]
        tables = sorted({name for own in (*named, *above) for name in names(own)})
        mark = marks.get(stamp) or _mark(origin)
        found.append(Arrival(partitions, origin, mark, stamp, sorted(names(address)), tables))
    return found


def is_source(path: Path, batches: Sequence[Batch], home: Path | None) -> bool:
    """Whether a batch came from this file. The older formats only know it by its content."""
    if not (batches and path.is_file()):
        return False
    file = File.at(absolute(str(path)))
    if batches[0].is_merged:
        arrival = Arrival([], file, _mark(file))
        if {arrival.mark, arrival.first_format_mark}.intersection(batches[0].marks):
            return True
    names = names_of([file.address], home)
    return any(names.intersection(own.names) for own in batches)


def names_of(addresses: Iterable[str], home: Path | None) -> set[str]:
    """The digests of their spellings."""
    spellings = []
    for address in addresses:
        spellings.append(shown(address).rstrip("/"))
        if Path(address).is_absolute():
            spellings.append(real := os.path.realpath(address))
            # On Windows, no path leads to another drive.
            with suppress(ValueError):
                spellings += [os.path.relpath(real, home)] if home else []
    return {_digest(own)[:12] for own in spellings}


def is_first_format(mark: str) -> bool:
    return not mark.startswith(PREFIX)


def _origin(partition: Partition) -> File | LoggedFile | pl.DataFrame:
    if isinstance(partition, FilePartition):
        return partition.outline.file
    loaded = cast(LoadedPartition, partition)
    return loaded.file or loaded.cells


def _mark(file: File | LoggedFile) -> str:
    if isinstance(file, LoggedFile):
        return PREFIX + _digest(file.version)
    # A file that has changed since it was read can never come again.
    if file.content is None and (is_remote(file.address) or not file.is_unchanged):
        return PREFIX + _digest(shown(file.address), file.size, file.version)
    return PREFIX + _digest(file.digest(), [] if file.content else _key_folders(file))


def _stamp(file: File) -> str:
    """Unlike the time of its last change, the time of its status cannot be set back."""
    if sys.platform == "win32" or is_remote(file.address) or not file.is_unchanged:
        return ""
    status = Path(file.address).stat()
    if time.time() - status.st_ctime < SETTLED_SECONDS:
        return ""
    return _digest(absolute(file.address), status.st_ino, status.st_ctime_ns, file.version)


def _key_folders(file: File) -> list[str]:
    return [name for name in Path(file.address).absolute().parent.parts if "=" in name]


def _as_first_marked(column: pl.Series) -> pl.Series:
    """Formats 1 and 2 held these columns of a pandas frame as floats, and its mark must stay."""
    has_gaps = column.dtype.is_integer() and column.has_nulls()
    return in_floats(column) if has_gaps or column.dtype.is_temporal() else column


def _column_digest(column: pl.Series) -> str:
    """polars' own hashes may change with its version."""
    is_plain = column.dtype.is_float() or column.dtype.is_integer() or column.dtype.is_temporal()
    if is_plain and not column.has_nulls():
        return hashlib.sha256(column.to_physical().to_numpy().tobytes()).hexdigest()
    return _digest((column.to_physical() if is_plain else column).to_list())


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
