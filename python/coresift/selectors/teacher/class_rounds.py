"""Rounds in which each class has a quota, which keeps the model's chances right as trained.

`benches/as_trained.py settings` measures the constants.
"""

from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.rounds import Candidates, ClassGain
from coresift.learners.class_weights import as_asked
from coresift.learners.outputs import chances_of
from coresift.problem import Problem
from coresift.problem.strata import places_in_class
from coresift.selectors.teacher.centred import CentredRounds
from coresift.selectors.teacher.goals import CHANCE_FLOOR, Goal, make_goal
from coresift.selectors.teacher.rounds import MEMORY

# Rows are first drawn by this power of the teacher's doubt, which looks at the features alone and
# so leaves each place's chances as they are. The classes' shares among those are the first quotas.
DOUBT_POWER = 0.3
# Where the rows get weights, this power of the quotas is evened out, and the weights undo that.
EVENING = 0.5
# A quota moves by this power of the student's miss in a round, and of the model's in a check.
STEERING, SWAPPING = 0.15, 0.9
# A class's mean chance may be off by this share of it.
TOLERANCE, MOST_CHECKS = 0.06, 3
# Among many candidates, the best would be those that the teacher overrates.
MOST_CHOICES, START_SHARE = 30, 0.2
# Hard rows can make a model timid. Beyond this slope, each round passes over more of the hardest.
MOST_SLOPE, MOST_CAUTION, CAUTION_STEP, RESUMED_CAUTION_STEP = 1.1, 0.65, 0.5, 2


class ClassRounds(CentredRounds):
    checked_rows, _caution = 10_000, 0.0

    @property
    def checks(self) -> int:
        return MOST_CHECKS

    def aim_at(self, count: int) -> None:
        self._count, target, taught = count, self._problem.target, self._taught
        if len(self.kept):
            return
        doubts = (1 - np.einsum("ij,ij->i", taught, taught)).clip(1e-4) ** DOUBT_POWER
        shares = np.bincount(target.labels, doubts * self._masses, target.n_classes) + 1e-300
        self._quotas = _shares(shares ** (1 - EVENING * self._problem.receiver.weighs))
        self._class_weights = _shares(shares) / self._quotas
        self._members = [np.flatnonzero(target.labels == own) for own in range(target.n_classes)]
        self._aims = as_asked(self._learner.estimator, self._problem, taught)
        self._rates = _shares(np.bincount(target.labels, self._masses, target.n_classes) + 1e-300)
        # The teacher's own means are a little off too.
        self._trueing = self._rates / np.average(taught, 0, self._masses).clip(1e-300)
        first = doubts / self._class_weights[target.labels]
        self._goal = Goal(first, target.weights_in_table(doubts), None)
        self._beliefs = self._aims[np.arange(len(taught)), target.labels]
        if not self._learner.scorer.scores_chances:
            # Decisions gain from sharper odds, and from passing over the doubtful labels.
            goal = make_goal(self._problem, self._aims, self._learner, count, self._seed)
            self._goal = goal._replace(first_chances=first * goal.first_chances)
            self._beliefs = goal.gain.beliefs
        if (earlier := self._problem.earlier) is not None and earlier.any():
            self._quotas = _shares(np.bincount(target.labels[earlier], minlength=len(shares)) + 0.5)

    def _as_weighted(self, part: Problem) -> Problem:
        if not self._problem.receiver.weighs:
            return part
        own = 1 if part.weights is None else part.weights
        return part.weighted(own * self._class_weights[part.target.labels])

    @property
    def weights(self) -> Floats | None:
        labels = self._problem.target.labels[self.kept]
        return self._class_weights[labels] if self._problem.receiver.weighs else None

    def _start_rows(self, count: int) -> int:
        return max(round(START_SHARE * count), 1)

    def _offer(self) -> None:
        is_kept = np.zeros(len(self._problem), bool)
        is_kept[self.kept] = True
        self._by_class = [
            Candidates(
                self._goal.pool_chances[rows],
                self._weights[rows],
                np.flatnonzero(is_kept[rows]),
                MEMORY,
                self._seed + label,
            )
            for label, rows in enumerate(self._members)
        ]

    def _add_best(self, size: int) -> None:
        counts = self._counts(size)
        pools = self._draw_each(counts)
        outputs, typical = self._outputs(np.concatenate(pools))
        if typical is not None:
            timidity = (self._slope(typical) - MOST_SLOPE) * self._learner.scorer.scores_chances
            # Rounds that go on from earlier rows are too few to creep up on it.
            step = CAUTION_STEP if self._problem.earlier is None else RESUMED_CAUTION_STEP
            self._caution = np.clip(self._caution + step * timidity, 0, MOST_CAUTION)
            self._quotas = _shares(self._quotas * np.exp(STEERING * self._miss(typical)))
        self._choose_each(counts, pools, outputs)

    def _swap(self, miss: Any, outputs_for: Any) -> None:
        target, size = self._problem.target, len(self.kept)
        labels = target.labels[self.kept]
        sizes = np.bincount(labels, minlength=target.n_classes)
        self._quotas = _shares(sizes * np.exp(SWAPPING * miss))
        # The latest rows leave first.
        is_staying = places_in_class(self.kept, target) < np.ceil(self._quotas * size)[labels]
        self.kept = self.kept[is_staying | self._problem.always_keep[self.kept]]
        self._offer()
        if len(self.kept) < size:
            pools = self._draw_each(counts := self._counts(size))
            self._choose_each(counts, pools, outputs_for(np.concatenate(pools)))

    def _counts(self, size: int) -> Indices:
        """The rows to add of each class."""
        target, added = self._problem.target, size - len(self.kept)
        kept = np.bincount(target.labels[self.kept], minlength=target.n_classes)
        counts, free = np.zeros_like(kept), target.class_sizes - kept
        lacking = np.maximum(self._quotas * size - kept, 1e-9)
        # What a class cannot supply goes to the others.
        while left := added - counts.sum():
            wishes = np.where(counts < free, lacking, 0)
            counts += np.diff(np.round(left * _shares(wishes).cumsum()), prepend=0).astype(int)
            counts = np.minimum(counts, free)
        return counts

    def _draw_each(self, counts: Indices) -> list[Indices]:
        classes = zip(self._members, self._by_class, counts, strict=True)
        choices = min(self._choices, MOST_CHOICES)
        return [rows[own.draw(round(choices * count))] for rows, own, count in classes]

    def _choose_each(self, counts: Indices, pools: list[Indices], outputs: Floats | None) -> None:
        chances, start, chosen = None if outputs is None else chances_of(outputs), 0, [self.kept]
        for label, (rows, pool) in enumerate(zip(self._members, pools, strict=True)):
            own = slice(start, start := start + len(pool))
            guesses = None if chances is None else chances[own, label]
            floor = min(self._rates[label], CHANCE_FLOOR)
            gain = ClassGain(self._beliefs[rows], floor)
            if guesses is not None and self._caution:
                # A mistake beyond this counts as one that is as far short of it.
                least = self._caution * self._beliefs[pool]
                guesses = np.maximum(guesses, 2 * least - guesses).clip(max=1)
            chosen.append(rows[self._by_class[label].choose(guesses, gain, counts[label], 0)])
        self.kept = np.concatenate(chosen)

    def _slope(self, outputs: Floats) -> float:
        """About the factor by which the log chances should be sharper."""
        chances, aims = chances_of(outputs), self._aims[self._typical[: len(outputs)]]
        logs = outputs - np.sum(chances * outputs, axis=1, keepdims=True)
        return 1 + np.sum((aims - chances) * logs) / (np.sum(chances * logs**2) or np.inf)

    def _miss(self, outputs: Floats) -> Floats:
        """For each class, the logarithm of the true mean chance over the predicted one."""
        aims = self._aims[self._typical[: len(outputs)]].mean(axis=0) * self._trueing
        return np.log((aims + 1e-12) / (chances_of(outputs).mean(axis=0) + 1e-12)).clip(-1, 1)

    def _excess(self, miss: Floats) -> float:
        # One row of a class that has few is more than the tolerance.
        sizes = np.bincount(self._problem.target.labels[self.kept], minlength=len(miss))
        return float(np.max(np.abs(miss) / (TOLERANCE + 1 / sizes.clip(1))))


def _shares(values: np.ndarray) -> Floats:
    return values / values.sum()
