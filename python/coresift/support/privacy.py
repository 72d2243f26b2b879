"""Keeping a copy of rows from those who cannot read the files that they came from."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

GROUP, OTHERS = stat.S_IRWXG, stat.S_IRWXO


def restrict(copy: Path, origins: Iterable[str]) -> None:
    """An origin that is no file here, such as an address, leaves the copy to its owner alone."""
    # Windows has access lists instead, which a file takes from its folder.
    if sys.platform == "win32":
        return
    status, barred = copy.stat(), 0
    # Whoever reaches the copy has passed these.
    passed = set(copy.resolve().parents)
    for origin in origins:
        try:
            path = Path(origin).resolve(strict=True)
            barred |= _barred(path, stat.S_IROTH, status.st_gid)
            for folder in set(path.parents) - passed:
                barred |= _barred(folder, stat.S_IXOTH, status.st_gid)
            passed.update(path.parents)
        except OSError:
            barred = GROUP | OTHERS
    if status.st_mode & barred:
        # Some file systems have no permissions.
        with suppress(PermissionError):
            copy.chmod(stat.S_IMODE(status.st_mode) & ~barred)


def _barred(path: Path, right: int, group: int) -> int:
    """Of a file in `group`, the permissions of those who may lack that right to `path`."""
    status = path.stat()
    others_may, group_may = status.st_mode & right, status.st_mode & right << 3
    if others_may and group_may:
        return 0
    is_shared = group_may and status.st_gid == group and not _has_access_list(path)
    return OTHERS if is_shared else GROUP | OTHERS


def _has_access_list(path: Path) -> bool:
    """The group's permissions are then only a bound on those of the users that it names."""
    with suppress(OSError):
        return sys.platform == "linux" and "system.posix_acl_access" in os.listxattr(path)
    return False
