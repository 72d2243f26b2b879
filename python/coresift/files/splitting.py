"""Text into cells as they were written, quotes and all, in polars."""

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from coresift.files.layout import Layout, Record
from coresift.files.source import Hints
from coresift.kernels.arguments import Indices
from coresift.support.wording import option

BLOCK_CHARACTERS, SAMPLE_CHARACTERS = 1 << 23, 20_000
# Each block costs some time for each column.
LEAST_PER_COLUMN = 2000
BREAK, OPENED = r"\r\n?|\n", r'"[^"]*(?:""[^"]*)*'


class Dialect(NamedTuple):
    separator: str
    quotes: bool | None
    is_padded: bool
    """Whether the spaces before a cell are skipped."""

    @classmethod
    def of(cls, text: str, separator: str, hints: Hints) -> "Dialect":
        outside_quotes = re.sub(r'"[^"]*"?', '"', text[:SAMPLE_CHARACTERS])
        return cls(separator, hints.quotes, separator == " " or f'{separator} "' in outside_quotes)

    @property
    def spaces(self) -> str:
        return " \t" if self.separator == " " else " " * self.is_padded

    @property
    def pattern(self) -> str:
        """Of a cell, and the separator or the line break that ends it."""
        marks = "".join(f"\\U{ord(own):08x}" for own in {self.separator, *self.spaces[1:]})
        end = rf"[ \t]*(?:{BREAK})|[ \t]+" if self.separator == " " else f"[{marks}]|{BREAK}"
        pad, bare = f"[{self.spaces}]*" * self.is_padded, rf"[^{marks}\r\n]*"
        if self.quotes is not False:
            bare = rf'{OPENED}"|(?:[^"{self.spaces}{marks}\r\n]{bare})?'
        return f"{pad}(?:{bare})(?:{end})"

    def unquoted(self, cell: str) -> str:
        is_quoted = self.quotes is not False and cell.startswith('"')
        return cell[1:-1].replace('""', '"') if is_quoted else cell

    def trimmed(self, cells: pl.Series) -> pl.Series:
        """Without what ends them. Only a quote can stand after a separator inside a cell."""
        ends = self.separator + "\r\n" + self.spaces * (self.separator == " ")
        cells = cells.str.strip_chars_end(ends)
        return cells.str.strip_chars_start(self.spaces) if self.is_padded else cells


class Block(NamedTuple):
    """Whole records."""

    dialect: Dialect
    cells: pl.Series
    """Each with what ends it."""
    starts: Indices
    """Of each record among the cells, and the end of the last."""
    line: int
    """The number of lines before it."""
    text: str

    def records(self) -> Iterator[Record]:
        line, whole = self.line, self.cells.to_list()
        trimmed = self.dialect.trimmed(self.cells).to_list()
        for start, end in itertools.pairwise(self.starts):
            line += _lines(text := "".join(whole[start:end]))
            written = trimmed[start:end]
            yield Record(line, list(map(self.dialect.unquoted, written)), text, written)

    def columns(self, layout: Layout) -> pl.DataFrame:
        starts, sizes = self.starts[:-1], np.diff(self.starts)
        is_row = self._has_filled(starts, np.minimum(sizes, 1))
        is_row[~is_row] = self._has_filled(starts[~is_row], sizes[~is_row])
        has_more = self._has_filled(starts + layout.width, np.maximum(sizes - layout.width, 0))
        for nth in np.flatnonzero(is_row & (sizes < layout.width) | has_more)[:1]:
            layout.fit(next(itertools.islice(self.records(), nth, None)))
        starts = starts[is_row]
        # In one piece, since a call for each column would cost a wide table minutes.
        places = np.add.outer(np.arange(layout.width), starts).ravel()
        cells = self.dialect.trimmed(self.cells.gather(places)).replace("", None)
        return pl.DataFrame(
            {str(nth): cells.slice(nth * len(starts), len(starts)) for nth in range(layout.width)}
        )

    def check_joined_lines(self) -> None:
        """Two stray quotes would make one cell of all the rows between them."""
        mark = self.dialect.separator
        inner = self.dialect.trimmed(self.cells)
        is_joining = inner.str.contains_any(["\r", "\n"]) & inner.str.contains(mark, literal=True)
        for nth in np.unique(np.searchsorted(self.starts, is_joining.arg_true(), "right") - 1):
            lines = [own for own in re.split(BREAK, self._text(nth)) if own.strip()]
            marks = self.starts[nth + 1] - self.starts[nth] - 1
            # A text of two lines may well have a comma in the right place.
            least = 2 if mark == "\t" else 3
            if len(lines) >= least and all(own.count(mark) == marks > 0 for own in lines):
                raise ValueError(
                    f"the {len(lines)} lines from line {self._line_of(nth) + 1} could be rows, or "
                    f"one row with a quoted cell; pass {option('quotes', False)} if they are rows, "
                    f"or {option('quotes', True)}"
                )

    def _has_filled(self, starts: Indices, sizes: Indices) -> np.ndarray:
        """For each run of cells."""
        runs = np.repeat(np.arange(len(starts)), sizes)
        places = np.arange(len(runs)) + (starts - sizes.cumsum() + sizes)[runs]
        blank = r"^\s*$" if self.dialect.quotes is False else r'^("\s*")?\s*$'
        is_blank = self.dialect.trimmed(self.cells.gather(places)).str.contains(blank).to_numpy()
        return np.bincount(runs[~is_blank], minlength=len(starts)) > 0

    def _text(self, nth: int) -> str:
        return "".join(self.cells[self.starts[nth] : self.starts[nth + 1]].to_list())

    def _line_of(self, records: int) -> int:
        """The line on which that many records end."""
        return self.line + _lines(self.cells[: self.starts[records]].str.join("").item())


def records(text: str, dialect: Dialect, line: int) -> Iterator[Record]:
    """Those after that many lines, unless they are blank."""
    start = _after_lines(text, line)
    while start < len(text):
        block = _block(text, start, SAMPLE_CHARACTERS, dialect, line)
        yield from (record for record in block.records() if record.filled)
        start, line = start + len(block.text), line + _lines(block.text)


def columns(text: str, dialect: Dialect, line: int, layout: Layout) -> pl.DataFrame:
    """Of the records after that many lines, named by their positions. An empty cell is null."""
    start, size = _after_lines(text, line), max(BLOCK_CHARACTERS, LEAST_PER_COLUMN * layout.width)
    parts = [pl.DataFrame(schema=dict.fromkeys(map(str, range(layout.width)), pl.String))]
    while start < len(text):
        piece = _piece(text, start, size)
        if (cells := _full_rows(piece, dialect, parts[0].schema)) is None:
            block = _block(text, start, size, dialect, line)
            piece, cells = block.text, block.columns(layout)
            line += _lines(piece) - len(cells)
        parts.append(cells)
        start, line = start + len(piece), line + len(cells)
    return pl.concat(parts, rechunk=True)


def _full_rows(piece: str, dialect: Dialect, schema: pl.Schema) -> pl.DataFrame | None:
    """Through polars' CSV reader, which is far faster, if every line is one full row."""
    if dialect.is_padded or not dialect.separator.isascii() or "\ufeff" in piece:
        return None
    data = np.frombuffer(piece.encode(), np.uint8)
    is_mark, rows = data == ord(dialect.separator), np.count_nonzero(data == ord("\n"))
    if dialect.quotes is not False and '"' in piece:
        mark = f"\\x{ord(dialect.separator):02x}"
        cell = rf'(?:(?:"[^"\r\n]*")+|[^"{mark}\r\n]*)'
        if not pl.Series([piece]).str.contains(rf"^(?:{cell}[{mark}\r\n])*$").item():
            return None
        is_mark &= ~np.logical_xor.accumulate(data == ord('"'))
    has_bare_return = "\r" in piece and piece.count("\r") != piece.count("\r\n")
    if has_bare_return or np.count_nonzero(is_mark) != rows * (len(schema) - 1):
        return None
    # With the right count, a line that is too short means another that is too long.
    with suppress(pl.exceptions.PolarsError):
        # The separators become zero bytes, which no text holds, so that the quotes can stay.
        marked = (data * ~is_mark).tobytes()
        cells = pl.read_csv(
            marked, has_header=False, separator="\0", quote_char=None, schema=schema
        )
        blank = cells
        for name in schema:
            is_blank = blank[name].str.strip_chars().str.strip_chars('" ').fill_null("") == ""
            if (blank := blank.filter(is_blank)).is_empty():
                return cells if len(cells) == rows else None
    return None


def _block(text: str, start: int, size: int, dialect: Dialect, line: int) -> Block:
    piece = _piece(text, start, size)
    # What is no cell takes all the rest with it.
    cells = pl.Series([piece]).str.extract_all(f"{dialect.pattern}|(?s:.+)")[0]
    if not re.fullmatch(dialect.pattern, last := cells[-1]):
        if start + len(piece) < len(text) and re.fullmatch(rf"[ \t]*{OPENED}", last):
            return _block(text, start, 2 * len(piece), dialect, line)
        raise ValueError(
            f"line {line + _lines(piece[: -len(last)]) + 1} has a stray or unclosed quote; pass "
            f"{option('quotes', False)} if quotes are plain characters in this file"
        )
    ends = (cells.str.ends_with("\n") | cells.str.ends_with("\r")).arg_true().to_numpy()
    block = Block(dialect, cells, np.r_[0, ends + 1].astype(np.intp), line, piece)
    if dialect.quotes is None and _lines(piece) > len(ends):
        block.check_joined_lines()
    return block


def _piece(text: str, start: int, size: int) -> str:
    """Up to the next line break, which the text's last line is given if it has none."""
    found = re.compile(BREAK).search(text, start + size)
    piece = text[start : found.end() if found else None]
    return piece if piece[-1] in "\r\n" else f"{piece}\n"


def _after_lines(text: str, lines: int) -> int:
    ends = itertools.chain([0], (found.end() for found in re.finditer(BREAK, text)))
    return next(itertools.islice(ends, lines, None), len(text))


def _lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
