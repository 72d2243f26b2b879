"""What many subsets of one table are worth to any learner."""

import contextlib
import time
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.subsets import Subsets
from coresift.learners.fits import raise_if_all_failed
from coresift.learners.learner import Learner
from coresift.problem import Problem
from coresift.support.progress import Deadline
from coresift.support.threads import count_threads
from coresift.support.workers import process_options

SAMPLE_ROWS = 2048
# Screening costs a second fit of the best candidate, which only pays with several samples.
LEAST_SAMPLES = 4
# Worker processes take seconds to start, so threads serve a shorter time limit.
LEAST_PROCESS_SECONDS = 10


def cut_into_samples(rows: int, sample_rows: int) -> list[slice]:
    """Runs of training rows on which candidates can be screened; none for a small table."""
    count = rows // sample_rows
    starts = range(0, count * sample_rows, sample_rows) if count >= LEAST_SAMPLES else []
    return [slice(start, start + sample_rows) for start in starts]


class EstimatorFitness:
    """Fits the learner on each subset and the rows in `always_keep`, in joblib workers.

    After `deadline`, each worker scores one subset of a batch, and the others count as failed.
    """

    def __init__(
        self, learner: Learner, training: Problem, validation: Problem, n_jobs: int | None
    ) -> None:
        self._learner, self._workers = learner, count_threads(n_jobs)
        # Alone, so that workers are not sent the rest of the table.
        self._training, self._validation = training.alone(), validation.alone()
        self.samples = cut_into_samples(len(training), SAMPLE_ROWS)
        self.always_keep = np.flatnonzero(training.always_keep)
        self.deadline = Deadline()

    def score(self, subsets: Subsets, sample: int | None = None) -> Floats:
        """On the training rows, or on one of the `samples`."""
        rows = self._training
        if sample is not None:
            rows = rows.take(np.arange(len(rows))[self.samples[sample]]).alone()
        return self._score_on([rows], subsets.including(self.always_keep).unpack())[0][:, 0]

    def losses(self, subset: Indices, rows: Indices) -> Floats:
        """How wrong a fit on `subset` is about each of `rows`; all ones if that is unknown."""
        fitted = np.union1d(subset, self.always_keep) if len(self.always_keep) else subset
        test = self._training.take(rows)
        with contextlib.suppress(Exception):
            model = self._learner.fit(self._training.take(fitted))
            misses = np.abs(self._learner.predict(model, test) - test.target.values)
            return np.sign(misses) if test.target.n_classes else misses
        return np.ones(len(rows))

    def report(self, subsets: Subsets) -> tuple[Floats, Floats]:
        """On the training and the validation rows. Raises the learner's error if all fail."""
        # The last are the best, and must not be the ones that time runs out for.
        members = subsets.including(self.always_keep).unpack()[::-1]
        scores, failures = self._score_on([self._training, self._validation], members)
        raise_if_all_failed(failures)
        return scores[::-1, 0], scores[::-1, 1]

    def _score_on(
        self, tests: list[Problem], members: list[Indices]
    ) -> tuple[Floats, list[Exception | None]]:
        workers, until = min(self._workers, len(members)), time.time() + self.deadline.seconds_left
        is_brief = self.deadline.seconds < LEAST_PROCESS_SECONDS
        options = {"backend": "threading"} if is_brief else process_options()
        attempt = delayed(partial(_attempt_each, self._learner, self._training, tests, until))
        # Dealt in turn, so that each worker gets subsets of every size.
        hands = (members[nth::workers] for nth in range(workers))
        results = Parallel(self._workers, **options)(map(attempt, hands))
        scores = np.full((len(members), len(tests)), -np.inf)
        for nth, trials in enumerate(results):
            scores[nth::workers][: len(trials)] = [own for own, _ in trials]
        failures = [failure for trials in results for _, failure in trials]
        if len(failures) < len(members):
            self.deadline.is_late()
        return scores, failures


def _attempt_each(
    learner: Learner, training: Problem, tests: list[Problem], until: float, subsets: list[Indices]
) -> list[tuple[list[float], Any]]:
    results: list[tuple[list[float], Any]] = []
    for subset in subsets:
        try:
            model = learner.fit(training.take(subset))
            scores = np.array([learner.score(model, test) for test in tests])
            results.append((np.where(np.isnan(scores), -np.inf, scores).tolist(), None))
        except Exception as error:
            results.append(([-np.inf] * len(tests), error))
        if time.time() >= until:
            break
    return results
