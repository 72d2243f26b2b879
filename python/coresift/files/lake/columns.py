"""One set of columns for many files: those in key=value folders, and types that differ."""

import contextlib
import os
import re
from collections.abc import Callable
from urllib.parse import unquote

import polars as pl

from coresift.files.lake.addresses import shown
from coresift.files.names import merged_order
from coresift.files.source import TEXT

# Hive's name for a missing value, and DuckDB's.
MISSING = ("__HIVE_DEFAULT_PARTITION__", "NULL")
KEY_FOLDER = re.compile(r"([^=]+)=(.*)")
UNITS = ("d", "ms", "us", "ns")


def folder_columns(addresses: list[str]) -> pl.DataFrame:
    """A row for each file. Above the folder that they share, an ordinary folder ends the search."""
    folders = [re.split(r"[/\\]" if os.name == "nt" else "/", own)[:-1] for own in addresses]
    top = len(os.path.commonprefix(folders))  # noqa: RUF071
    while top and KEY_FOLDER.fullmatch(folders[0][top - 1]):
        top -= 1
    matches = [filter(None, map(KEY_FOLDER.fullmatch, own[top:])) for own in folders]
    keys = [{unquote(key[1]): key[2] for key in own} for own in matches]
    for address, own in zip(addresses, keys, strict=True):
        if unshared := own.keys() ^ keys[0].keys():
            raise ValueError(
                f"only one of {addresses[0]} and {address} is in a folder {min(unshared)}=...; all "
                "parts must be alike"
            )
    return pl.DataFrame(
        _typed(pl.Series(name, [_unescaped(own[name]) for own in keys], pl.String))
        for name in keys[0]
    )


def _unescaped(value: str) -> str | None:
    return None if value in MISSING else unquote(value)


def _typed(text: pl.Series) -> pl.Series:
    """In a type that spells each value as its folder does, so that "007" stays text."""
    spelt = text.str.to_lowercase().str.strip_suffix(".0")
    readings: tuple[Callable[[], pl.Series], ...] = (
        lambda: text.cast(pl.Int64),
        lambda: text.cast(pl.Float64),
        lambda: spelt.replace_strict({"true": True, "false": False}, return_dtype=pl.Boolean),
        lambda: text.str.to_date("%Y-%m-%d"),
    )
    for read in readings:
        with contextlib.suppress(pl.exceptions.PolarsError):
            if (typed := read()).cast(pl.String).str.strip_suffix(".0").equals(spelt):
                return typed
    return text


def shared_schema(
    schemas: dict[str, pl.Schema], is_empty: Callable[[str, str], bool], may_lack: bool = False
) -> dict[str, pl.DataType]:
    """The narrowest types that hold every file's. `is_empty` takes a file and a column.

    With `may_lack`, a file need not have a column in which all its cells are missing.
    """
    first, shared = next(iter(schemas)), {}
    for address, schema in schemas.items():
        if not may_lack and (unshared := schema.keys() ^ schemas[first].keys()):
            name = min(unshared)
            raise _unlike(name, {own: schemas[own].get(name) for own in (first, address)})
    for name in merged_order(schema.names() for schema in schemas.values()):
        types = {address: schema[name] for address, schema in schemas.items() if name in schema}
        if len({(_family(dtype), dtype.is_integer()) for dtype in types.values()}) > 1:
            # A writer has to guess the type of a column in which every cell is missing.
            filled = {address: types[address] for address in types if not is_empty(address, name)}
            types = filled or dict([types.popitem()])
        examples = {_family(dtype): address for address, dtype in reversed(types.items())}
        if len(examples) > 1:
            raise _unlike(name, {own: types[own] for own in types if own in examples.values()})
        shared[name] = _widest(list(dict.fromkeys(types.values())))
    return shared


def has_no_values(cells: pl.Series) -> bool:
    return not (cells.fill_nan(None) if cells.dtype.is_float() else cells).count()


def with_type(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Raises rather than round a cell."""
    if cells.dtype == dtype:
        return cells
    if has_no_values(cells):
        return pl.Series(cells.name, [], dtype).clear(len(cells))
    widened = cells.cast(dtype, strict=False)
    if dtype not in TEXT and not (back := widened.cast(cells.dtype, strict=False)).equals(cells):
        raise ValueError(
            f"column {cells.name!r} is {dtype} in some parts, which cannot hold "
            f"{cells.filter(back.ne_missing(cells))[0]} from another; give it one type in all"
        )
    return widened


def _family(dtype: pl.DataType) -> object:
    if dtype.is_numeric():
        return "number"
    if isinstance(dtype, pl.List | pl.Array):
        return "list", _family(dtype.inner), getattr(dtype, "size", None)  # type: ignore[arg-type]
    if dtype in (pl.Date, pl.Datetime):
        return "time", getattr(dtype, "time_zone", None)
    return "text" if dtype in TEXT else pl.Duration if dtype == pl.Duration else dtype


def _widest(types: list[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return types[0]
    if types[0] in TEXT:
        return pl.String()
    if types[0].is_temporal():
        # polars would take the coarser unit.
        return max(types, key=lambda own: UNITS.index(getattr(own, "time_unit", "d")))
    if pl.UInt64 in types and all(dtype.is_integer() for dtype in types):
        return pl.Int64() if any(dtype.is_signed_integer() for dtype in types) else pl.UInt64()
    frames = [pl.DataFrame(schema={"cells": own}) for own in types]
    return pl.concat(frames, how="vertical_relaxed").dtypes[0]


def _unlike(name: str, types: dict[str, pl.DataType | None]) -> ValueError:
    found = [
        f"{'absent' if own is None else own} in {shown(address)}" for address, own in types.items()
    ]
    return ValueError(f"column {name!r} is {found[0]} but {found[1]}; all parts must be alike")
