"""Which rows of a grid are titles, which is the header, and where the data starts."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

import polars as pl

from coresift.files.columns import LOOKS_NUMERIC, MISSING
from coresift.files.source import Form

SAMPLE_RECORDS = 200


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Layout(NamedTuple):
    width: int
    header: list[str]
    start: int
    """The position of the first record of data."""

    def fit(self, record: Record) -> list[str]:
        """The record's cells. A separator too many at the end of a line is harmless."""
        if len(record.cells) == self.width:
            return record.cells
        if not _has_width(record, self.width):
            raise ValueError(
                f"line {record.line} has {len(record.cells)} cells but the table has {self.width} "
                "columns; mend the line, or check --separator and --skip-rows"
            )
        return record.cells[: self.width]


def find_layout(records: list[Record], has_header: bool | None) -> Layout:
    later = records[len(records) // 2 :]
    width = Counter(len(record.cells) for record in later).most_common(1)[0][0]
    body = [record.cells for record in later if len(record.cells) == width]
    # A separator at the end of every line makes a column of nothing.
    while width > 1 and not any(
        record.cells[width - 1 : width] not in ([], [""]) for record in records
    ):
        width -= 1
    if width < 2:
        raise ValueError("it has only one column; if its cells are separated, name the --separator")
    numeric = [nth for nth in range(width) if _is_numeric([cells[nth] for cells in body])]

    def is_full(record: Record) -> bool:
        # pandas leaves its index's name blank.
        blank_first = not record.cells[0].strip()
        return _has_width(record, width) and record.filled + blank_first > max(1, width / 2)

    first = next((nth for nth, record in enumerate(records) if is_full(record)), 0)
    candidate = Layout(width, [], 0).fit(records[first])
    if has_header is None:
        following = [record for record in records[first + 1 :] if _has_width(record, width)]
        rest = [record.cells[:width] for record in following]
        has_header = _is_header(Record(records[first].line, candidate), rest, numeric)
        if (
            has_header
            and len(rest) > 1
            and is_full(following[0])
            and 2 * _names_in(rest[0], rest[1:], numeric) > len(numeric)
        ):
            raise ValueError(
                f"lines {records[first].line} and {following[0].line} could both be the header; "
                f"pass --skip-rows {following[0].line - 1} to use the second, or remove it"
            )
    if has_header:
        return Layout(width, candidate, first + 1)
    # Without a header, only a lone cell that is no number can be told from a row of data.
    start = next(
        nth
        for nth, record in enumerate(records)
        if record.filled > 1 or any(map(_is_number, record.cells)) or nth == first
    )
    return Layout(width, [], start)


def columns_in_use(cells: pl.DataFrame, layout: Layout) -> list[int]:
    """Those with a name or a cell."""
    return [
        nth
        for nth, column in enumerate(cells)
        if column.count() or (layout.header and layout.header[nth].strip())
    ]


def name_columns(cells: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, Form]:
    """The columns in use. One without a name is called by its position."""
    written, used = layout.header or [""] * layout.width, columns_in_use(cells, layout)
    names = [
        written[nth] if written[nth].strip() else f"column_{place + 1}"
        for place, nth in enumerate(used)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"its header repeats {repeated[0]!r}; name each column once, "
            "or pass --no-header if that line is data"
        )
    form = Form(header=[written[nth] for nth in used] if layout.header else [])
    if titles := layout.start - bool(layout.header):
        form.notes.append(f"{titles} title line{'s' * (titles > 1)} skipped")
    if not layout.header:
        form.notes.append("no header unless --header")
    return pl.DataFrame({name: cells[:, nth] for name, nth in zip(names, used, strict=True)}), form


def _has_width(record: Record, width: int) -> bool:
    return len(record.cells) >= width and not any(map(str.strip, record.cells[width:]))


def _is_number(cell: str) -> bool:
    return bool(re.match(LOOKS_NUMERIC, cell.strip()))


def _is_word(cell: str) -> bool:
    return cell.strip().lower() not in MISSING and not _is_number(cell)


def _names_in(cells: list[str], rest: list[list[str]], columns: list[int]) -> int:
    """How many of these columns have a word here that they never have below."""
    return sum(
        _is_word(cells[nth]) and all(row[nth] != cells[nth] for row in rest) for nth in columns
    )


def _is_numeric(cells: list[str]) -> bool:
    return sum(map(_is_number, cells)) > 4 * sum(map(_is_word, cells))


def _is_header(first: Record, rest: list[list[str]], numeric: list[int]) -> bool:
    if not rest or _names_in(first.cells, rest, numeric):
        return True
    words = [nth for nth in range(len(first.cells)) if nth not in numeric]
    if not numeric:
        names = _names_in(first.cells, rest, words)
        answer = (
            True
            if names == sum(map(_is_word, first.cells))
            else False
            if 2 * names < len(words)
            else None
        )
    elif (answer := _numbers_are_names(first.cells, rest, numeric)) is False:
        # A column of few labels would hardly start with one that never comes again.
        labels = [nth for nth in words if 5 * len({row[nth] for row in rest}) <= len(rest)]
        answer = None if labels and _names_in(first.cells, rest, labels) == len(labels) else False
    if answer is None:
        raise ValueError(
            f"line {first.line} could be a header or a row of data; pass --header if it names the "
            "columns, or --no-header if it is data"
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
