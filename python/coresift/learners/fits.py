"""The user's model on some rows, and its scores on others. A failure is a result like any other."""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.learners.learner import Learner
from coresift.learners.outputs import Recorded, class_positions, model_outputs
from coresift.learners.scoring import standard_error
from coresift.problem import Problem


class Detail(IntEnum):
    """How much is recorded of a model's predictions."""

    SCORE = 0
    NOISE = 1
    ROWS = 2


@dataclass(frozen=True, eq=False)
class Scores:
    """One model on one table. It holds what the model predicted, and not the model."""

    score: float = -np.inf
    """Minus infinity if the model failed, or if the metric is not defined."""
    failure: Exception | None = None
    parts: Floats = field(default_factory=lambda: np.empty(0))
    """The scores of parts of the rows, which are the same parts for every model."""
    row_losses: Floats | None = None
    is_right: np.ndarray | None = None
    outputs: Floats | None = None
    """If details were wanted, and as far as the model has them, these three for each row."""
    size: int = 0
    """The rows that the model was fitted on."""
    fit_seconds: float = 0
    predict_seconds: float = 0
    """Processor time."""

    @property
    def is_known(self) -> bool:
        return self.score > -np.inf

    @property
    def seconds(self) -> float:
        return self.fit_seconds + self.predict_seconds

    def lead_error(self, other: "Scores") -> float:
        """The standard error of the difference between their scores."""
        return standard_error(self.parts - other.parts) if self.is_known and other.is_known else 0

    def required(self, learner: Learner) -> "Scores":
        if not self.is_known:
            undefined = f"{learner.scorer.scoring} is not defined on the held-out rows"
            raise self.failure or ValueError(undefined)
        return self


def score_model(
    learner: Learner, model: Any, test: Problem, detail: Detail = Detail.NOISE
) -> Scores:
    scorer, target, start = learner.scorer, test.target, time.thread_time()
    try:
        with learner.running():
            recorded = Recorded(model, test.given)
            score = scorer.of_judged(judged := scorer.as_judged(recorded, test), test)
            if np.isnan(score):
                return Scores()
            scores = Scores(score, predict_seconds=time.thread_time() - start)
            if detail >= Detail.NOISE:
                scores = replace(scores, parts=scorer.on_parts(judged, test))
            if detail < Detail.ROWS or target.columns > 1:
                return scores
            scores = replace(scores, row_losses=scorer.row_losses(judged, test))
            if target.n_classes:
                predicted = class_positions(target.classes, judged.predict(test.given))
                scores = replace(scores, is_right=predicted == target.labels)
            if not target.n_classes or scorer.is_calibrated or hasattr(model, "predict_proba"):
                outputs = model_outputs(recorded, test.given, target.classes)
                return replace(scores, outputs=outputs)
            return scores
    except Exception as error:
        return Scores(failure=error)


class Fit:
    """The model is fitted once, by the first thread that needs it."""

    def __init__(self, learner: Learner, kept: Problem, others: Problem) -> None:
        self._learner, self._kept, self._others = learner, kept, others
        self._lock, self._seconds = threading.Lock(), 0.0
        self._outcome: Any = None

    @property
    def model(self) -> Any:
        """Raises the error of a fit that failed."""
        with self._lock:
            if self._outcome is None:
                self._outcome = self._fit()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def on(self, test: Problem, detail: Detail) -> Scores:
        try:
            scores = score_model(self._learner, self.model, test, detail)
        except Exception as error:
            scores = Scores(failure=error)
        return replace(scores, size=len(self._kept), fit_seconds=self._seconds)

    def _fit(self) -> Any:
        # This copy of the rows is freed after the fit, and reading it is no part of the time.
        kept = replace(self._kept)
        _, start = kept.given, time.thread_time()
        try:
            return self._learner.fit(kept, self._others)
        except Exception as error:
            return error
        finally:
            self._seconds = time.thread_time() - start


def raise_if_all_failed(failures: Iterable[Exception | None]) -> None:
    errors = list(failures)
    if errors and all(error is not None for error in errors):
        raise errors[-1]  # type: ignore[misc]
