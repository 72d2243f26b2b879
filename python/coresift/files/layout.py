"""Which rows of a grid are titles, which is the header, and where the data starts."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from coresift.files.header import is_header, is_number, is_numeric, names_in
from coresift.files.names import inner_name
from coresift.files.source import Form, Hints
from coresift.kernels.arguments import check_count
from coresift.support.wording import named, option

SAMPLE_RECORDS, SAMPLE_CELLS = 200, 200_000


class Record(NamedTuple):
    line: int
    cells: list[str]
    text: str = ""
    written: Sequence[str] = ()
    """The text and the cells as they were written, quotes and all."""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Layout(NamedTuple):
    width: int
    header: list[str]
    start: int
    """The position of the first record of data."""
    has_short_header: bool = False
    header_rows: int = 1

    def fit(self, record: Record) -> list[str]:
        """The record's cells. A separator too many at the end of a line is harmless."""
        if len(record.cells) == self.width:
            return record.cells
        if not _has_width(record, self.width):
            raise ValueError(
                f"line {record.line} has {len(record.cells)} cells but the table has {self.width} "
                f"columns; mend the line, or check {option('separator')} and {option('skip_rows')}"
            )
        return record.cells[: self.width]


def find_layout(records: list[Record], hints: Hints) -> Layout:
    has_header, header_rows = hints.header, check_count("header_rows", hints.header_rows, least=1)
    later = records[len(records) // 2 :]
    width = Counter(len(record.cells) for record in later).most_common(1)[0][0]
    body = [record.cells for record in later if len(record.cells) == width]
    body = body[: max(SAMPLE_CELLS // width, 10)]
    # A separator at the end of every line makes a column of nothing.
    while width > 1 and not any(any(record.cells[width - 1 : width]) for record in records):
        width -= 1
    if width < 2 and not hints.list_headers:
        raise ValueError(
            f"it has only one column; if its cells are separated, name the {named('separator')}"
        )
    numeric = [nth for nth in range(width) if is_numeric([cells[nth] for cells in body])]

    def is_full(record: Record) -> bool:
        # pandas leaves its index's name blank.
        blank_first = not record.cells[0].strip()
        return _has_width(record, width) and record.filled + blank_first > max(1, width / 2)

    first = next((nth for nth, record in enumerate(records) if is_full(record)), 0)
    candidate = Layout(width, [], 0).fit(records[first])
    if header_rows > 1:
        rows = [(record.cells + [""] * width)[:width] for record in records[first:][:header_rows]]
        return Layout(width, _joined_names(rows), first + len(rows), header_rows=len(rows))
    following = [record for record in records[first + 1 :] if _has_width(record, width)]
    rest = [record.cells[:width] for record in following]
    if first and has_header is not False and _lacks_a_name(records[first - 1], [candidate, *rest]):
        if has_header:
            is_data = not names_in(candidate, rest, numeric)
        else:
            is_data = not is_header(records[first].line, candidate, rest, numeric)
        if is_data:
            return Layout(width, ["", *records[first - 1].cells], first, has_short_header=True)
    if has_header is None:
        has_header = is_header(records[first].line, candidate, rest, numeric)
        has_second = len(rest) > 1 and 2 * names_in(rest[0], rest[1:], numeric) > len(numeric)
        if has_header and has_second and is_full(following[0]):
            has_numbers = (any(is_number(row[nth]) for nth in numeric) for row in rest)
            count = 1 + next((nth for nth, found in enumerate(has_numbers) if nth and found), 1)
            raise ValueError(
                f"lines {records[first].line} and {following[0].line} could both be the header; "
                f"pass {option('header_rows', count)} if they belong together, or "
                f"{option('skip_rows', following[0].line - 1)} to use the second alone"
            )
    if has_header:
        return Layout(width, candidate, first + 1)
    # Without a header, only a lone cell that is no number can be told from a row of data.
    start = next(
        nth
        for nth, record in enumerate(records)
        if record.filled > 1 or any(map(is_number, record.cells)) or nth == first
    )
    return Layout(width, [], start)


def name_columns(cells: pl.DataFrame, layout: Layout) -> tuple[pl.DataFrame, Form, dict[str, str]]:
    """The columns with a name or a cell, and the new name of each. A nameless one gets a number."""
    written = {
        column.name: name
        for column, name in zip(cells, layout.header or [""] * layout.width, strict=True)
        if name.strip() or (column.count() and column.cast(pl.String).ne("").any())
    }
    names = {
        old: inner_name(name) if name.strip() else f"column_{place}"
        for place, (old, name) in enumerate(written.items(), 1)
    }
    if repeated := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise ValueError(
            f"its header repeats {repeated[0]!r}; name each column once, "
            f"or pass {option('header', False)} if that line is data"
        )
    header = list(written.values()) if layout.header else []
    # pandas and R write the rows' names first, under no name.
    index = list(names.values())[: next((nth for nth, name in enumerate(header) if name), 0)]
    form = Form(header=header, has_short_header=layout.has_short_header, index=index)
    if layout.header_rows > 1:
        form.notes.append(f"{layout.header_rows} header lines made one")
    if titles := layout.start - bool(layout.header) * layout.header_rows:
        form.notes.append(f"{titles} title line{'s' * (titles > 1)} skipped")
    if not layout.header:
        form.notes.append(f"no header unless {option('header', True)}")
    return pl.DataFrame({name: cells[old] for old, name in names.items()}), form, names


def _joined_names(rows: list[list[str]]) -> list[str]:
    """The first row's, such as names above units. The rows below are added until they differ."""
    for depth in range(1, len(rows) + 1):
        names = [" ".join(filter(None, cells)) for cells in zip(*rows[:depth], strict=True)]
        if len(set(names)) == len(names):
            break
    # pandas names its index on a line of its own.
    return [rows[-1][0], *names[1:]] if rows[-1][0] and not any(rows[-1][1:]) else names


def _lacks_a_name(record: Record, rows: list[list[str]]) -> bool:
    """Whether it could be R's header, above rows that start with their names."""
    row_names = [cells[0] for cells in rows]
    # R names the copies of row 7 "7.1", "7.2" and so on, but quotes them.
    are_whole = all(own.isdigit() or not is_number(own) for own in row_names)
    return (
        1 < record.filled == len(record.cells) == len(rows[0]) - 1
        and not is_numeric(record.cells)
        and len(set(row_names)) == len(row_names)
        and (are_whole or record.text.startswith('"'))
    )


def _has_width(record: Record, width: int) -> bool:
    return len(record.cells) >= width and not any(map(str.strip, record.cells[width:]))
