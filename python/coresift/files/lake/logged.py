"""Tables whose log says which of their files are current."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from coresift.files.lake.addresses import is_remote, is_web, shown
from coresift.files.lake.storage import HUB, files_under

ICEBERG_FILE = r"\.metadata\.json(\.gz)?$"
# Each kind of log by its folder, and what to do about it.
LOGS = {
    "_delta_log": "a Delta table; name the table's own folder, and nothing beside it",
    "metadata": "an Iceberg table; name its current file in metadata/, ending in .metadata.json",
    ".hoodie": "a Hudi table, which coresift does not read; export its current rows",
    "_spark_metadata": "the output of a Spark stream, which coresift does not read; export it",
}


@dataclass(frozen=True)
class LoggedFile(ABC):
    address: str
    version: str
    """It changes whenever the file's current rows do."""
    is_sliced = True
    """Whether some of its rows cost less to read than all."""

    @abstractmethod
    def size(self) -> tuple[int, dict[str, float]]:
        """Its rows that are not deleted, and the bytes of a cell in each column."""

    @abstractmethod
    def read(self, names: list[str], rows: slice) -> pl.DataFrame:
        """`rows` count only those that are not deleted."""


class Logged(NamedTuple):
    folder: str
    identity: str
    """It stays the same through all versions, and wherever the table is moved."""
    schema: pl.Schema
    files: list[LoggedFile]


def is_iceberg(name: str) -> bool:
    return bool(re.search(ICEBERG_FILE, name))


def is_delta(name: str) -> bool:
    return not is_web(name) and _has_log(name.rstrip("/"), "_delta_log")


def as_path(address: str) -> str:
    """For a file on this machine. On Windows, the drive follows the third slash."""
    return re.sub(r"^file:(//)?(/(?=[A-Za-z]:))?", "", address)


def refuse_logged(files: Sequence[str], seen: Sequence[str], top: str) -> None:
    """If any of `files` lies in such a table. `seen` is all that a store holds under `top`."""
    marks = (re.match(rf"(.*)/({'|'.join(map(re.escape, LOGS))})/(.*)", one) for one in seen)
    known = {mark.group(1, 2) for mark in marks if mark and _is_entry(*mark.group(2, 3))}
    for folder in dict.fromkeys(folder for file in files for folder in _folders_above(file)):
        is_seen = bool(seen) and f"{folder}/".startswith(f"{top}/")
        for log, advice in LOGS.items():
            if (folder, log) in known if is_seen else _has_log(folder, log):
                raise ValueError(
                    f"only its log tells which files in {shown(folder)} are current, "
                    f"since it is {advice}"
                )


def _folders_above(file: str) -> Iterator[str]:
    if is_remote(file):
        names = file.split("/")
        yield from ("/".join(names[:end]) for end in range(3, len(names)))
    else:
        yield from map(str, Path(os.path.realpath(file)).parents)


def _is_entry(log: str, name: str) -> bool:
    return log != "metadata" or is_iceberg(name)


def _has_log(folder: str, log: str) -> bool:
    if folder.startswith(HUB):
        return False
    if not is_remote(folder) and log != "metadata":
        return os.path.isdir(f"{folder}/{log}")  # noqa: PTH112
    # The right to list may end at the table's own folder.
    with suppress(ValueError, OSError):
        return any(files_under(f"{folder}/{log}", lambda names: _is_entry(log, names[0])))
    return False
