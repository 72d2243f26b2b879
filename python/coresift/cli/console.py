"""Talking to the user."""

import sys


def say(*lines: str) -> None:
    """Standard output is for rows, so everything else goes to standard error."""
    for line in lines:
        print(line, file=sys.stderr)
