"""Files that appear only once they are whole."""

import ctypes
import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from coresift.support.privacy import restrict


@contextmanager
def whole_or_nothing(path: Path, origins: Sequence[str] = ()) -> Iterator[Path]:
    """Yield a draft to write, which then replaces `path`, or the file it links to, in one step.

    It is no more readable than the `origins` of its rows.
    """
    try:
        if is_stream(path):
            yield path
            return
        target = real_path(path)
        with draft_folder(target) as folder:
            draft, is_new = folder / path.name, not target.exists()
            # What is private is so from its first byte.
            draft.touch(0o666 if is_new else 0o600)
            restrict(draft, origins)
            yield draft
            # A network disk may only now say that it is full.
            with draft.open("r+b") as file:
                os.fsync(file)
            if is_new:
                draft.replace(target)
            else:
                _replace(draft, target, origins)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


def is_stream(path: Path) -> bool:
    """A pipe or a device is written to, never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, it reports a loop of links as an `OSError` in every Python."""
    with suppress(FileNotFoundError):
        path.stat()
    return path.resolve()


@contextmanager
def draft_folder(beside: Path) -> Iterator[Path]:
    """Not `tempfile`'s. On Windows that takes a refusal for a name in use, and tries two billion
    more, and the files in its folders do not inherit the permissions of their final place.
    """
    folder = beside.with_name(f".draft-{secrets.token_hex(8)}")
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _replace(draft: Path, target: Path, origins: Sequence[str]) -> None:
    """Keeping the old file's permissions, as far as the user and the file system allow."""
    if sys.platform == "win32":
        # Unlike renaming, it keeps the access list. It takes several steps, so a failure can leave
        # the old file under the backup's name, or lose it if there is none.
        backup = draft.with_name(draft.parent.name)
        if ctypes.windll.kernel32.ReplaceFileW(str(target), str(draft), str(backup), 0, None, None):
            return
        if backup.exists():
            backup.replace(target)
    else:
        _copy_permissions(target, draft)
        restrict(draft, origins)
    draft.replace(target)


def _copy_permissions(old: Path, draft: Path) -> None:
    status = old.stat()
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(draft, owner, group)
    with suppress(OSError):
        # Unlike `copymode`, it copies Linux's access lists, but also the old time.
        shutil.copystat(old, draft)
        os.utime(draft)
