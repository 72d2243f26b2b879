"""The one place that copies, fits, predicts with and scores the user's estimator."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.learners.estimators import refuse_precomputed, trial_copy, weight_parameter
from coresift.learners.families import family_of
from coresift.learners.fitting import Examples, fit_copy, last_step, stops_early, with_new_targets
from coresift.learners.loss_names import has_known_centre, loss_of, wanted_loss
from coresift.learners.losses import SQUARED, UNKNOWN
from coresift.learners.outputs import as_predictions, class_positions
from coresift.learners.scoring import Scorer
from coresift.learners.stopping_rows import stopping_rows
from coresift.problem import Problem
from coresift.problem.target import Target
from coresift.support.silence import no_printing, no_warnings
from coresift.support.threads import limited_libraries

# On fewer rows, a library's threads mostly wait for each other, the more so on a busy machine.
LEAST_THREADED_ROWS = 20_000
_FROM_MODEL = "_coresift_from_model"


class Learner:
    """An estimator and a metric, for one target.

    Each fit is of a seeded copy, on at most `threads` threads, with the rows' weights if the
    estimator takes them. Nothing that it prints gets through, nor its warnings if it is `silent`.

    Attributes
    ----------
    estimator
        The copy that is cloned for each fit.
    loss, taught_loss : Loss
        What the estimator makes small, and what the teacher does. They differ where only the
        metric names a loss.
    may_repeat_rows : bool
        Whether a class that is too small for the estimator's own splits has its rows repeated.
    """

    def __init__(
        self,
        estimator: Any,
        target: Target,
        scoring: Any = None,
        pos_label: Any = None,
        *,
        seed: int,
        threads: int = 1,
        silent: bool = True,
        calibrates: bool = False,
    ) -> None:
        refuse_precomputed(estimator)
        if not target.columns:
            raise ValueError("an estimator requires y to be passed, but the target y is None")
        self.loss, wanted = loss_of(estimator), wanted_loss(estimator, scoring)
        self.taught_loss = SQUARED if wanted == UNKNOWN else wanted
        self.predicts_mean = wanted.predicts_mean and has_known_centre(estimator, scoring)
        if scoring is None and target.task == "regression" and self.loss != SQUARED:
            scoring = self.loss.scoring
        self.loss.check(target.values)
        self.scorer = Scorer(estimator, target, scoring, pos_label, calibrates)
        self.estimator, self.family = trial_copy(estimator, seed, 1), family_of(estimator)
        self.stops_early = stops_early(last_step(estimator)[0])
        self._threaded = trial_copy(estimator, seed, threads) if threads > 1 else self.estimator
        self.weight_parameter = weight_parameter(self.estimator)
        self.may_repeat_rows = True
        self._classes, self._threads, self._silent = target.classes, threads, silent

    def fit(self, kept: Problem, others: Problem | None = None) -> Any:
        """A fitted copy. One that stops early does so on some of the `others`."""

        def examples(part: Problem) -> Examples:
            is_weighted = self.weight_parameter and part.weights is not None
            weighting = {str(self.weight_parameter): part.weights} if is_weighted else {}
            return Examples(part.given, part.target.given, weighting, part.groups)

        held = None
        if self.stops_early and others:
            is_evened = kept.receiver.corrects or not self.scorer.needs_chances
            if (stopping := stopping_rows(self.estimator, others, kept, is_evened)) is not None:
                held = examples(others := others.take(stopping))
                kept = kept.take(np.flatnonzero(~np.isin(kept.positions, others.positions)))
        estimator = self._threaded if len(kept) >= LEAST_THREADED_ROWS else self.estimator
        rows = examples(kept)
        if kept.new_targets is not None:
            rows = with_new_targets(rows, kept.new_targets, self._classes, self.weight_parameter)
        with self.running(len(kept)):
            return fit_copy(estimator, rows, held, self.may_repeat_rows)

    def predict(self, model: Any, problem: Problem) -> Floats:
        """Numbers, or positions among the classes, like the target's `values`."""
        with self.running(len(problem)):
            predicted = as_predictions(model.predict(problem.given))
        return np.asarray(
            class_positions(self._classes, predicted) if len(self._classes) else predicted, float
        )

    def score(self, model: Any, test: Problem) -> float:
        """Higher is better."""
        with self.running(len(test)):
            return self.scorer(model, test)

    @contextmanager
    def running(self, rows: int = 0) -> Iterator[None]:
        """Within the thread limit, and quietly."""
        warnings = no_warnings() if self._silent else nullcontext()
        threads = self._threads if rows >= LEAST_THREADED_ROWS else 1
        try:
            with limited_libraries(threads), no_printing(), warnings:
                yield
        except Exception as error:
            vars(error)[_FROM_MODEL] = True
            raise


def is_from_model(error: Exception) -> bool:
    """Whether the estimator or its metric raised it, rather than our own checks."""
    return _FROM_MODEL in vars(error)
