"""Files on a disk or in an object store, seen alike."""

import hashlib
import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import obstore
import pyarrow as pa

from coresift.files.lake import web
from coresift.files.lake.addresses import is_remote, is_web, reading, shown
from coresift.files.lake.stores import hub, located

HUB = "hf://"


class File(NamedTuple):
    """A file as it was when it was found."""

    address: str
    size: int
    version: str
    content: bytes | None = None
    """If it could only be fetched whole."""

    @classmethod
    def at(cls, address: str) -> "File":
        if is_web(address):
            return cls(address, *web.look_up(address))
        if address.startswith(HUB):
            return _on_hub(address, hub().info(address))
        if is_remote(address):
            store, _, key = located(address)
            return _described(address, obstore.head(store, key))
        status = Path(address).stat()
        return cls(address, status.st_size, str(status.st_mtime_ns))

    @property
    def is_unchanged(self) -> bool:
        with suppress(FileNotFoundError):
            now = File.at(self.address) if self.content is None else self
            # A store's listing need not give the version that the object itself does.
            return now.size == self.size and self.version in (now.version, "")
        return False

    @contextmanager
    def opened(self) -> Iterator[pa.NativeFile]:
        """What was read only counts if the file is still the one that was found."""
        with reading(self.address):
            try:
                with self._stream() as file:
                    yield file
            finally:
                if not self.is_unchanged:
                    raise ValueError(f"{shown(self.address)} changed during the run; run it again")

    def digest(self) -> str:
        with self.opened() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _stream(self) -> pa.NativeFile:
        if self.content is not None:
            return pa.BufferReader(self.content)
        if self.address.startswith(HUB):
            return pa.PythonFile(hub().open(self.address, cache_type="none"), "r")
        return pa.PythonFile(_Object(self)) if is_remote(self.address) else pa.OSFile(self.address)


class _Object(io.RawIOBase):
    """Reads exactly the ranges that it is asked for."""

    mode = "rb"

    def __init__(self, file: File) -> None:
        self._address, self._size, self._at = file.address, file.size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        start, self._at = self._at, self._size if size < 0 else min(self._at + size, self._size)
        if start >= self._at:
            return b""
        if is_web(self._address):
            return web.read_range(self._address, start, self._at)
        store, _, key = located(self._address)
        return bytes(obstore.get_range(store, key, start=start, end=self._at))


def as_one_file(address: str) -> File | None:
    """None for a folder, or if nothing is there."""
    if not is_remote(address):
        return File.at(address) if Path(address).exists() and not Path(address).is_dir() else None
    if is_web(address):
        with reading(address):
            return File.at(address)
    if address.endswith("/") or address.count("/") == 2:
        return None
    # Some tools mark a folder with an empty object.
    with reading(address), suppress(FileNotFoundError):
        return file if (file := File.at(address)).size else None
    return None


def files_under(folder: str, is_wanted: Callable[[list[str]], bool]) -> Iterator[File]:
    """`is_wanted` takes the names that lead from `folder` to a file, or to a folder on the way."""
    if not is_remote(folder):
        if Path(folder).is_dir():
            yield from _walk(Path(folder), [], is_wanted, set())
        return
    with reading(folder):
        if folder.startswith(HUB):
            # It spells a revision in a way of its own.
            top = (files := hub()).info(folder)["name"]
            listed = files.find(folder, detail=True).items()
            found = [_on_hub(folder + name.removeprefix(top), own) for name, own in listed]
        else:
            store, root, prefix = located(folder)
            entries = obstore.list(store, prefix or None).collect()
            found = [_described(f"{root}/{own['path']}", own) for own in entries]
    for file in found:
        if is_wanted(file.address.removeprefix(folder).strip("/").split("/")):
            yield file


def _walk(
    folder: Path, names: list[str], is_wanted: Callable[[list[str]], bool], above: set[Path]
) -> Iterator[File]:
    # A link may lead back to a folder above it.
    if (real := folder.resolve()) in above:
        return
    with reading(str(folder)):
        paths = [path for path in folder.iterdir() if is_wanted([*names, path.name])]
    for path in paths:
        with reading(str(path)):
            status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(path, [*names, path.name], is_wanted, above | {real})
        elif stat.S_ISREG(status.st_mode):
            yield File(str(path), status.st_size, str(status.st_mtime_ns))


def _described(address: str, entry: Any) -> File:
    return File(address, entry["size"], (entry["e_tag"] or "").strip('"'))


def _on_hub(address: str, entry: Any) -> File:
    return File(address, entry["size"], entry.get("blob_id", ""))
