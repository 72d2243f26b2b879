"""`select`: the command line's whole job, for Python."""

import inspect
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
from coresift.jobs.select import select_rows
from coresift.kernels.arguments import draw_seed
from coresift.problem import read_mask
from coresift.problem.containers import as_table
from coresift.problem.target import target_columns
from coresift.support.silence import no_repeated_warnings
from coresift.support.wording import say

ROLES = ("group", "time", "always_keep", "by", "weight_column")
# The parameters that are not named like their options.
ALIASES = {"seed": "random_state", "jobs": "n_jobs"}
OPTIONS = {ALIASES.get(own.name, own.name): own for own in fields(Request) if own.metadata}
HINTS = {own.name for own in fields(Hints)}


def select(table: Any, *, target: Any = None, verbose: bool = False, **options: Any) -> Result:
    """Keep the rows of a table that are worth training on, and say what they are worth.

    It is ``coresift select``, with the same rows for the same seed.

    Parameters
    ----------
    table : frame, array, sparse matrix, polars LazyFrame, path, or list of paths
        A path may be a folder, a pattern, or an address such as ``s3://bucket/table``.
    target : str, list of str, array or False, optional
        A column's name, by default the last; or several names; or False for none.
    verbose : bool
        Show progress and the verdict on standard error.
    **reading
        For a file: `encoding`, `separator`, `decimal`, `header`, `header_rows`, `quotes`,
        `skip_rows`, `sheet`, `date_order`, `time_format`, `missing` and `not_missing`.

    Other Parameters
    ----------------
    {options}

    Notes
    -----
    `model` may be your estimator, `params` a dict, `method` your selector, and `previous` the last
    batch's result. For a table in memory, `target`, `group`, `time`, `always_keep`, `by` and
    `weight_column` may be the values themselves.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits(as_frame=True).frame
    >>> result = select(digits, target="target", keep=100, model="knn")
    >>> result.rows.shape, result.verdict.outcome
    ((100, 65), 'better')
    """
    if unknown := options.keys() - OPTIONS.keys() - HINTS:
        raise TypeError(f"select() got an unexpected keyword argument {min(unknown)!r}")
    with no_repeated_warnings():
        source, request = open_table(table, target, verbose, options)
        return select_rows(source, request, say if verbose else lambda _: None)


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


def _show_options() -> None:
    """In `select`'s signature and docstring, for `help` and the manual."""
    shown = {name: own for name, own in OPTIONS.items() if name != "target"}
    *first, rest = (signature := inspect.signature(select)).parameters.values()
    more = [
        first[-1].replace(name=name, default=own.default, annotation=own.type)
        for name, own in shown.items()
    ]
    vars(select)["__signature__"] = signature.replace(
        parameters=[*first, *more, rest.replace(name="reading")]
    )
    entries = (f"{name}\n    {own.metadata['meaning']}" for name, own in shown.items())
    select.__doc__ = (inspect.getdoc(select) or "").format(options="\n".join(entries))


_show_options()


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
