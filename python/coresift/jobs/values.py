"""Reading the values of options."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress

from coresift.selectors.registry import LISTED

# An audit's, the most serious first.
ROW_FINDINGS = ("overlap", "label", "copy", "conflict", "outlier")
FINDINGS = ("leak", "drift", "identifier", "constant", *ROW_FINDINGS)
DROPPED = ("overlap", "label", "copy")


def size(text: str) -> float:
    try:
        if text.endswith("%"):
            if not 0 < float(text[:-1]) <= 100:
                raise ArgumentTypeError(f"{text} is impossible: give above 0% and up to 100%")
            return float(text[:-1]) / 100
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} is not a row count (500), a fraction (0.1) or a percentage (10%)"
        ) from None


def size_or_auto(text: str) -> float | str:
    return text if text == "auto" else size(text)


def share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a share such as 0.01 or 1%") from None


def sizes(text: str) -> list[float]:
    return [size(name) for name in names(text) or [text]]


def holdout(text: str) -> float:
    rows = 0 if text == "0%" else size(text)
    if rows < 0 or (isinstance(rows, float) and not rows < 1):
        raise ArgumentTypeError(f"{text} is impossible: give a row count, or a share under 100%")
    return rows


def method(text: str) -> str:
    if text not in LISTED and ":" not in text:
        raise ArgumentTypeError(f"{text!r} is not module:Class or one of {', '.join(LISTED)}")
    return text


def methods(text: str) -> list[str]:
    return [method(name) for name in names(text) or [text]]


def separator(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or character in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return character


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def count_from(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        with suppress(ValueError):
            if int(text) >= least:
                return int(text)
        raise ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")

    return count


def positive_number(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number above 0")


def span(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def cores(text: str) -> int:
    """Negative values count as in joblib."""
    with suppress(ValueError):
        if int(text):
            return int(text)
    raise ArgumentTypeError(f"{text!r} is not a number of cores, such as 4, or -1 for all")


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def percentages(text: str) -> list[int]:
    return [whole_number(name.removesuffix("%")) for name in names(text)]


def findings_among(known: tuple[str, ...]) -> Callable[[str], list[str]]:
    def findings(text: str) -> list[str]:
        if not (given := names(text)) or set(given) - set(known):
            raise ArgumentTypeError(f"expected some of {', '.join(known)}, got {text!r}")
        return given

    return findings
