"""`select`: the command line's whole job, for Python."""

import os
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from coresift.files.memory import TableInMemory
from coresift.files.source import Hints, Source
from coresift.jobs.opening import open_source
from coresift.jobs.request import Request
from coresift.jobs.result import Result
from coresift.jobs.select import select_rows
from coresift.kernels.arguments import Seed, draw_seed
from coresift.problem import read_mask
from coresift.problem.containers import as_table
from coresift.problem.target import Task, target_columns
from coresift.support.silence import no_repeated_warnings
from coresift.support.wording import say


def select(
    table: Any,
    *,
    target: Any = None,
    keep: float | Literal["auto"] | None = None,
    model: Any = None,
    loss: str | None = None,
    method: Any = None,
    scoring: Any = None,
    pos_label: Any = None,
    tolerance: float | None = None,
    reference_size: int | None = None,
    task: Task = "auto",
    ignore: str | Sequence[str] = (),
    group: Any = None,
    whole_groups: bool = False,
    time: Any = None,
    always_keep: Any = None,
    by: Any = None,
    weight_column: Any = None,
    weighted: bool = False,
    distil: bool = False,
    scale: bool = True,
    metric: str | None = None,
    drop_missing_target: bool = False,
    holdout: float | None = None,
    reselect: bool = True,
    max_time: float | None = None,
    previous: str | os.PathLike[str] | Result | None = None,
    scheduler: str | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
    **reading: Any,
) -> Result:
    """Keep the rows of a table that are worth training on, and say what they are worth.

    It is ``coresift select``, with the same rows for the same seed. Each parameter is the option
    of that name, which the manual of the command line explains.

    Parameters
    ----------
    table : frame, array, sparse matrix, polars LazyFrame, path, or list of paths
        A path may be a folder, a pattern, or an address such as ``s3://bucket/table``.
    target : str, list of str, array or False, optional
        A column's name, by default the last; or several names; or False for none. For a table
        in memory it may be the values, and so may `group`, `time`, `always_keep`, `by` and
        `weight_column`.
    keep : int, float or "auto", optional
        By default the method's own, which for "auto" is a tenth.
    model : str or estimator, optional
        A ready-made model's name, or your estimator. A `Pipeline`, or CatBoost with
        ``cat_features``, sees the features as given, and any other estimator as numbers.
    loss : str, optional
        For a ready-made booster: "quantile:0.9", "poisson" and so on.
    method : str or Selector, optional
        By default "auto", or "summary" without a target.
    scoring, pos_label, tolerance, reference_size, weighted, distil, max_time
        As in `AutoSelector`.
    scale, metric
        As in `SummarySample`.
    task : {"auto", "classification", "regression"}
    ignore : str or list of str
        Columns that are returned, but are not features.
    group, time : str or array, optional
        Hold out whole groups, or the latest rows.
    whole_groups : bool
        Keep or drop each group as one. A ranker's groups are its queries, and always are.
    always_keep, weight_column : str or array, optional
    by : str or array, optional
        Keep a row of each of this column's values, and report how each fares.
    drop_missing_target : bool
    holdout : int or float, optional
        The rows set aside for the verdict. 0 skips it.
    reselect : bool
        With `time` or a rare class, select again with the rows that were set aside.
    previous : Result or path, optional
        For a table that grows: select from the earlier batches too. It is the last batch's result,
        or a file that remembers them, which is created and then kept up to date.
    scheduler : str, optional
        A Dask scheduler's address, for a table in parts.
    random_state : int, optional
    n_jobs : int, optional
        By default all cores.
    verbose : bool
        Show progress and the verdict on standard error.
    **reading
        For a file: `encoding`, `separator`, `decimal`, `header`, `header_rows`, `quotes`,
        `skip_rows`, `sheet`, `date_order`, `time_format` and `missing`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits(as_frame=True).frame
    >>> result = select(digits, target="target", keep=100, model="knn")
    >>> result.rows.shape, result.verdict.outcome
    ((100, 65), 'better')
    """
    if unknown := reading.keys() - {own.name for own in fields(Hints)}:
        raise TypeError(f"select() got an unexpected keyword argument {min(unknown)!r}")
    if isinstance(table, tuple) and len(table) == 2 and target is None and np.ndim(table[0]) == 2:
        table, target = table
    roles = {
        "group": group,
        "time": time,
        "always_keep": always_keep,
        "by": by,
        "weight_column": weight_column,
    }
    # Under two levels of names, pandas calls a column by a tuple.
    columns = list(getattr(table, "columns", ())) if not isinstance(table, pl.LazyFrame) else []

    def as_name(given: Any) -> Any:
        return str(given) if isinstance(given, tuple) and given in columns else given

    roles, ignore = {role: as_name(given) for role, given in roles.items()}, as_name(ignore)
    target = (
        list(map(as_name, target))
        if isinstance(target, list) and len(target) <= len(columns)
        else as_name(target)
    )
    arrays = {role: own for role, own in roles.items() if own is not None and not np.isscalar(own)}
    # In brackets, so that they cannot be mistaken for columns of the table.
    names: dict[str, Any] = {
        role: f"({role})" if role in arrays else str(own)
        for role, own in roles.items()
        if own is not None
    }
    target_names, target_arrays = _targets(target, table)
    # A sparse table whose columns have roles is read as columns.
    is_dense = bool(ignore or names.keys() - arrays.keys()) or not (
        target_arrays or target is False
    )
    arrays |= target_arrays
    request = Request(
        **names,
        target=target_names,
        no_target=target is False,
        hints=Hints(**reading),
        task=task,
        ignore=[str(name) for name in ([ignore] if isinstance(ignore, str) else ignore)]
        + ["(by)"] * ("by" in arrays),
        drop_missing_target=drop_missing_target,
        model=model,
        loss=loss,
        whole_groups=whole_groups,
        scoring=scoring,
        pos_label=pos_label,
        max_time=max_time,
        seed=draw_seed(random_state),
        jobs=n_jobs,
        method=method,
        keep=keep,
        tolerance=tolerance,
        reference_size=reference_size,
        holdout=holdout,
        weighted=weighted,
        distil=distil,
        scale=scale,
        metric=metric,
        reselect=reselect,
        scheduler=scheduler,
        previous=previous._history()
        if isinstance(previous, Result)
        else None
        if previous is None
        else Path(previous),
        shows_progress=verbose,
    )
    with no_repeated_warnings():
        source = _open(table, arrays, request, is_dense)
        return select_rows(source, request, say if verbose else lambda _: None)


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
    roles = (
        [f"target {nth}" for nth in range(1, len(columns) + 1)] if len(columns) > 1 else ["target"]
    )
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
