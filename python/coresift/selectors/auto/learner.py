"""The user's estimator, fitted on subsets. A failed fit loses, rather than ends the search."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.utils.parallel import Parallel, delayed

from coresift.kernels.arguments import Indices, count_threads
from coresift.selectors.base import Table
from coresift.threads import single_threaded_libraries


class Learner:
    def __init__(self, estimator: Any, table: Table) -> None:
        self._estimator, self._table = estimator, table
        self.failure: Exception | None = None

    def fit(self, rows: Indices) -> Any:
        # In the table's order, as the user will train on them.
        subset = self._table.take(np.sort(rows))
        return self._attempt(
            lambda: clone(self._estimator, safe=False).fit(subset.given, subset.target.given)
        )

    def predict(self, model: Any) -> np.ndarray | None:
        return (
            None
            if model is None
            else self._attempt(lambda: np.ravel(model.predict(self._table.given)))
        )

    def judge(
        self, subsets: list[Indices], validation: Table, scoring: Any, n_jobs: int | None
    ) -> list[tuple[float, Any]]:
        """Each subset's score and model, from one thread each."""
        scorer = check_scoring(self._estimator, scoring)

        def judge_one(rows: Indices) -> tuple[float, Any]:
            with single_threaded_libraries():
                model = self.fit(rows)
                score = (
                    None
                    if model is None
                    else self._attempt(
                        lambda: scorer(model, validation.given, validation.target.given)
                    )
                )
            return -np.inf if score is None or np.isnan(score) else float(score), model

        threads = min(count_threads(n_jobs), len(subsets))
        return Parallel(threads, backend="threading")(delayed(judge_one)(rows) for rows in subsets)

    def _attempt(self, work: Any) -> Any:
        try:
            return work()
        except Exception as error:
            self.failure = error
            return None
