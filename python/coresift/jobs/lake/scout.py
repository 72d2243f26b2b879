"""A small booster of a sample, which tells a lake's hard rows from its easy ones."""

import math
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from coresift.files.lake.parts import Parts
from coresift.files.numerals import parse_numbers
from coresift.jobs.roles import Roles
from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.boosting import (
    Booster,
    Examples,
    Task,
    bin_table,
    fit_boosters,
    predict_scores,
)
from coresift.learners.outputs import chances_of
from coresift.learners.teaching import teacher_settings
from coresift.learners.trees import as_class_scores, loss_for
from coresift.problem import Problem
from coresift.problem.features import CategoryCoder
from coresift.problem.scaling import Standardiser
from coresift.problem.strata import even_order

# Every row of the lake may go through each tree, so it has this share of a teacher's.
TREES_SHARE, RATE = 0.4, 0.3
TRAINING_ROWS, TRAINING_CELLS = 40_000, 4_000_000


class Columns(NamedTuple):
    """Reads any partition's cells as the sample's were read, and refuses none."""

    roles: Roles
    features: list[str]
    spelt_numbers: set[str]
    decimal: str

    @classmethod
    def of(cls, parts: Parts, sample: pl.DataFrame, roles: Roles) -> Self:
        values = parts.meaning(sample).values(roles.used(sample.columns)).schema
        spelt = {name: dtype for name, dtype in values.items() if parts.schema[name] != dtype}
        numbers = {
            name
            for name, dtype in spelt.items()
            if dtype.is_numeric() and parts.schema[name] == pl.String
        }
        # Dates in text are slow to read, and a partition may not show their order.
        features = [own for own in roles.features if own in numbers or own not in spelt]
        return cls(roles, features, numbers, parts.form.decimal or ".")

    def column(self, cells: pl.Series) -> pl.Series:
        if cells.name in self.spelt_numbers:
            return parse_numbers(cells.str.strip_chars(), self.decimal).cast(pl.Float64)
        return cells

    def table(self, cells: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([self.column(cells[name]) for name in self.features])


class Scout(NamedTuple):
    columns: Columns
    coder: CategoryCoder
    booster: Booster
    labels: Indices | None
    """Each stratum's column among the model's chances, or None for regression."""
    scale: Standardiser

    @classmethod
    def fit(
        cls,
        columns: Columns,
        cells: pl.DataFrame,
        problem: Problem,
        labels: Indices | None,
        seed: int,
    ) -> Self:
        """`problem` holds the same rows as `cells`."""
        count = min(TRAINING_ROWS, TRAINING_CELLS // problem.width)
        order = even_order(problem.target, np.random.default_rng(seed))
        coder, classes = CategoryCoder(), problem.target.n_classes
        rows = np.sort(order[: max(count, 10 * classes)])
        table = coder.fit_transform(columns.table(cells[rows]))
        scale = Standardiser.of(y := problem.target.values[rows])
        task = Task(Examples(np.arange(len(rows)), y if classes else scale(y)), None, seed)
        settings = teacher_settings(len(rows), classes, 0)
        settings = settings._replace(trees=math.ceil(TREES_SHARE * settings.trees), rate=RATE)
        bins = bin_table(table, coder.categorical, n_jobs=1)
        [booster] = fit_boosters(bins, [task], loss_for(classes), settings, n_jobs=1)
        return cls(columns, coder, booster, labels, scale)

    def scores(self, cells: pl.DataFrame, strata: Indices) -> Floats:
        """How far it misses each row, times the row's weight."""
        table, roles = self.coder.transform(self.columns.table(cells)), self.columns.roles
        bins, rows = bin_table(table, like=self.booster, n_jobs=1), np.arange(len(table))
        scores = predict_scores(self.booster, bins, rows, n_jobs=1)
        if self.labels is None:
            misses = np.abs(self.scale(self._numbers(cells, roles.targets[0])) - scores)
        else:
            misses = 1 - chances_of(as_class_scores(scores))[rows, self.labels[strata]]
        return np.nan_to_num(misses * (self._numbers(cells, roles.weight) if roles.weight else 1))

    def _numbers(self, cells: pl.DataFrame, name: str) -> Floats:
        return self.columns.column(cells[name]).to_physical().cast(pl.Float64).to_numpy()
