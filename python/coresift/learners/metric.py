"""A metric and its scores as people read them."""

from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np

from coresift.learners.loss_names import loss_scored_by
from coresift.learners.ranking import CUTOFF

SHORT_NAMES = {
    "neg_log_loss": "log loss",
    "f1_weighted": "weighted F1",
    "neg_root_mean_squared_error": "RMSE",
    "neg_mean_poisson_deviance": "Poisson deviance",
    "neg_mean_gamma_deviance": "gamma deviance",
    "ndcg": f"NDCG at {CUTOFF}",
}


class Metric(NamedTuple):
    """A scorer as people read it: scikit-learn negates errors, and we do not show them negated."""

    name: str
    sign: int

    @classmethod
    def of(cls, scoring: Any) -> "Metric":
        if not isinstance(scoring, str):
            loss = loss_scored_by(scoring)
            if loss is None or scoring._sign > 0:
                return cls("score", 1)
            numbers = ", ".join(f"{number:g}" for number in np.ravel(astuple(loss)))
            name = "Tweedie deviance of power" if loss.has_log_link else "pinball loss at"
            return cls(f"{name} {numbers}", -1)
        name = SHORT_NAMES.get(scoring, scoring.removeprefix("neg_"))
        return cls(name, -1 if scoring.startswith("neg_") else 1)

    @property
    def label(self) -> str:
        return f"{self.name} ({'higher' if self.sign > 0 else 'lower'} is better)"

    def show(self, score: float) -> str:
        return show_number(self.sign * score)


def show_number(value: float, digits: int = 4) -> str:
    return (
        f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0:#.{digits}g}"
    )
