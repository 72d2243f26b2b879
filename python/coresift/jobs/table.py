"""From the columns of a source to the problem that they make."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from coresift.files.labels import target_cells
from coresift.files.lake.parts import held_whole
from coresift.files.memory import TableInMemory
from coresift.files.reading import LoadedTable
from coresift.files.source import TEXT, Source
from coresift.files.window import in_window, no_times_error
from coresift.jobs.request import Request, Say
from coresift.jobs.roles import Roles, find_roles, read_flags
from coresift.kernels.arguments import Floats, Indices
from coresift.problem import Problem
from coresift.problem.containers import Text, as_text
from coresift.problem.inputs import Inputs
from coresift.problem.target import Target, Task, read_target, read_weights
from coresift.study.groups import Categories
from coresift.support.wording import option


class Table(NamedTuple):
    source: Source
    problem: Problem
    """The rows that have a target."""
    rows: Indices
    """Where those are in the source."""
    feature_names: list[str]
    target_names: list[str]
    weight_name: str | None
    by: Text | None
    by_name: str | None

    @property
    def target_name(self) -> str:
        if (count := len(self.target_names)) != 1:
            raise ValueError(f"this output needs one target, but there are {count}")
        return self.target_names[0]

    @property
    def is_sampled(self) -> bool:
        """Whether `problem` holds only a pool of the source's rows."""
        return self.problem.target.is_sample

    @property
    def distilled_names(self) -> list[str]:
        """Of the columns for new targets."""
        name, classes = self.target_name.strip("()"), self.problem.target.classes.tolist()
        return [f"{name}_chance_{label}" for label in classes] or [f"{name}_distilled"]

    @property
    def categories(self) -> Categories:
        """The text features, and the column of which every value is wanted."""
        inputs = self.problem.inputs
        texts = {} if inputs.is_sparse else inputs.cells.texts
        columns = {self.feature_names[nth]: text for nth, text in texts.items()}
        columns |= {self.by_name: self.by} if self.by_name and self.by else {}
        return Categories(columns, self.by_name)

    @property
    def n_features(self) -> int:
        return len(self.feature_names) or self.problem.inputs.table.shape[1]


def read_table(source: Source, request: Request, task: Task, say: Say) -> Table:
    roles = find_roles(source, request)
    whole = held_whole(source, roles.used(source.schema.names()))
    return table_of(whole, roles, request, task, say)


def table_of(source: LoadedTable, roles: Roles, request: Request, task: Task, say: Say) -> Table:
    features, targets, group, time, forced, weight, by = roles
    ys = [target_cells(source, name, task) for name in targets]
    known = [_has_target(y, request, say) for y in ys]
    matrix, first = source.matrix, (features or source.schema.names())[:1]
    is_known = reduce(np.logical_and, known or [np.ones(len(source.values(first)), bool)])
    rows = in_window(source, np.flatnonzero(is_known), time, request.window)
    is_whole = len(rows) == len(is_known)
    if matrix is not None:
        table = matrix if is_whole else matrix[rows]
    elif isinstance(source, TableInMemory):
        table = source.as_given(features, rows)
    else:
        table = source.values(features, None if is_whole else rows)
    (inputs := Inputs(table)).check()
    problem = Problem(
        _read_targets([y[rows] for y in ys], len(rows), task),
        read_flags(source.column(forced)[rows]) if forced else np.zeros(len(rows), bool),
        _read_weights(source.column(weight)[rows]) if weight else None,
        _ranks(source.column(group)[rows]) if group else None,
        _read_times(source.times(time)[rows]) if time else None,
        inputs,
        is_one_vector=not request.scale,
    )
    values = as_text(source.column(by)[rows].to_list()) if by else None
    weight = weight or request.weight_column
    return Table(source, problem, rows, features, targets, weight, values, by)


def cells_at(source: Source, names: list[str], positions: Indices) -> list[tuple[Any, ...]]:
    """In the order of the `positions`."""
    rows, places = np.unique(positions, return_inverse=True)
    return source.values(names, rows)[places].rows() if names else [()] * len(positions)


def _filled(column: pl.Series, role: str) -> pl.Series:
    if column.null_count():
        raise ValueError(f"{option(role, column.name)} is missing in {column.null_count():,} rows")
    return column


def _ranks(column: pl.Series) -> Indices:
    """Equal cells get equal numbers, in the cells' order, from 0."""
    column = column.cast(pl.String) if column.dtype in TEXT else column
    ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    return ranks - ranks.min()


def _read_weights(column: pl.Series) -> Floats | None:
    if not _filled(column, "weight_column").dtype.is_numeric():
        raise ValueError(
            f"{option('weight_column', column.name)} must hold numbers, but has {column[0]!r}"
        )
    return read_weights(column, len(column))


def _read_times(column: pl.Series) -> Indices:
    if _filled(column, "time").dtype in TEXT:
        raise no_times_error(column)
    return _ranks(column)


def _read_targets(ys: list[pl.Series], rows: int, task: Task) -> Target:
    if len(ys) != 1:
        return read_target(pl.DataFrame(ys) if ys else None, rows, task)
    if (y := ys[0]).dtype not in TEXT:
        return read_target(y, rows, task)
    if task == "regression":
        # A nominal column of an ARFF file may hold numbers.
        numbers = y.cast(pl.String).cast(pl.Float64, strict=False)
        if len(words := y.filter(numbers.is_null())):
            raise ValueError(
                f"regression needs numbers, but the target {y.name!r} holds text such as "
                f"{words[0]!r}"
            )
        return read_target(numbers, len(y), task)
    # Through polars, because millions of Python strings would not fit in memory.
    labels, classes = _ranks(y), y.cast(pl.String).unique().sort().to_numpy()
    if task == "auto" and len(classes) > max(100, len(y) / 2):
        raise ValueError(
            f"the target {y.name!r} has {len(classes):,} different texts in {len(y):,} rows, like "
            f"an identifier; choose another with {option('target')}, or pass "
            f"{option('task', 'classification')}"
        )
    return Target(classes[labels], labels.astype(np.float64), classes)


def _has_target(column: pl.Series, request: Request, say: Say) -> np.ndarray:
    if (missing := column.is_null().to_numpy()).any():
        first = int(missing.argmax())
        report_missing([column.name], int(missing.sum()), len(column), first, request, say)
    return ~missing


def report_missing(
    targets: list[str], missing: int, rows: int, first: int, request: Request, say: Say
) -> None:
    """Raises, unless the rows without a target may be left out."""
    names = " or ".join(map(repr, targets))
    problem = f"the target {names} is missing in {missing:,} of {rows:,} rows"
    if missing == rows:
        raise ValueError(f"{problem}; choose another with {option('target')}")
    if not request.drop_missing_target:
        raise ValueError(
            f"{problem}, first in data row {first + 1}; {option('drop_missing_target', True)} "
            "leaves those rows out"
        )
    say(f"Left out: {problem}.")
