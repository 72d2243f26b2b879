"""From the arguments of `select` and `audit` to a source and a request."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from coresift.files.memory import TableInMemory
from coresift.files.source import Hints, Source
from coresift.jobs.opening import open_source
from coresift.jobs.request import Request
from coresift.jobs.result import Result
from coresift.kernels.arguments import draw_seed
from coresift.problem import read_mask
from coresift.problem.containers import as_table
from coresift.problem.target import target_columns

ROLES = ("group", "time", "always_keep", "by", "weight_column")
# The parameters that are not named like their options.
ALIASES = {"seed": "random_state", "jobs": "n_jobs"}
OPTIONS = {ALIASES.get(own.name, own.name): own for own in fields(Request) if own.metadata}
HINTS = {own.name for own in fields(Hints)}


def open_table(
    table: Any, target: Any, verbose: bool, options: dict[str, Any]
) -> tuple[Source, Request]:
    """From the arguments of `select`."""
    hints = {name: options[name] for name in HINTS & options.keys()}
    asked = {own.name: options.get(name, own.default) for name, own in OPTIONS.items()}
    if isinstance(table, tuple) and len(table) == 2 and target is None and np.ndim(table[0]) == 2:
        table, target = table
    # Under two levels of names, pandas calls a column by a tuple.
    columns = list(getattr(table, "columns", ())) if not isinstance(table, pl.LazyFrame) else []

    def as_name(given: Any) -> Any:
        return str(given) if isinstance(given, tuple) and given in columns else given

    roles, ignore = {role: as_name(asked[role]) for role in ROLES}, as_name(asked["ignore"])
    is_list = isinstance(target, list) and len(target) <= len(columns)
    target = list(map(as_name, target)) if is_list else as_name(target)
    arrays = {role: own for role, own in roles.items() if own is not None and not np.isscalar(own)}
    # In brackets, so that they cannot be mistaken for columns of the table.
    names: dict[str, Any] = {
        role: f"({role})" if role in arrays else str(own)
        for role, own in roles.items()
        if own is not None
    }
    target_names, target_arrays = _targets(target, table)
    # A sparse table whose columns have roles is read as columns.
    names_target = not (target_arrays or target is False)
    is_dense = bool(names_target or ignore or names.keys() - arrays.keys())
    arrays |= target_arrays
    ignore = [str(name) for name in ([ignore] if isinstance(ignore, str) else ignore)]
    asked |= names | {"target": target_names, "ignore": ignore + ["(by)"] * ("by" in arrays)}
    asked["seed"] = draw_seed(asked["seed"])
    if (previous := asked["previous"]) is not None:
        asked["previous"] = previous._history() if isinstance(previous, Result) else Path(previous)
    request = Request(
        **asked, no_target=target is False, hints=Hints(**hints), shows_progress=verbose
    )
    return _open(table, arrays, request, is_dense), request


def _targets(target: Any, table: Any) -> tuple[list[str], dict[str, Any]]:
    """The target columns' names, and the values of those that are not in the table."""
    if target is None or target is False:
        return [], {}
    if np.isscalar(target):
        return [str(target)], {}
    is_words = isinstance(target, list | tuple) and all(isinstance(own, str) for own in target)
    # A list of labels has one for each row.
    if is_words and (
        _as_paths(table)
        or isinstance(table, pl.LazyFrame)
        or len(set(target)) == len(target) != as_table(table).shape[0]
    ):
        return list(target), {}
    columns = target_columns(target)
    roles = ["target" + f" {nth + 1}" * (len(columns) > 1) for nth in range(len(columns))]
    return [f"({role})" for role in roles], dict(zip(roles, columns, strict=True))


def _open(table: Any, arrays: dict[str, Any], request: Request, is_dense: bool) -> Source:
    if (paths := _as_paths(table)) or isinstance(table, pl.LazyFrame):
        if arrays:
            raise ValueError(
                f"with a {'file' if paths else 'LazyFrame'}, {min(arrays)} must be a column's name"
            )
        return open_source(paths or table, request)
    if "always_keep" in arrays:
        arrays["always_keep"] = read_mask(arrays["always_keep"], as_table(table).shape[0])
    return TableInMemory(table, {f"({role})": values for role, values in arrays.items()}, is_dense)


def _as_paths(table: Any) -> list[str]:
    """Empty for a table in memory."""
    paths = table if isinstance(table, list | tuple) else [table]
    is_stored = all(isinstance(path, str | os.PathLike) for path in paths)
    return [os.fspath(path) for path in paths] if is_stored else []
