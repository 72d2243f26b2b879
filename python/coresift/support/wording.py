"""Talking to the user."""

import sys
from collections.abc import Sequence

from coresift.support.standard_output import discard_the_rest, is_closed_pipe


def say(*lines: str) -> None:
    """Standard output is for rows, so everything else goes to standard error."""
    try:
        for line in lines:
            print(line, file=sys.stderr)
    except OSError as error:
        # Nobody reads the messages any more, but the files are still due.
        if not is_closed_pipe(error):
            raise
        discard_the_rest(sys.stderr)


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
