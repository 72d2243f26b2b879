"""Keys of rows that must never come back, which are remembered only as salted hashes."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from coresift.files.dates import as_dates
from coresift.files.source import TEXT

HASH_BYTES = 16


class Erasure(NamedTuple):
    """Of each row whose cells in `columns` equal those of a key."""

    columns: list[str]
    salt: str
    hashes: list[str]

    @classmethod
    def of(cls, columns: Sequence[str]) -> Self:
        return cls(sorted(columns), secrets.token_hex(HASH_BYTES), [])

    def adding(self, keys: pl.DataFrame) -> Self:
        added = self._hashed(self._joined(keys))
        return self._replace(hashes=sorted({*self.hashes, *added}))

    def finds(self, cells: pl.DataFrame) -> np.ndarray:
        keys, wanted = self._joined(cells), set(self.hashes)
        distinct = keys.drop_nulls().unique()
        is_erased = [own in wanted for own in self._hashed(distinct)]
        found = distinct.filter(pl.Series(is_erased, dtype=pl.Boolean))
        return keys.is_in(found.implode()).fill_null(False).to_numpy()

    def _joined(self, cells: pl.DataFrame) -> pl.Series:
        first, *others = (spelled(cells[name]) for name in self.columns)
        for other in others:
            first = first + "\0" + other
        return first

    def _hashed(self, keys: pl.Series) -> list[str]:
        salt = bytes.fromhex(self.salt)
        return [
            hashlib.blake2b(key, digest_size=HASH_BYTES, salt=salt).hexdigest()
            for key in keys.cast(pl.Binary).to_list()
        ]


def are_erased(cells: pl.DataFrame, erasures: Sequence[Erasure]) -> np.ndarray:
    return np.any([np.zeros(len(cells), bool), *(own.finds(cells) for own in erasures)], axis=0)


def spelled(cells: pl.Series) -> pl.Series:
    """As text that stays the same when a later batch widens the column's type."""
    if cells.dtype == pl.Binary:
        return cells.bin.encode("hex")
    if cells.dtype == pl.Datetime:
        moments = cells.dt.epoch("us").cast(pl.Datetime("us"))
        return moments.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    text = (cells.to_physical() if cells.dtype == pl.Duration else cells).cast(pl.String)
    # pandas writes whole numbers as 7.0 once one of them is missing.
    return text.str.strip_chars().str.replace(r"^(-?\d+)\.0*$", "${1}")


def like(keys: pl.Series, cells: pl.Series, date_order: str | None) -> pl.Series:
    """The keys in the type of the `cells`. A key that could never match is refused."""
    name, dtype = keys.name, cells.dtype
    if dtype.is_nested() or keys.dtype.is_nested():
        raise ValueError(f"column {name!r} holds lists or records, which cannot be keys")
    text = spelled(keys.fill_nan(None) if keys.dtype.is_float() else keys).replace("", None)
    if text.has_nulls():
        raise ValueError(f"the key {name!r} is missing in row {text.is_null().arg_max() + 1}")  # type: ignore[operator]
    if dtype in TEXT:
        if keys.dtype.is_numeric() and spelled(cells).str.contains(r"^0\d+$").any():
            raise ValueError(f"column {name!r} holds codes such as '007', so give its keys as text")
        return text
    if keys.dtype == dtype:
        return keys
    if dtype == pl.Binary:
        typed = text.str.replace_all("-", "").str.decode("hex", strict=False)
    elif dtype == pl.Boolean:
        typed = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    elif dtype in (pl.Date, pl.Datetime):
        typed = text.clear(len(text)) if (dates := as_dates(text, date_order)) is None else dates
    else:
        typed = text.cast(pl.Int128 if dtype.is_integer() else dtype, strict=False)
    if typed.has_nulls():
        row = typed.is_null().arg_true()[0] + 1
        raise ValueError(f"column {name!r} is {dtype}, but the key in row {row} is not")
    return typed
