"""The rows as an estimator sees them, and which of them would mend its mistakes."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.pipeline import Pipeline

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.neighbours import knn
from coresift.learners.estimators import family_of
from coresift.selectors.base import Table, classes_first
from coresift.selectors.covering import nearest
from coresift.selectors.random_sample import stratified_order
from coresift.tables.features import TableEncoder
from coresift.tables.scaling import balance, standardise

LEAST_SAMPLE, SAMPLE_PER_KEPT = 30_000, 5
NEIGHBOURS = 10
# How much of a new row's residual its neighbours' predictions are expected to take on.
SPILL = 0.5
# How many mended neighbours it takes to make up for one that a new row may spoil.
HARM = 1.5
RELEVANCE_ROWS = 5000


def sample_size(count: int) -> int:
    """The most rows that a selection of `count` draws on."""
    return max(LEAST_SAMPLE, SAMPLE_PER_KEPT * count)


class Terrain:
    """A sample of a table, with the rows in `including`. Positions are within the sample."""

    def __init__(
        self,
        table: Table,
        estimator: Any,
        count: int,
        seed: int,
        n_jobs: int | None,
        including: Indices | None = None,
    ) -> None:
        self.rng, self.n_jobs = np.random.default_rng(seed), n_jobs
        sample = stratified_order(table.target, self.rng)[: sample_size(count)]
        self.rows = np.sort(sample) if including is None else np.union1d(sample, including)
        self.table = table.take(self.rows)
        self.target = self.table.target
        if family_of(estimator) in ("neighbors", "svm"):
            self.points = self._seen_by(estimator)
        else:
            self.points = self._weighted_by_relevance(seed)

    @cached_property
    def neighbours(self) -> Indices:
        return knn(self.points, min(NEIGHBOURS, len(self.rows) - 1), n_jobs=self.n_jobs)[1]

    def gains(self, predicted: np.ndarray | None) -> Floats:
        """How much each row, as a training row, should lower the error around it.

        A wrong row among right neighbours is probably noise, and gains little or loses.
        """
        if predicted is None:
            return np.zeros(len(self.rows))
        near = self.neighbours
        if not self.target.n_classes:
            residuals = np.nan_to_num(self.target.values / 2 - predicted / 2)
            residuals /= np.abs(residuals).max() or 1
            return residuals * (2 * residuals[near].mean(axis=1) - SPILL * residuals)
        wrong, labels = predicted != self.target.given, self.target.labels
        alike = labels[near] == labels[:, None]
        mended = (wrong[near] & alike).sum(axis=1)
        spoilt = (~wrong[near] & (predicted[near] == predicted[:, None])).sum(axis=1)
        # Once no mistake is near, rows on a border between classes come first.
        return np.where(
            wrong, 1 + 1.3 * mended - HARM * spoilt, 0.3 * mended + 0.01 * ~alike.all(axis=1)
        )

    def cells(self, kept: Indices) -> Indices:
        """For each row, the position in `kept` of its nearest kept row."""
        return nearest(self.points[kept], self.points, self.n_jobs)[1]

    def best_additions(self, gains: Floats, kept: Indices, cells: Indices, count: int) -> Indices:
        """The highest gains, but no cell's second before every cell's first, as they overlap."""
        free = self.rng.permutation(np.delete(np.arange(len(gains)), kept))
        free = free[np.lexsort((-gains[free], cells[free]))]
        turn = np.arange(len(free)) - np.searchsorted(cells[free], cells[free])
        return free[np.lexsort((self.rng.random(len(free)), -gains[free], turn))[:count]]

    def without_cheapest(self, kept: Indices, costs: Floats, count: int) -> Indices:
        """`kept` less up to `count` rows, but never a class's last."""
        ranking = kept[np.argsort(-costs, kind="stable")]
        staying = max(len(kept) - count, self.target.n_classes, 1)
        return classes_first(ranking, self.target)[:staying]

    def _seen_by(self, estimator: Any) -> Floats:
        features = self.table.given
        if (
            isinstance(estimator, Pipeline)
            and len(estimator) > 1
            and hasattr(estimator[:-1], "fit_transform")
        ):
            features = clone(estimator[:-1]).fit_transform(features, self.target.given)
        points = TableEncoder().fit_transform(features)
        return points / (np.abs(points).max() or 1)

    def _weighted_by_relevance(self, seed: int) -> Floats:
        points = balance(self.table.encode())
        rows = self.rng.permutation(len(points))[:RELEVANCE_ROWS]
        if self.target.n_classes:
            kind, y = ExtraTreesClassifier, self.target.values
        else:
            kind, y = ExtraTreesRegressor, standardise(self.target.values)
        forest = kind(
            20, max_features=min(0.5, 64 / points.shape[1]), min_samples_leaf=5, random_state=seed
        )
        relevance = forest.fit(points[rows], y[rows]).feature_importances_.clip(0)
        return points * np.sqrt(relevance) if relevance.any() else points
