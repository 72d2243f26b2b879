"""`forget`: erasing rows from a growing table's stored pool, for good."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from coresift.files.lake.erasure import Erasure, like
from coresift.files.lake.history import History
from coresift.files.lake.parts import held_whole
from coresift.files.source import Hints
from coresift.jobs.opening import open_source
from coresift.jobs.request import Request
from coresift.jobs.roles import find_column
from coresift.problem.containers import as_frame


def forget(previous: str | os.PathLike[str], keys: Any, **reading: Any) -> int:
    """Erase rows from the file of ``previous=``, and keep them out of every later selection.

    It is ``coresift forget``. The file remembers the keys only as salted hashes.

    Parameters
    ----------
    previous : path
    keys : frame, dict of lists, or path
        A table with some of the stored columns. A row is erased if it has all the values of one of
        this table's rows.
    **reading
        For a file, as in `select`.

    Returns
    -------
    int
        How many of the stored rows were erased.
    """
    history, hints = History.read(path := Path(previous)), Hints(**reading)
    stored = history.cells
    table = _as_cells(keys, replace(hints, list_headers=stored.columns))
    names = [find_column(name, stored.columns) for name in table.columns]
    if not names or len(set(names)) < len(names):
        raise ValueError("the keys must have one or more of the stored columns, each once")
    typed = {
        name: like(column.alias(name), stored[name], hints.date_order)
        for name, column in zip(names, table, strict=True)
    }
    known = (own for own in history.erasures if own.columns == sorted(names))
    erasure = next(known, Erasure.of(names)).adding(pl.DataFrame(typed))
    (rest := history.calibrated().erasing(erasure)).write(path)
    return len(stored) - len(rest.cells)


def _as_cells(keys: Any, hints: Hints) -> pl.DataFrame:
    if isinstance(keys, Mapping):
        return pl.DataFrame(keys)
    if isinstance(keys, str | os.PathLike):
        source = open_source([os.fspath(keys)], Request(hints=replace(hints, header=True)))
        cells = held_whole(source, names := source.schema.names()).stored_cells
        return cells[[own for own in names if own not in source.form.index or len(names) == 1]]
    if (frame := as_frame(keys)) is None:
        raise ValueError("keys must be a frame, a dict of lists or a file, with named columns")
    return frame.to_polars()
