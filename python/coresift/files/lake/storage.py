"""Files on a disk or in an object store, seen alike."""

import functools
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

from coresift.files.lake.addresses import is_remote, reading, without_secrets
from coresift.support.extras import require

STORE_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_")


class File(NamedTuple):
    """A file as it was when it was found."""

    address: str
    size: int
    version: str

    @classmethod
    def at(cls, address: str) -> "File":
        if is_remote(address):
            store, _, key = _located(address)
            return _described(address, obstore.head(store, key))
        status = Path(address).stat()
        return cls(address, status.st_size, str(status.st_mtime_ns))

    @property
    def is_unchanged(self) -> bool:
        with suppress(FileNotFoundError):
            now = File.at(self.address)
            # A store's listing need not give the version that the object itself does.
            return now.size == self.size and self.version in (now.version, "")
        return False

    @contextmanager
    def opened(self) -> Iterator[pa.NativeFile]:
        """What was read only counts if the file is still the one that was found."""
        with reading(self.address):
            try:
                is_local = not is_remote(self.address)
                with pa.OSFile(self.address) if is_local else pa.PythonFile(_Object(self)) as file:
                    yield file
            finally:
                if not self.is_unchanged:
                    name = without_secrets(self.address)
                    raise ValueError(f"{name} changed during the run; run it again")

    def digest(self) -> str:
        """Of a local file's content."""
        with self.opened() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


class _Object(io.RawIOBase):
    """Reads exactly the ranges that it is asked for."""

    mode = "rb"

    def __init__(self, file: File) -> None:
        (self._store, _, self._key), self._size, self._at = _located(file.address), file.size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        start, self._at = self._at, self._size if size < 0 else min(self._at + size, self._size)
        if start >= self._at:
            return b""
        return bytes(obstore.get_range(self._store, self._key, start=start, end=self._at))


def as_one_file(address: str) -> File | None:
    """None for a folder, or if nothing is there."""
    if is_remote(address) and address.endswith("/"):
        return None
    if not is_remote(address):
        return File.at(address) if Path(address).exists() and not Path(address).is_dir() else None
    if _is_web(address):
        with reading(address):
            return File.at(address)
    # Some tools mark a folder with an empty object.
    with reading(address), suppress(FileNotFoundError):
        return file if _located(address)[2] and (file := File.at(address)).size else None
    return None


def files_under(folder: str, is_wanted: Callable[[list[str]], bool]) -> Iterator[File]:
    """`is_wanted` takes the names that lead from `folder` to a file, or to a folder on the way."""
    if not is_remote(folder):
        if Path(folder).is_dir():
            yield from _walk(Path(folder), [], is_wanted, set())
        return
    store, root, prefix = _located(folder)
    with reading(folder):
        found = obstore.list(store, prefix or None).collect()
    for entry in found:
        if is_wanted(entry["path"].removeprefix(prefix).strip("/").split("/")):
            yield _described(f"{root}/{entry['path']}", entry)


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


def _is_web(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def _located(address: str) -> tuple[Any, str, str]:
    """Its store, that store's address, and its key there."""
    parts = [address] if _is_web(address) else address.rstrip("/").split("/", 3)
    root, key = "/".join(parts[:3]), "".join(parts[3:])
    settings = tuple(item for item in os.environ.items() if item[0].startswith(STORE_VARIABLES))
    return _store(root, os.getpid(), settings), root, key


@functools.lru_cache(16)
def _store(root: str, process: int, settings: tuple[tuple[str, str], ...]) -> Any:
    """The last two arguments only tell when a store's connections and keys are out of date."""
    if _is_web(root):
        return obstore.store.HTTPStore(root, client_options={"allow_http": True})
    has_profile = "AWS_PROFILE" in os.environ or Path("~/.aws/credentials").expanduser().exists()
    if root.startswith("s3") and has_profile and "AWS_ACCESS_KEY_ID" not in os.environ:
        provider = require("obstore.auth.boto3", "aws").Boto3CredentialProvider()
        return obstore.store.from_url(root, credential_provider=provider)
    return obstore.store.from_url(root)
