"""The training table and the test table, read as one."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from coresift.files.columns import in_floats
from coresift.files.labels import target_cells
from coresift.files.lake.parts import held_whole
from coresift.files.reading import LoadedTable
from coresift.files.source import TEXT, Source
from coresift.jobs.request import Request, Say
from coresift.jobs.roles import Roles, find_roles, match_column
from coresift.jobs.table import Table, table_of
from coresift.problem import Problem
from coresift.problem.containers import Column, as_text
from coresift.problem.inputs import Inputs
from coresift.problem.target import Target
from coresift.study.crowding import COMMON_ROWS
from coresift.study.repeats import first_of_each
from coresift.support.wording import listed, option

# Rounding that moves a number by more than this share of a standard deviation is a real change.
MOST_ROUNDING, MOST_DECIMALS = 0.01, 10


class Tables(NamedTuple):
    train: Table
    test: Source | None
    roles: Roles
    cells: pl.DataFrame
    """The training rows and then the test rows: the features, and any time and group."""
    both: Problem
    """Of `cells`. A test row's target is NaN if it has none, or one of an unknown class."""
    labels: pl.Series | None
    """Their targets as they came."""
    infinite: dict[str, np.ndarray]
    """For each feature or target with infinite values, whether each row has one."""

    @property
    def size(self) -> int:
        """Of the training table."""
        return len(self.train.problem)

    @property
    def tested(self) -> int:
        return len(self.both) - self.size

    @property
    def paths(self) -> list[Path]:
        return self.train.source.paths + (self.test.paths if self.test else [])

    @property
    def origins(self) -> list[str]:
        return self.train.source.form.origins + (self.test.form.origins if self.test else [])

    @property
    def positions(self) -> np.ndarray:
        """Of each row in its own source."""
        return np.r_[self.train.rows, np.arange(self.tested)]

    def has_infinite(self, names: list[str]) -> np.ndarray:
        found = [self.infinite[name] for name in names if name in self.infinite]
        return np.any([np.zeros(len(self.both), bool), *found], axis=0)

    def dates(self, name: str) -> bool:
        """Whether that column holds dates."""
        return self.train.source.values([name]).dtypes[0] in (pl.Date, pl.Datetime)

    def columns(self) -> dict[str, Column]:
        """Those of `cells`, and the target."""
        columns = dict(zip(self.cells.columns, self.both.inputs.cells.columns(), strict=True))
        if (labels := self.labels) is not None:
            is_text = self.both.target.n_classes
            columns[labels.name] = as_text(labels.to_list()) if is_text else self.both.target.values
        return columns


def read_tables(given: Source, tested: Source | None, request: Request, say: Say) -> Tables:
    roles, source = find_roles(given, request), _loaded(given)
    test = _loaded(tested) if tested else None
    if len(roles.targets) > 1:
        raise ValueError(f"an audit takes one target, but there are {len(roles.targets)}")
    train = table_of(_mended(source, roles), roles, request, request.task, say)
    train = train._replace(source=source)
    names = list(dict.fromkeys([*roles.features, *filter(None, (roles.time, roles.group))]))
    known = test.schema.names() if test else []
    theirs = {name: match_column(name, known) for name in names}
    # In Python, the test rows' target may come as an array.
    theirs |= {
        own: match_column(own, known) or match_column("(target)", known) for own in roles.targets
    }
    if test and (lacking := [name for name in names if theirs[name] is None]):
        raise ValueError(
            f"the test table lacks {listed(lacking)}; name the target with {option('target')}, and "
            f"leave out what is not known when you predict with {option('ignore')}"
        )

    def read(own: LoadedTable, name: str, role: str) -> pl.Series:
        if role in roles.targets:
            return target_cells(own, name, request.task)
        return own.times(name) if role == roles.time else own.column(name)

    def joined(name: str) -> pl.Series:
        first = read(source, name, name)
        if test is None:
            return first[train.rows]
        if (other := theirs[name]) is None:
            return first[train.rows].extend_constant(None, len(cells) - len(train.rows))
        first, second = _alike([(source, first), (test, read(test, other, name))])
        if first.dtype != second.dtype:
            raise ValueError(
                f"column {name!r} holds {first.dtype}, but in the test table {second.dtype}"
            )
        return pl.concat([first[train.rows], second.alias(name)], rechunk=True)

    cells = pl.DataFrame([joined(name) for name in names])
    labels, target = next(map(joined, roles.targets), None), train.problem.target
    if labels is None:
        target = Target.absent(len(cells))
    elif test:
        if target.n_classes:
            firsts = first_of_each(labels.rank("dense").fill_null(0).to_numpy())
            values = np.append(target.values, np.nan)[firsts.clip(max=len(target.values))]
        else:
            later = labels[len(train.rows) :]
            later = (
                later.cast(pl.Float64, strict=False) if later.dtype in TEXT else in_floats(later)
            )
            values = np.append(target.values, _finite(later).to_numpy())
        target = replace(target, given=values, values=values)
    is_same = test is None and names == roles.features
    floats = [name for name in roles.features if test and cells[name].dtype.is_float()]
    compared = pl.DataFrame(list(map(_finite, cells)))
    compared = compared.with_columns(_unrounded(compared[name], len(train.rows)) for name in floats)
    (inputs := train.problem.inputs if is_same else Inputs(compared)).check()
    both = Problem(target, np.zeros(len(cells), bool), None, None, None, inputs)
    checked = [*(cells[name] for name in roles.features), *([] if labels is None else [labels])]
    infinite = {own.name: rows for own in checked if (rows := _is_infinite(own)).any()}
    return Tables(train, test, roles, cells, both, labels, infinite)


def _loaded(source: Source) -> LoadedTable:
    if source.matrix is not None:
        raise ValueError("an audit needs ordinary columns; for a sparse matrix, use score_rows")
    return held_whole(source, source.schema.names())


def _mended(source: LoadedTable, roles: Roles) -> LoadedTable:
    """An infinite feature counts as missing, and an infinite target as the nearest finite one."""
    mended = []
    for column in map(source.column, [*roles.features, *roles.targets]):
        if _is_infinite(column).any():
            finite: Any = _finite(column)
            is_target = column.name in roles.targets
            mended.append(column.clip(finite.min(), finite.max()) if is_target else finite)
    if not mended:
        return source
    return LoadedTable(source.stored_cells.with_columns(mended), source.form, source.hints)


def _finite(column: pl.Series) -> pl.Series:
    inner, ends = getattr(column.dtype, "inner", column.dtype), [-np.inf, np.inf]
    if not inner.is_float():
        return column
    if inner == column.dtype:
        return column.replace(ends, None)
    entries = pl.element().replace(ends, np.nan)
    return column.cast(pl.List(inner)).list.eval(entries).cast(column.dtype)


def _is_infinite(column: pl.Series) -> np.ndarray:
    finite = _finite(column)
    return np.zeros(len(column), bool) if finite is column else finite.ne_missing(column).to_numpy()


def _alike(pair: list[tuple[Source, pl.Series]]) -> list[pl.Series]:
    """One column of each table, in a type in which equal cells are equal, if there is one."""
    columns = [column for _, column in pair]
    kinds = {column.dtype for column in columns if column.count()} or {pl.Float64()}
    if len(kinds) == 1:
        return [
            own.cast(*kinds) if own.count() else pl.Series(own.name, [None] * len(own), *kinds)
            for own in columns
        ]
    if any(kind in TEXT for kind in kinds):
        # One file's codes may all happen to look like numbers.
        return [
            own.cast(pl.String) if own.dtype in TEXT else _as_written(source, own)
            for source, own in pair
        ]
    if len({kind.is_temporal() for kind in kinds}) > 1:
        # Numbers in place of dates may count days or seconds, from any day.
        return columns
    columns = list(map(in_floats, columns))
    kind = pl.Float32 if pl.Float32 in kinds else pl.Float64
    return [own.cast(kind).fill_nan(None) if own.dtype.is_float() else own for own in columns]


def _unrounded(column: pl.Series, size: int) -> pl.Series:
    """If one table has fewer decimals, test cells get back the common training value they were.

    A common value that moved by a hair would look like drift, and its rows like other rows.
    """
    train, test = column[:size], column[size:]
    fewer, more = sorted(map(_decimals, (train, test)))
    if fewer == more or not (spread := train.cast(pl.Float64).drop_nans().std()):
        return column
    # A little over half a unit, since a tie may have been rounded either way.
    reach = min(0.51 / 10**fewer, MOST_ROUNDING * cast(float, spread))
    known, counts = np.unique(train.drop_nulls().drop_nans().to_numpy(), return_counts=True)
    values, kinds = np.unique(test.to_numpy(), return_inverse=True)
    # The commonest comes last, and so wins.
    common = known[counts.argsort(kind="stable")][np.count_nonzero(counts <= COMMON_ROWS) :]
    starts, ends = values.searchsorted(common - reach), values.searchsorted(common + reach)
    for value, start, end in zip(common, starts, ends, strict=True):
        values[start:end] = value
    return pl.concat([train, pl.Series(column.name, values[kinds], nan_to_null=True)], rechunk=True)


def _decimals(column: pl.Series) -> int:
    exact = column.cast(pl.Float64)
    fits = (n for n in range(MOST_DECIMALS) if (exact.round(n).cast(column.dtype) == column).all())
    return next(fits, MOST_DECIMALS)


def _as_written(source: Source, values: pl.Series) -> pl.Series:
    cells = source.cells(np.arange(len(values)))[values.name].cast(pl.String)
    return cells.str.strip_chars().set(values.is_null(), None)
