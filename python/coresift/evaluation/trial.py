"""One fit on kept rows, and its score on others."""

import time
from typing import Any, NamedTuple

from sklearn.metrics import check_scoring

from coresift.kernels.arguments import Floats
from coresift.learners.estimators import seeded_clone, weight_parameter
from coresift.selectors.base import Table


class Trial(NamedTuple):
    score: float
    seconds: float


def run_trial(
    estimator: Any, scoring: Any, seed: int, kept: Table, weights: Floats | None, test: Table
) -> Trial:
    model, start = seeded_clone(estimator, seed), time.perf_counter()
    model.fit(
        kept.given,
        kept.target.given,
        **({} if weights is None else {weight_parameter(model): weights}),
    )
    seconds = time.perf_counter() - start
    return Trial(
        float(check_scoring(model, scoring)(model, test.given, test.target.given)), seconds
    )


class Metric(NamedTuple):
    """A scorer as people read it: scikit-learn negates errors, and we do not show them negated."""

    name: str
    sign: int

    @classmethod
    def of(cls, scoring: Any) -> "Metric":
        if not isinstance(scoring, str):
            return cls("score", 1)
        short = {"f1_weighted": "weighted F1", "neg_root_mean_squared_error": "RMSE"}
        return cls(
            short.get(scoring, scoring.removeprefix("neg_")),
            -1 if scoring.startswith("neg_") else 1,
        )

    @property
    def label(self) -> str:
        return f"{self.name} ({'higher' if self.sign > 0 else 'lower'} is better)"

    def show(self, score: float) -> str:
        return show_number(self.sign * score)


def show_number(value: float, digits: int = 4) -> str:
    return (
        f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0:#.{digits}g}"
    )
