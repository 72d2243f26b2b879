"""Talking to the user."""

import sys
from collections.abc import Sequence


def say(*lines: str) -> None:
    """Standard output is for rows, so everything else goes to standard error."""
    for line in lines:
        print(line, file=sys.stderr)


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
