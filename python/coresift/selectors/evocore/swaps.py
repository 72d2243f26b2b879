"""Children of a subset that have its size, and still hold every class."""

from abc import ABC, abstractmethod

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.learners.ridge import BatchedRidge
from coresift.learners.subset_scores import EstimatorFitness
from coresift.problem.strata import essentials_first
from coresift.problem.target import Target
from coresift.selectors.evocore.influence import RowEffects

# Rows that one informed step considers adding.
POOL_ROWS = 1024
# In a smaller subset, any row's removal changes the model too much to be priced.
LEAST_PRICED_REMOVAL = 100


class Swaps(ABC):
    """Each method returns a matrix with one child in each row."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._target, self._rng = target, rng
        self._rows = len(target.values)
        self._labels = target.labels if target.n_classes else np.zeros(self._rows, np.uint32)
        self._by_class = np.argsort(self._labels, kind="stable")
        self._class_sizes = np.bincount(self._labels)
        self._class_starts = self._class_sizes.cumsum() - self._class_sizes

    def blind(self, subset: Indices, count: int) -> Indices:
        """One random row for another."""
        places, chances = self._rng.random((2, count))
        places = (places * len(subset)).astype(np.intp)
        labels = self._labels[subset]
        leaving = labels[places]
        is_last = np.bincount(labels)[leaving] == 1
        in_class = self._class_starts[leaving] + chances * self._class_sizes[leaving]
        entering = np.where(is_last, in_class, chances * self._rows).astype(np.intp)
        children = np.repeat(subset[None], count, axis=0)
        children[np.arange(count), places] = self._by_class[entering]
        return children

    def informed(self, subset: Indices, count: int) -> Indices:
        """Some rows for those that the model of the rest needs most."""
        rng = self._rng
        spare = len(subset) - len(self._class_sizes)
        changes = max(1, min(int(self._most_changes(len(subset)) ** rng.random()), spare))
        order = self._by_worth(subset, changes)
        if changes > 1:
            order = essentials_first(order, self._target)
        staying, leaving = order[:-changes], order[-changes:]
        pool = rng.choice(self._rows, min(self._rows, max(POOL_ROWS, 4 * changes)), replace=False)
        if (label := self._labels[leaving[0]]) not in self._labels[staying]:
            start = self._class_starts[label]
            pool = self._by_class[start + pool % self._class_sizes[label]]
        pool = np.setdiff1d(pool, subset)
        if len(pool) < changes or not len(staying):
            return self.blind(subset, count)
        wanted = self._by_promise(staying, pool)
        entering = wanted[:count, None]
        if changes > 1:
            shortlist = np.tile(wanted[: 3 * changes], (count, 1))
            entering = rng.permuted(shortlist, axis=1)[:, :changes]
        return np.hstack([np.tile(staying, (len(entering), 1)), entering])

    @abstractmethod
    def _most_changes(self, size: int) -> float:
        """The number of rows swapped at once is log-uniform below this."""

    def _by_worth(self, subset: Indices, changes: int) -> Indices:
        """The subset, with the rows to drop last."""
        return self._rng.permutation(subset)

    @abstractmethod
    def _by_promise(self, staying: Indices, pool: Indices) -> Indices:
        """The pool, with the rows to add first."""


class RidgeSwaps(Swaps):
    def __init__(self, ridge: BatchedRidge, target: Target, rng: np.random.Generator) -> None:
        super().__init__(target, rng)
        self._ridge = ridge
        # With few rows to a coefficient, a softmax loss leads to a model of their noise.
        self._squared_share = ridge.coefficients / self._rows if target.n_classes else 1
        self._squared = True

    def informed(self, subset: Indices, count: int) -> Indices:
        self._squared = self._rng.random() < self._squared_share
        return super().informed(subset, count)

    def _most_changes(self, size: int) -> float:
        return 1 + size / 20

    def _by_worth(self, subset: Indices, changes: int) -> Indices:
        if len(subset) < LEAST_PRICED_REMOVAL:
            return super()._by_worth(subset, changes)
        order = self._by_gain(subset, subset, -1)[::-1]
        self._rng.shuffle(order[-max(3 * changes, len(subset) // 10) :])
        return order

    def _by_promise(self, staying: Indices, pool: Indices) -> Indices:
        return self._by_gain(staying, pool, +1)

    def _by_gain(self, subset: Indices, rows: Indices, sign: int) -> Indices:
        if len(self._ridge.always_keep):
            subset = np.union1d(subset, self._ridge.always_keep)
        # An overflow only spoils a proposal, which its score will then reject.
        with np.errstate(all="ignore"):
            gains = RowEffects(self._ridge, subset, self._squared, self._rng).gains(rows, sign)
        return rows[np.argsort(-gains, kind="stable")]


class EstimatorSwaps(Swaps):
    def __init__(self, fitness: EstimatorFitness, target: Target, rng: np.random.Generator) -> None:
        super().__init__(target, rng)
        self._fitness = fitness

    def _most_changes(self, size: int) -> float:
        return 2 + size / 8

    def _by_promise(self, staying: Indices, pool: Indices) -> Indices:
        # Drawn in proportion to the loss: the very worst rows are often just noise.
        chances = self._fitness.losses(staying, pool) / self._rng.exponential(size=len(pool))
        return pool[np.lexsort([self._rng.random(len(pool)), -chances])]
