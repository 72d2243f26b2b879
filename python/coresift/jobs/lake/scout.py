"""A small booster of a sample, which tells a lake's hard rows from its easy ones."""

from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from coresift.files.lake.parts import Parts
from coresift.files.numerals import parse_numbers
from coresift.jobs.roles import Roles
from coresift.kernels.arguments import Floats, Indices
from coresift.learners.boosters import PENALTY
from coresift.problem import Problem
from coresift.problem.features import CategoryCoder
from coresift.problem.scaling import Standardiser
from coresift.selectors.auto.even import even_order
from coresift.support.silence import no_warnings
from coresift.support.threads import limited_libraries

# Every row that it sees costs a walk down each tree, so it has few.
TREES, RATE, LEAVES, BINS = 16, 0.4, 31, 63
TRAINING_ROWS, TRAINING_CELLS = 40_000, 4_000_000


class Reader(NamedTuple):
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
    reader: Reader
    coder: CategoryCoder
    model: Any
    labels: Indices | None
    """Each stratum's column among the model's chances, or None for regression."""
    scale: Standardiser

    @classmethod
    def fit(
        cls,
        reader: Reader,
        cells: pl.DataFrame,
        problem: Problem,
        labels: Indices | None,
        seed: int,
    ) -> Self:
        """`problem` holds the same rows as `cells`."""
        count = min(TRAINING_ROWS, TRAINING_CELLS // problem.width)
        rows = np.sort(even_order(problem, seed)[: max(count, 10 * problem.target.n_classes)])
        coder, table = CategoryCoder(), reader.table(cells[rows])
        X, y = np.array(coder.fit_transform(table)), problem.target.values[rows]
        # scikit-learn cannot bin a column in which every cell is missing.
        X[:, np.isnan(X).all(axis=0)] = 0
        kind = HistGradientBoostingRegressor if labels is None else HistGradientBoostingClassifier
        model = kind(
            max_iter=TREES,
            learning_rate=RATE,
            max_leaf_nodes=LEAVES,
            max_bins=255 if coder.categorical else BINS,
            l2_regularization=PENALTY,
            early_stopping=False,
            categorical_features=coder.categorical or None,
            random_state=seed,
        )
        scale = Standardiser.of(y)
        with limited_libraries(), no_warnings():
            model.fit(X, scale(y) if labels is None else y)
        return cls(reader, coder, model, labels, scale)

    def scores(self, cells: pl.DataFrame, strata: Indices) -> Floats:
        """How far it misses each row, times the row's weight."""
        X, roles = self.coder.transform(self.reader.table(cells)), self.reader.roles
        with limited_libraries():
            if self.labels is None:
                misses = np.abs(
                    self.scale(self._numbers(cells, roles.targets[0])) - self.model.predict(X)
                )
            else:
                misses = 1 - self.model.predict_proba(X)[np.arange(len(X)), self.labels[strata]]
        return np.nan_to_num(misses * (self._numbers(cells, roles.weight) if roles.weight else 1))

    def _numbers(self, cells: pl.DataFrame, name: str) -> Floats:
        return self.reader.column(cells[name]).to_physical().cast(pl.Float64).to_numpy()
