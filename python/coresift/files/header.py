"""Telling a header from a row of data."""

import itertools
import re

from coresift.files.numerals import LOOKS_NUMERIC, MISSING
from coresift.support.wording import option


def is_number(cell: str) -> bool:
    return bool(re.match(LOOKS_NUMERIC, cell.strip()))


def _is_word(cell: str) -> bool:
    return cell.strip().lower() not in MISSING and not is_number(cell)


def names_in(cells: list[str], rest: list[list[str]], columns: list[int]) -> int:
    """How many of these columns have a word here that they never have below."""
    return sum(
        _is_word(cells[nth]) and all(row[nth] != cells[nth] for row in rest) for nth in columns
    )


def is_numeric(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) > 4 * sum(map(_is_word, cells))


def is_header(line: int, cells: list[str], rest: list[list[str]], numeric: list[int]) -> bool:
    if not rest or names_in(cells, rest, numeric):
        return True
    words = [nth for nth in range(len(cells)) if nth not in numeric]
    if not numeric:
        names = names_in(cells, rest, words)
        if names == sum(map(_is_word, cells)):
            return True
        answer = False if 2 * names < len(words) else None
    elif (answer := _numbers_are_names(cells, rest, numeric)) is False:
        # A column of few labels would hardly start with one that never comes again.
        labels = [nth for nth in words if 5 * len({row[nth] for row in rest}) <= len(rest)]
        answer = None if labels and names_in(cells, rest, labels) == len(labels) else False
    if answer is None:
        raise ValueError(
            f"line {line} could be a header or a row of data; pass {option('header', True)} if it "
            f"names the columns, or {option('header', False)} if it is data"
        )
    return answer


def _numbers_are_names(cells: list[str], rest: list[list[str]], numeric: list[int]) -> bool | None:
    """Columns may be named by position, year or wavelength, which all rise evenly."""
    names = [cells[nth].strip() for nth in numeric if cells[nth].strip()]
    if not _rises_evenly(names):
        return False
    is_usual = _are_years(names) or names[:2] == ["0", "1"]
    if any(_rises_evenly([row[nth] for nth in numeric]) for row in rest):
        return None if _are_years(names) else False
    if len(names) > (2 if is_usual else 4):
        return True
    return None if is_usual or len(names) > 2 else False


def _are_years(names: list[str]) -> bool:
    return all(re.fullmatch(r"(19|20)\d\d", name) for name in names)


def _rises_evenly(cells: list[str]) -> bool:
    try:
        steps = {round(float(b) - float(a), 6) for a, b in itertools.pairwise(cells)}
    except ValueError:
        return False
    return len(steps) == 1 and min(steps) > 0
