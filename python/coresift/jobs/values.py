"""Reading the values of options."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from coresift.selectors.registry import LISTED

# An audit's, the most serious first.
ROW_FINDINGS = ("overlap", "label", "copy", "conflict", "outlier")
FINDINGS = ("leak", "drift", "identifier", "constant", *ROW_FINDINGS)
DROPPED = ("overlap", "label", "copy")

Read = Callable[[str], Any]


def _reader(meaning: str, read: Read, is_valid: Callable[[Any], bool] = lambda _: True) -> Read:
    def checked(text: str) -> Any:
        with suppress(ValueError):
            if is_valid(value := read(text)):
                return value
        raise ArgumentTypeError(f"{text!r} is not {meaning}")

    return checked


def _number(text: str) -> float:
    if text.endswith("%"):
        return float(text[:-1]) / 100
    return int(text) if text.lstrip("+-").isdecimal() else float(text)


share = _reader("a share such as 0.01 or 1%", lambda text: float(_number(text)))
positive_number = _reader("a number above 0", float, lambda number: number > 0)
whole_number = _reader(f"a whole number from 0 to {2**32 - 1}", int, range(2**32).__contains__)
# Negative values count as in joblib.
cores = _reader("a number of cores, such as 4, or -1 for all", int, bool)
method = _reader(
    f"module:Class or one of {', '.join(LISTED)}", str, lambda name: name in LISTED or ":" in name
)
separator = _reader(
    "one character, tab or space",
    lambda text: {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text),
    lambda character: len(character) == 1 and character not in '"\r\n',
)


def count_from(least: int) -> Read:
    return _reader(f"a whole number of at least {least}", int, lambda count: count >= least)


def findings_among(known: tuple[str, ...]) -> Read:
    meaning = f"one or more of {', '.join(known)}"
    return _reader(meaning, names, lambda given: bool(given) and set(given) <= set(known))


def size(text: str) -> float:
    rows = _reader("a row count (500), a fraction (0.1) or a percentage (10%)", _number)(text)
    if text.endswith("%") and not 0 < rows <= 1:
        raise ArgumentTypeError(f"{text} is impossible: give above 0% and up to 100%")
    return rows


def size_or_auto(text: str) -> float | str:
    return text if text == "auto" else size(text)


def holdout(text: str) -> float:
    rows = 0 if text == "0%" else size(text)
    if rows < 0 or (isinstance(rows, float) and not rows < 1):
        raise ArgumentTypeError(f"{text} is impossible: give a row count, or a share under 100%")
    return rows


def span(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def sizes(text: str) -> list[float]:
    return [size(name) for name in names(text) or [text]]


def methods(text: str) -> list[str]:
    return [method(name) for name in names(text) or [text]]


def percentages(text: str) -> list[int]:
    return [whole_number(name.removesuffix("%")) for name in names(text)]
