"""What one fit is likely to cost, from the table's shape alone, so that budgets are repeatable."""

import math
from typing import Any

from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from coresift.gsgp import GSGPRegressor
from coresift.learners.estimators import family_of, final_step

FORESTS = (RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor)


def expected_seconds(
    estimator: Any, rows: int, features: int, classes: int, predicted: int
) -> float:
    """To fit `rows` and predict others on one core. An unknown learner counts as boosting."""
    family, outputs = family_of(estimator), classes if classes > 2 else 1
    if isinstance(learner := final_step(estimator), GSGPRegressor):
        return learner.population_size * learner.generations * (rows + 300) * 1e-8
    if family == "linear_model":
        return 1e-8 * features * outputs * (20 * rows + predicted)
    if family == "neighbors":
        return rows * predicted * (3 + features / 10) * 1e-9
    if family == "svm":
        return rows * (3 * rows + predicted) * (20 + features) * 1e-9
    if isinstance(learner, FORESTS):
        tried = math.sqrt(features) if classes else features / 2
        return learner.n_estimators * (1e-3 + 1e-6 * rows * tried + 1e-7 * predicted)
    leaves = min(31, rows / 10 / math.sqrt(outputs))
    per_tree = leaves * (120 + 1.5 * features) * 1e-6 + rows * features * 4e-9 + predicted * 5e-8
    return 100 * outputs * per_tree


def is_affordable(estimator: Any, rows: int, features: int, classes: int, seconds: float) -> bool:
    """A learner that we know nothing about is only trusted with a small table."""
    if (
        family_of(estimator) not in ("ensemble", "linear_model", "neighbors", "svm", "tree")
        and rows > 5000
    ):
        return False
    return expected_seconds(estimator, rows, features, classes, rows // 4) <= seconds
