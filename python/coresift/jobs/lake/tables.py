"""A lake's pool as the table that a job works on."""

import re
import warnings
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from coresift.files.lake.partitions import SampledPartition
from coresift.files.lake.parts import Parts
from coresift.jobs.lake import LEAST_CHOICE, Lake
from coresift.jobs.lake.census import MOST_LEVELS
from coresift.jobs.request import Request, Say
from coresift.jobs.roles import find_roles
from coresift.jobs.table import Table, report_missing, table_of
from coresift.kernels.arguments import Indices
from coresift.problem import Problem
from coresift.problem.target import Task
from coresift.selectors.base import Selector
from coresift.support.wording import named, option


def sample_lake(parts: Parts, request: Request, task: Task, method: Selector, say: Say) -> Lake:
    roles = find_roles(parts, request)
    lake = Lake(parts, roles, task, request.seed, request.previous is not None)
    census, rows = lake.census, lake.census.rows
    if census.first_missing is not None:
        missing = round(census.sizes[-1])
        report_missing(roles.targets, missing, rows + missing, census.first_missing, request, say)
    keep = getattr(method, "keep", None) if request.keep is None else request.keep
    count = None if keep == "auto" else _as_rows(keep, rows) or 1
    if (forced := round(census.sizes[-2])) > (_as_rows(keep, rows) or rows):
        raise ValueError(
            f"{option('keep', keep)} is {count} rows, fewer than the {forced} in "
            f"{named('always_keep')}"
        )
    _check_stored(parts, count or 0, rows, keep)
    # At most half of the random rows are held out, and a search for the size holds out more.
    spare = 2 * (_as_rows(request.holdout, rows) + _as_rows(request.reference_size, rows))
    lake.sample(count, spare, method)
    return lake


def _check_stored(parts: Parts, count: int, rows: int, keep: Any) -> None:
    """Rows that have left a growing table's pool cannot return."""
    if not (parts.history and isinstance(earlier := parts.partitions[0], SampledPartition)):
        return
    stored = len(earlier.cells)
    size = round(sum(own.tally.rows for own in parts.history.batches if own.start < earlier.size))
    holds = f"{named('previous')} holds {stored:,} of the {size:,} earlier rows"
    if count > rows - size + stored:
        raise ValueError(f"{option('keep', keep)} is {count:,} rows, but {holds}; keep fewer")
    if stored < size and LEAST_CHOICE * count / rows > stored / size:
        warnings.warn(
            f"{holds}, too few for {option('keep', keep)}, so the latest batch is favoured",
            stacklevel=1,
        )


def pool_table(lake: Lake, request: Request) -> Table:
    table, draws = _table(lake, lake.pool.cells, request), lake.pool.draws
    problem = table.problem
    if (draws.chances < 1).any() or lake.census.rows > len(draws.chances):
        is_counted = lake.census.strata.levels is not None or not lake.census.sizes[0]
        if problem.target.n_classes and problem.target.columns == 1 and not is_counted:
            raise ValueError(
                f"the table is too large to load, and its target has over {MOST_LEVELS:,} "
                "classes, of which a sample would lose many; merge the rare ones"
            )
        target = replace(problem.target, stands_for=draws.stands_for[table.rows])
        problem = replace(problem, target=target)
    return table._replace(source=lake.parts, problem=problem, rows=draws.positions[table.rows])


def beside_another_sample(lake: Lake, kept: Indices, request: Request) -> Problem:
    """The pool's `kept` rows, and then random rows that played no part in choosing them."""
    return _table(lake, pl.concat([lake.pool.cells[kept], lake.another_sample()]), request).problem


def _table(lake: Lake, cells: pl.DataFrame, request: Request) -> Table:
    source = lake.parts.meaning(cells)
    try:
        return table_of(source, lake.roles, request, lake.census.task, lambda _: None)
    except ValueError as error:
        if len(cells) < lake.parts.size and re.search(r"\brow (index )?\d|\d rows", str(error)):
            raise ValueError(f"among the {len(cells):,} rows that were drawn, {error}") from None
        raise


def _as_rows(size: Any, rows: int) -> int:
    """0 for anything impossible, which a later check refuses in its own words."""
    if isinstance(size, Integral):
        return int(size) if 0 < int(size) <= rows else 0
    return (
        int(np.ceil(float(size) * rows)) if isinstance(size, Real) and 0 < float(size) <= 1 else 0
    )
