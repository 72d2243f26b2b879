"""The findings about columns."""

from typing import NamedTuple

import numpy as np

from coresift.jobs.audit.tables import Tables
from coresift.problem.containers import Column, Text
from coresift.problem.copies import feature_hashes
from coresift.problem.counters import identifies
from coresift.study.drift import drifts, value_codes

# Over time, the rows before each of these shares are set against those after it.
TIME_CUTS = (0.2, 0.5, 0.8)


class Drift(NamedTuple):
    gap: float
    is_in_time: bool
    sides: np.ndarray
    """As `drifts` takes them."""


def find_unusable(tables: Tables) -> tuple[list[str], list[str]]:
    """The identifiers, and the constant columns."""
    names, problem = tables.train.feature_names, tables.train.problem
    rows, identifiers, constants = len(np.unique(feature_hashes(problem))), [], []
    for name, column in zip(names, problem.inputs.cells.columns(), strict=True):
        values = column.codes if isinstance(column, Text) else column
        if (values == values[0]).all() or np.isnan(values).all():
            constants.append(name)
        elif identifies(name, column, rows) and not tables.dates(name):
            identifiers.append(name)
    return identifiers, constants


def find_drift(tables: Tables, identifiers: list[str]) -> dict[str, Drift]:
    """Of each column that drifts, its widest gap. The widest of all comes first."""
    roles, size, times = tables.roles, tables.size, tables.train.problem.times
    is_test = (np.arange(len(tables.both)) >= size).astype(np.int8)
    splits = [is_test] * bool(tables.test)
    for cut in () if times is None else np.quantile(times, TIME_CUTS):
        splits.append(np.append(times > cut, 2 * is_test[size:]))
    if not splits:
        return {}
    columns, found = tables.columns(), {}
    groups = value_codes(columns[roles.group]) if roles.group else None
    for name, column in columns.items():
        if name in (*identifiers, roles.time, roles.group) or _is_vector(column):
            continue
        own, has_classes = splits, False
        if tables.labels is not None and name == tables.labels.name:
            own = [np.where(tables.labels.is_null(), 2, sides) for sides in splits]
            has_classes = isinstance(column, Text)
        gaps = drifts(column, own, groups, len(columns), has_classes)
        if gaps[widest := int(np.argmax(gaps))]:
            found[name] = Drift(gaps[widest], widest >= bool(tables.test), own[widest])
    return dict(sorted(found.items(), key=lambda item: -item[1].gap))


def _is_vector(column: Column) -> bool:
    return not isinstance(column, Text) and column.ndim > 1
