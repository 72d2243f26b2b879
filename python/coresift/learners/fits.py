"""The user's model on some rows, and its scores on others. A failure is a result like any other."""

import threading
import time
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.learners.learner import Learner
from coresift.learners.outputs import Recorded
from coresift.learners.scoring import standard_error
from coresift.problem import Problem


def processor_seconds() -> float:
    """Of the process, or of this thread alone where it may be one of several that fit."""
    is_main = threading.current_thread() is threading.main_thread()
    return time.process_time() if is_main else time.thread_time()


class Scores:
    """One model on one table. The `score` is minus infinity if it failed, or is not defined."""

    def __init__(
        self, learner: Learner, model: Any, test: Problem, failure: Exception | None = None
    ) -> None:
        self._learner, self.test, self.failure = learner, test, failure
        self.outputs, self.score, start = Recorded(model, test.given), -np.inf, time.perf_counter()
        processor = processor_seconds()
        if failure is None:
            try:
                with learner.running(len(test)):
                    self.judged = learner.scorer.as_judged(self.outputs, test)
                    score = learner.scorer.of_judged(self.judged, test)
                self.score = -np.inf if np.isnan(score) else score
            except Exception as error:
                self.failure = error
        self.seconds = time.perf_counter() - start
        self.processor_seconds = processor_seconds() - processor

    @property
    def is_known(self) -> bool:
        return self.score > -np.inf

    @cached_property
    def parts(self) -> Floats:
        """The scores of parts of the rows, which are the same parts for every model."""
        with self._learner.running(len(self.test)):
            return self._learner.scorer.on_parts(self.judged, self.test)

    def lead_error(self, other: "Scores") -> float:
        """The standard error of the difference between their scores."""
        return standard_error(self.parts - other.parts) if self.is_known and other.is_known else 0

    def raise_unless_known(self) -> None:
        if not self.is_known:
            scoring = self._learner.scorer.scoring
            raise self.failure or ValueError(f"{scoring} is not defined on the held-out rows")


class Fit:
    """Making one fits the model. It scores each table once."""

    def __init__(self, learner: Learner, kept: Problem, others: Problem | None = None) -> None:
        self.kept, self.model, self._learner = kept.take(np.arange(len(kept))), None, learner
        self.failure: Exception | None = None
        self._scores: dict[bytes, Scores] = {}
        # Reading the rows is no part of the fit's time.
        _, start, processor = kept.given, time.perf_counter(), processor_seconds()
        try:
            self.model = learner.fit(kept, others)
        except Exception as error:
            self.failure = error
        self.seconds = time.perf_counter() - start
        self.processor_seconds = processor_seconds() - processor

    def on(self, test: Problem) -> Scores:
        if test.key not in self._scores:
            self._scores[test.key] = Scores(self._learner, self.model, test, self.failure)
        return self._scores[test.key]


def raise_if_all_failed(failures: Iterable[Exception | None]) -> None:
    errors = list(failures)
    if errors and all(error is not None for error in errors):
        raise errors[-1]  # type: ignore[misc]
