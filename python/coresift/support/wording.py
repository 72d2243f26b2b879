"""Talking to the user."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from coresift.support.standard_output import discard_the_rest, is_closed_pipe

# The command line's options that are not named like their parameters.
OPTIONS = {"pos_label": "positive", "random_state": "seed", "n_jobs": "jobs"}
# Any other text is quoted.
KEYWORDS = ("auto", "classification", "dmy", "mdy", ".", ",")
# For the whole process, since the threads that read a table raise errors too.
_is_command_line = False


@contextmanager
def in_terms_of_options(is_command_line: bool = True) -> Iterator[None]:
    """Messages then name the command line's options, rather than Python's parameters."""
    global _is_command_line
    before, _is_command_line = _is_command_line, is_command_line
    try:
        yield
    finally:
        _is_command_line = before


def is_command_line() -> bool:
    return _is_command_line


def named(parameter: str) -> str:
    """A parameter as the subject of a sentence."""
    if not _is_command_line:
        return parameter
    return f"--{OPTIONS.get(parameter, parameter).replace('_', '-')}"


def option(parameter: str, value: Any = ...) -> str:
    """A parameter as the caller would write it, with any value."""
    if not _is_command_line:
        return f"{parameter}=" + ("" if value is ... else repr(value))
    if value is ... or isinstance(value, bool):
        return named(f"no_{parameter}" if value is False else parameter)
    return f"{named(parameter)} {value if value in KEYWORDS else repr(value)}"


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


def counted(count: int, noun: str, ending: str = "s") -> str:
    return f"{count:,} {noun}{ending * (count != 1)}"
