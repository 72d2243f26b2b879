"""Refusing work that cannot fit in memory, before it starts.

NumPy raises when an allocation fails, but Rust, and so polars, aborts the process.
"""

import contextlib
from pathlib import Path

import psutil

# Asking the system takes longer than a small call does.
SURELY_FITS = 1 << 26


def check_memory(needed: float, what: str, advice: str = "") -> None:
    if needed > SURELY_FITS and needed > (free := _free_bytes()):
        raise ValueError(
            f"{what} would need {needed / 1e9:,.1f} GB of memory, but {max(free, 0) / 1e9:,.1f} GB "
            f"is available{advice and '; '}{advice}"
        )


def check_cells(rows: int, columns: int, cell_bytes: int, advice: str) -> None:
    """For a file that is about to be read."""
    check_memory(cell_bytes * rows * columns, f"its {rows:,} rows of {columns:,} columns", advice)


def _free_bytes() -> int:
    process, room = psutil.Process(), [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - process.memory_info().vms)
    # A container's limit, which is "max" where there is none.
    with contextlib.suppress(OSError, ValueError):
        room.append(int(Path("/sys/fs/cgroup/memory.max").read_bytes()) - process.memory_info().rss)
    return min(room)
