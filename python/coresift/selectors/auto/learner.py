"""The user's estimator, fitted on subsets. A failed fit loses, rather than ends the search."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed

from coresift.kernels.arguments import Indices
from coresift.selectors.base import Table
from coresift.support.silence import no_warnings
from coresift.support.threads import count_threads, single_threaded_libraries


class Referee(NamedTuple):
    held_out: Table
    scoring: Any
    n_jobs: int | None


class Judged(NamedTuple):
    rows: Indices
    score: float
    model: Any
    """None if the fit failed."""


class Learner:
    def __init__(self, estimator: Any, table: Table) -> None:
        self.estimator, self.table = estimator, table
        self.failure: Exception | None = None

    def fit(self, rows: Indices) -> Any:
        # In the table's order, as the user will train on them.
        subset = self.table.take(np.sort(rows))
        model = clone(self.estimator, safe=False)
        return self._attempt(model.fit, subset.given, subset.target.given)

    def predict(self, model: Any) -> np.ndarray | None:
        predicted = None if model is None else self._attempt(model.predict, self.table.given)
        return None if predicted is None else np.ravel(predicted)

    def judge(self, subsets: list[Indices], referee: Referee) -> list[Judged]:
        """Each subset gets one thread."""
        threads = min(count_threads(referee.n_jobs), len(subsets))
        calls = (delayed(self._judge_one)(rows, referee) for rows in subsets)
        return Parallel(threads, backend="threading")(calls)

    def _judge_one(self, rows: Indices, referee: Referee) -> Judged:
        scorer, test = check_scoring(self.estimator, referee.scoring), referee.held_out
        with single_threaded_libraries(), no_warnings():
            if (model := self.fit(rows)) is None:
                return Judged(rows, -np.inf, None)
            score = self._attempt(scorer, model, test.given, test.target.given)
        return Judged(rows, -np.inf if score is None or np.isnan(score) else float(score), model)

    def _attempt(self, work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return work(*arguments)
        except Exception as error:
            self.failure = error
            return None
