"""Files that appear only once they are whole."""

import ctypes
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which then replaces `path`, or the file it links to, in one step."""
    try:
        if is_stream(path):
            yield path
            return
        target = real_path(path)
        with draft_folder(target) as folder:
            draft, is_new = folder / path.name, not target.exists()
            if not is_new:
                # What replaces a private file is private from its first byte.
                draft.touch(0o600)
            yield draft
            # A network disk may only now say that it is full.
            with draft.open("r+b") as file:
                os.fsync(file)
            if is_new or not _replace_on_windows(draft, target):
                if not is_new:
                    _copy_permissions(target, draft)
                draft.replace(target)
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


def _replace_on_windows(draft: Path, target: Path) -> bool:
    """`ReplaceFileW` keeps the old file's access list, which renaming does not."""
    if sys.platform == "win32":
        replace = ctypes.windll.kernel32.ReplaceFileW
        return bool(replace(str(target), str(draft), None, 0, None, None))
    return False


def _copy_permissions(old: Path, draft: Path) -> None:
    """As far as the user and the file system allow."""
    if sys.platform != "win32":
        status = old.stat()
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(OSError):
        # Unlike `copymode`, it copies Linux's access lists, but also the old time.
        shutil.copystat(old, draft)
        os.utime(draft)
