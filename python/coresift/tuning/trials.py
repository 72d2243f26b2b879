"""One setting, fitted and scored on one split at one level."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring, log_loss, make_scorer
from sklearn.utils import Tags, get_tags

from coresift.kernels.arguments import Indices
from coresift.learners.families import own_family
from coresift.learners.fitting import Examples, fit_copy
from coresift.learners.parameters import parts_of
from coresift.learners.ranking import ndcg
from coresift.learners.stopping import Stopping
from coresift.support.silence import no_printing, no_warnings
from coresift.tuning.levels import Level, adapt, with_setting

# What the search adds to a setting, and to the parameters of `fit` and of the scorer.
STEP, ROWS = "(level)", "(rows)"


class Outcome(float):
    """A score with its details, since only a number comes back from scikit-learn's workers."""

    scores: Any
    error: Exception | None
    share: float
    trees: float
    rate: float | None

    def plain(self, shape: Any, error_score: Any) -> Any:
        """Its scores, with names if `shape` has them."""
        failed = error_score if self.error and error_score != "raise" else np.nan
        if not isinstance(shape, dict):
            return failed if self.error else self.scores
        own = self.scores if isinstance(self.scores, dict) else dict.fromkeys(shape, "")
        return {name: failed if isinstance(own[name], str) else own[name] for name in shape}


@dataclass(eq=False)
class Candidate:
    """What scikit-learn fits and scores in the estimator's place. Only its last fit can raise."""

    estimator: Any
    table: Examples
    levels: list[Level]
    splits: list[list[tuple[Indices, Indices]]]
    """For each level."""
    scoring_on: Callable[[Indices], Any]
    metric: str
    seed: int
    setting: Any = None
    trees: float = np.nan
    rate: float | None = None
    """Where a booster stopped, and any rate that it chose itself."""

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def set_params(self, **setting: Any) -> Self:
        return replace(self, setting=setting)

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        rows, step, groups = params.pop(ROWS), self.setting.pop(STEP, None), self.table.groups
        for part in parts_of(model := with_setting(self.estimator, self.setting)):
            # The libraries' boosters repeat without a seed, and one would change their fits.
            if getattr(part, "random_state", 0) is None and not own_family(part).library:
                part.random_state = self.seed
        training = Examples(X, y, params, None if groups is None else groups[rows])
        stopping, self._share, self._error = Stopping(model, params), 1.0, None
        if step is None:
            if self.trees > 0:
                stopping.fix(int(self.trees), self.rate)
            self.model = fit_copy(model, training, may_repeat=False)
            return self
        level, splits = self.levels[step], self.splits[step]
        self._silence = nullcontext if level == Level() and not stopping.is_ours else no_warnings
        try:
            with no_printing(), self._silence():
                self._share = adapt(model, level)
                stopping.hasten(self._share)
                if stopping.is_ours:
                    held = next(held for own, held in splits if np.array_equal(own, rows))
                    self.model = stopping.fit(training, self.table.take(held), level.rows < 1)
                    self.trees, self.rate = stopping.found(self.model)
                else:
                    self.model = fit_copy(model, training, may_repeat=level.rows < 1)
        except Exception as error:
            self._error = error
        return self

    def outcome(self, X: Any, y: Any = None, **params: Any) -> Outcome:
        scores, error, scoring = np.nan, self._error, self.scoring_on(params.pop(ROWS))
        try:
            if not error:
                scorer = check_scoring(self.model, scoring, raise_exc=False)
                with self._silence():
                    scores = scorer(self.model, *((X,) if y is None else (X, y)), **params)
        except Exception as failure:
            error = failure
        score = scores
        if isinstance(scores, dict):
            # One of several metrics may fail alone, and then gives its traceback.
            error = next((ValueError(own) for own in scores.values() if isinstance(own, str)), None)
            score = scores.get(self.metric, next(iter(scores.values())))
            score = np.nan if isinstance(score, str) else score
        outcome = Outcome(score)
        outcome.scores, outcome.error, outcome.share = scores, error, self._share
        outcome.trees, outcome.rate = self.trees, self.rate
        return outcome


def scoring_on(scoring: Any, groups: Indices | None, classes: np.ndarray, rows: Indices) -> Any:
    """Some scorers need more than the scored rows: a ranker's queries, or all the classes."""
    if isinstance(scoring, list | tuple):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: scoring_on(own, groups, classes, rows) for name, own in scoring.items()}
    if scoring == "ndcg":
        return make_scorer(ndcg, groups=None if groups is None else groups[rows])
    if scoring == "neg_log_loss" and len(classes) > 2:
        options = {"greater_is_better": False, "response_method": "predict_proba"}
        return make_scorer(log_loss, labels=classes, **options)
    return scoring


def stored(scorer: Any) -> Any:
    """As `scorer_`. NDCG's is None, since it holds the training rows' queries."""
    if hasattr(scorer, "_scorers"):
        return {name: stored(own) for name, own in scorer._scorers.items()}
    return None if getattr(scorer, "_score_func", None) is ndcg else scorer
