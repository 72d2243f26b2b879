"""The rows as an estimator sees them, and which of them would mend its mistakes."""

import contextlib
import time
from functools import cached_property

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.neighbours import knn
from coresift.learners.estimators import transformers_of
from coresift.learners.fits import Fit
from coresift.learners.learner import Learner
from coresift.problem import Problem
from coresift.problem.coordinates import coordinates
from coresift.problem.scaling import balance, standardise
from coresift.problem.strata import essentials_first, least_size, stratified_order
from coresift.selectors.base import Context
from coresift.selectors.covering import Clustering, nearest

LEAST_SAMPLE, SAMPLE_PER_KEPT = 30_000, 5
NEIGHBOURS = 10
# How much of a new row's residual its neighbours' predictions are expected to take on.
SPILL = 0.5
# How many mended neighbours it takes to make up for one that a new row may spoil.
HARM = 1.5
RELEVANCE_ROWS = 5000
TIMED_PART = 16


def pool_size(count: int) -> int:
    """The most rows that a selection of `count` draws on."""
    return max(LEAST_SAMPLE, SAMPLE_PER_KEPT * count)


class Pool:
    """A sample of a problem, with the rows in `including`. Positions are within the sample."""

    def __init__(
        self, problem: Problem, context: Context, including: Indices | None = None
    ) -> None:
        self.rng, self.n_jobs = np.random.default_rng(context.seed), context.n_jobs
        self._deadline, self._learner = context.deadline, context.required_learner
        sample = stratified_order(problem.target, self.rng)[: pool_size(context.count)]
        self.rows = np.union1d(
            sample, np.flatnonzero(problem.always_keep) if including is None else including
        )
        self.problem = problem.take(self.rows)
        self.target = self.problem.target
        self.points: np.ndarray
        if self._learner.family.measures_distances:
            self.points = self._seen_by(self._learner, context.seed)
        elif problem.is_mostly_vectors:
            self.points = coordinates(self.problem, context.seed)
        else:
            self.points = self._weighted_by_relevance(context.seed)

    def representatives(self, count: int) -> Indices:
        clustering = Clustering(self.rng, self.n_jobs, self._deadline)
        return clustering.represent(self.points, self.problem, count)

    def has_time_for_neighbours(self) -> bool:
        """Their search is one step, so under a time limit a small part of it is timed first."""
        if not self._deadline.is_set:
            return True
        start = time.perf_counter()
        queries = self.points[::TIMED_PART]
        knn(self.points, min(NEIGHBOURS, len(self.rows)), queries=queries, n_jobs=self.n_jobs)
        return not self._deadline.is_late((time.perf_counter() - start) * TIMED_PART)

    @cached_property
    def neighbours(self) -> Indices:
        return knn(self.points, min(NEIGHBOURS, len(self.rows) - 1), n_jobs=self.n_jobs)[1]

    def predictions(self, fit: Fit) -> Floats | None:
        """None if the fit failed, or if the prediction does."""
        with contextlib.suppress(Exception):
            return self._learner.predict(fit.model, self.problem)
        return None

    def gains(self, predicted: Floats | None) -> Floats:
        """How much each row, as a training row, should lower the error around it.

        A wrong row among right neighbours is probably noise, and gains little or loses.
        """
        if predicted is None:
            return np.zeros(len(self.rows))
        near = self.neighbours
        if not self.target.n_classes:
            residuals = np.nan_to_num(self.target.values / 2 - predicted / 2)
            residuals = residuals.reshape(len(residuals), -1) / (np.abs(residuals).max() or 1)
            nearby = sum(residuals[own] for own in near.T) / near.shape[1]
            return (residuals * (2 * nearby - SPILL * residuals)).sum(axis=1)
        wrong, labels = predicted != self.target.values, self.target.labels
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
        """`kept` less up to `count` rows, but never a class's last, nor one that must be kept."""
        ranking = kept[np.argsort(-costs, kind="stable")]
        forced = self.problem.always_keep
        staying = max(len(kept) - count, least_size(self.target, forced))
        return essentials_first(ranking, self.target, forced)[:staying]

    def _seen_by(self, learner: Learner, seed: int) -> np.ndarray:
        seen = self.problem
        if (transformers := transformers_of(learner.estimator)) is not None:
            with learner.running():
                seen = seen.with_inputs(transformers.fit_transform(seen.given, self.target.given))
        if seen.is_wide_sparse:
            return coordinates(seen, seed)
        return seen.features / (np.abs(seen.features).max() or 1)

    def _weighted_by_relevance(self, seed: int) -> Floats:
        points = balance(self.problem.features)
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
