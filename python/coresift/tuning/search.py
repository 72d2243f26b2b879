"""The search itself: batches of trials, level by level."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.support.progress import Deadline, Progress
from coresift.support.threads import count_threads, in_threads
from coresift.tuning.levels import Level
from coresift.tuning.proposals import Proposer
from coresift.tuning.space import Space
from coresift.tuning.trials import Fold, Outcome

# The share of the first level that is spread at random, and the batches that a level then takes.
RANDOM_SHARE, BATCHES, LEAST_BATCH = 0.4, 4, 2
# In standard deviations: how far a proposal may bet on doubt, on the first level and on later ones.
FIRST_BOLDNESS, LATER_BOLDNESS = 1.0, 0.3
# A setting that takes twice as long must lower the loss by this share to be followed up.
DOUBLING_PRICE = 0.01


class Trial(NamedTuple):
    setting: dict[str, Any]
    step: int
    """The position of its `level` in the plan."""
    level: Level
    outcomes: list[Outcome]
    """One for each split."""

    def mean(self, metric: str) -> float:
        return float(np.mean([outcome.scores[metric] for outcome in self.outcomes]))


class Search:
    """`trials` holds the finished ones, also after an interruption."""

    def __init__(
        self, space: Space, folds: Sequence[Fold], metric: str, seed: int, n_jobs: int | None
    ) -> None:
        self._space, self._folds, self._metric, self._n_jobs = space, folds, metric, n_jobs
        self._proposer = Proposer(space, np.random.default_rng([seed, 1]))
        self.trials: list[Trial] = []

    def run(self, levels: Sequence[Level], deadline: Deadline, progress: Progress) -> None:
        """The levels cost about the same, so each gets an equal share of the time."""
        for step, level in enumerate(levels):
            limit, done = deadline.part(1 / (len(levels) - step)), 0
            while (left := int(level.trials) - done) and not (self.trials and limit.is_late()):
                if self.trials and deadline.is_late():
                    return
                size = level.trials / BATCHES if self.trials else level.trials * RANDOM_SHARE
                size = min(left, max(math.ceil(size), LEAST_BATCH))
                points = self._proposer.ask(size, step, LATER_BOLDNESS if step else FIRST_BOLDNESS)
                if not len(points):
                    break
                self._try(points, step, level, limit)
                done += len(points)
                progress((step + done / level.trials) / len(levels))

    def _try(self, points: Indices, step: int, level: Level, limit: Deadline) -> None:
        settings, folds = list(map(self._space.setting, points)), range(len(self._folds))
        tasks = [(nth, fold) for nth in range(len(points)) for fold in folds]
        threads = max(count_threads(self._n_jobs) // len(tasks), 1)
        outcomes: dict[tuple[int, int], Outcome] = {}

        def run(task: tuple[int, int]) -> None:
            nth, fold = task
            if not (nth and limit.is_late()):
                outcomes[task] = self._folds[fold].run(settings[nth], level, threads)

        try:
            in_threads(run, tasks, self._n_jobs)
        finally:
            for nth, point in enumerate(points):
                if all((nth, fold) in outcomes for fold in folds):
                    trial = Trial(settings[nth], step, level, [outcomes[nth, f] for f in folds])
                    self.trials.append(trial)
                    self._proposer.tell(point, step, self._priced_loss(trial))

    def _priced_loss(self, trial: Trial) -> float:
        score, cost = trial.mean(self._metric), trial.outcomes[0].cost
        return DOUBLING_PRICE * math.log2(cost) * self._folds[0].loss(self._metric, score) - score
