"""Refusing work that cannot fit in memory, before it starts.

NumPy raises when an allocation fails, but Rust, and so polars, aborts the process.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

# Asking the system takes longer than a small call does.
SURELY_FITS = 1 << 26
OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_memory(needed: float, what: str, advice: str = "") -> None:
    if needed > SURELY_FITS and needed > (free := free_bytes()):
        raise ValueError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, but {max(free, 0) / 1e9:,.1f} GB "
            f"is available{advice and '; '}{advice}"
        )


def check_cells(rows: int, columns: int, cell_bytes: int, advice: str) -> None:
    """For a file that is about to be read."""
    check_memory(cell_bytes * rows * columns, f"its {rows:,} rows of {columns:,} columns", advice)


def free_bytes() -> int:
    process, room = psutil.Process(), [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - process.memory_info().vms)
    for file in _cgroup_limit_files():
        # Where there is no limit, version 2 says "max", and version 1 a huge number.
        with suppress(OSError, ValueError):
            room.append(int(file.read_bytes()) - process.memory_info().rss)
    return min(room)


def _cgroup_limit_files() -> Iterator[Path]:
    """Of this process's group and all above it. A container sees its own group as the top one."""
    with suppress(OSError):
        for line in OWN_CGROUPS.read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            group = PurePosixPath(path.lstrip("/"))
            for level in (group, *group.parents):
                if not controllers:
                    yield CGROUPS / level / "memory.max"
                elif "memory" in controllers.split(","):
                    yield CGROUPS / "memory" / level / "memory.limit_in_bytes"
