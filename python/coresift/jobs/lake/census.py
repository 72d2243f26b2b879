"""The first pass over a lake, which counts its rows and classes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from coresift.files.lake.erasure import spelled
from coresift.files.lake.partitions import Partition, SampledPartition
from coresift.files.lake.parts import Parts
from coresift.files.reading import LoadedTable
from coresift.files.source import Form, Hints
from coresift.jobs.roles import Roles, read_flags
from coresift.kernels.arguments import Floats, Indices
from coresift.problem.target import MOST_WHOLE_NUMBER_CLASSES, Task

MOST_LEVELS = 10_000
# Enough rows to see that a target has too many values to count, without counting them all.
GLANCED_ROWS = 4 * MOST_LEVELS


class Strata(NamedTuple):
    """Sorts rows into groups, each of which is sampled at its own rate.

    There is one for each of the target's `levels`, or else one for all. The two after those hold
    the rows that must be kept, and the rows without a target.
    """

    roles: Roles
    form: Form
    hints: Hints
    levels: pl.Series | None = None

    @property
    def forced(self) -> int:
        return 1 if self.levels is None else len(self.levels)

    @property
    def missing(self) -> int:
        return self.forced + 1

    def meaning(self, cells: pl.DataFrame) -> LoadedTable:
        return LoadedTable(cells, self.form, self.hints)

    def of(self, cells: pl.DataFrame) -> Indices:
        table, strata = self.meaning(cells), np.zeros(len(cells), np.intp)
        if self.levels is not None:
            labels = comparable(cells[self.roles.targets[0]])
            strata[:] = self.levels.search_sorted(labels).clip(0, self.forced - 1).to_numpy()
        if self.roles.always_keep:
            strata[read_flags(table.column(self.roles.always_keep))] = self.forced
        for name in self.roles.targets:
            strata[table.column(name).is_null().to_numpy()] = self.missing
        return strata


class Census(NamedTuple):
    strata: Strata
    sizes: Floats
    """Of each stratum."""
    first_missing: int | None
    task: Task
    """The one asked for, or "regression" where a sample might suggest otherwise."""

    @property
    def rows(self) -> int:
        return round(self.sizes[:-1].sum())


class _Count(NamedTuple):
    levels: pl.DataFrame | None
    others: Floats
    """The rows that are free, that must be kept, and that have no target."""
    first_missing: int | None


def take_census(parts: Parts, roles: Roles, task: Task) -> Census:
    strata = Strata(roles, parts.form, parts.hints)
    has_levels = task != "regression" and len(roles.targets) == 1
    counts = parts.readers.each("Counting", _count, parts.partitions, strata, has_levels)
    sizes = np.sum([own.others for own in counts], axis=0)
    if parts.history and sizes[0]:
        sizes[0] = parts.history.rows - sizes[1]
    first = next((own.first_missing for own in counts if own.first_missing is not None), None)
    if any(own.levels is None for own in counts) or not sizes[0]:
        return Census(strata, sizes, first, task)
    merged = pl.concat(own.levels for own in counts).sort("level", maintain_order=True)
    merged = merged.group_by("level", maintain_order=True).sum()
    name, levels = roles.targets[0], merged["level"]
    distinct = parts.meaning(levels.alias(name).to_frame())
    values = distinct.column(name)
    is_number = task == "auto" and parts.schema[name] not in (pl.Categorical, pl.Enum)
    is_number &= distinct.codes(name) is None
    if is_number and values.dtype.is_numeric() and values.n_unique() > MOST_WHOLE_NUMBER_CLASSES:
        return Census(strata, sizes, first, "regression")
    if len(levels) > MOST_LEVELS:
        return Census(strata, sizes, first, task)
    rows = merged["rows"].to_numpy()
    if parts.history and not sizes[1]:
        # Where the tallies know a class's size, they beat the stored pool's estimate.
        known = parts.history.classes
        rows = np.array([known.get(*own) for own in zip(spelled(levels), rows, strict=True)])
    sizes = np.append(rows * (sizes[0] / rows.sum()), sizes[1:])
    return Census(strata._replace(levels=levels), sizes, first, task)


def _count(partition: Partition, strata: Strata, has_levels: bool) -> _Count:
    roles = strata.roles
    weights = partition.drawn.stands_for if isinstance(partition, SampledPartition) else None
    if not (names := [*roles.targets, *filter(None, [roles.always_keep])]):
        free = partition.is_live.sum() if weights is None else weights.sum()
        return _Count(None, np.array([free, 0, 0], float), None)
    cells = partition.read(list(dict.fromkeys(names)))
    kinds, levels = strata.of(cells), None
    if partition.live is not None:
        kinds[~partition.is_live] = strata.missing + 1
    if has_levels and not (labels := comparable(cells.to_series())).dtype.is_nested():
        if labels.head(GLANCED_ROWS).n_unique() <= MOST_LEVELS:
            rows = pl.len().cast(pl.Float64)
            table = labels.alias("level").to_frame()
            if weights is not None:
                table, rows = table.with_columns(rows=weights), pl.col("rows").sum()
            levels = table.filter(pl.Series(kinds == 0)).group_by("level").agg(rows=rows)
        levels = None if levels is None or len(levels) > MOST_LEVELS else levels
    is_missing = kinds == strata.missing
    first = partition.start + int(is_missing.argmax()) if is_missing.any() else None
    return _Count(levels, np.bincount(kinds, weights, 3)[:3].astype(float), first)


def comparable(labels: pl.Series) -> pl.Series:
    """The codes of a categorical column differ from one process to the next."""
    return labels.cast(pl.String) if labels.dtype in (pl.Categorical, pl.Enum) else labels
