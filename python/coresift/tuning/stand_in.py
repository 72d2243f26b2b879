"""Our own booster in the place of the user's, at about a tenth of the cost of a trial."""

from typing import Any

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.kernels.boosting import Settings
from coresift.learners.families import Booster, own_family
from coresift.learners.loss_names import is_ranker, loss_of
from coresift.learners.losses import UNKNOWN
from coresift.learners.outputs import chances_of
from coresift.learners.parameters import (
    LEAF_ROWS,
    LEAVES,
    RATE,
    TREES,
    innermost,
    parameters_of,
    setting,
)
from coresift.learners.trees import Trees
from coresift.learners.views import KnownChances, KnownNumbers
from coresift.problem import Problem
from coresift.tuning.levels import count_leaves, merged_trees

PENALTY = ("lambda_l2", "lambda", "l2_regularization", "reg_lambda")
KNOWN = {*TREES, *RATE, *LEAVES, *LEAF_ROWS, *PENALTY, "max_depth", "min_child_weight"}
# The rows that are drawn for each tree: this share, within these bounds.
DRAWN_SHARE, LEAST_DRAWN, MOST_DRAWN = 0.7, 5000, 100_000
BINS = 64


def can_stand_in(estimators: list[Any], searched: list[str], problem: Problem) -> bool:
    """For all of these, in at least half of the `searched` parameters."""
    known = sum(name.rpartition("__")[2] in KNOWN for name in searched)
    kinds = [own_family(innermost(estimator)) for estimator in estimators]
    return (
        2 * known >= len(searched)
        and problem.target.columns == 1
        and not problem.is_mostly_vectors
        # CatBoost's symmetric trees want other settings than ours do.
        and all(isinstance(kind, Booster) and kind.library != "catboost" for kind in kinds)
        and not any(is_ranker(one) or loss_of(one) == UNKNOWN for one in estimators)
    )


class StandIn:
    """For one split of `problem`."""

    def __init__(self, problem: Problem, estimator: Any, training: Indices, seed: int) -> None:
        self._trees = Trees(problem, problem.weights, 1, loss_of(estimator), training)
        self._target, self._training, self._seed = problem.target, training, seed

    def fitted(self, estimator: Any, share: float, rows: Indices) -> Any:
        """A model that knows its outputs for `rows`, with this share of the estimator's trees."""
        settings = self._settings(innermost(estimator), share)
        [model] = self._trees.fit([(self._training, rows[:0])], settings, self._seed, 1)
        outputs = self._trees.outputs(self._trees.scores(model, rows, 1))
        if self._target.n_classes:
            return KnownChances(self._target.classes, chances_of(outputs))
        return KnownNumbers(outputs)

    def _settings(self, booster: Any, share: float) -> Settings:
        parameters, is_xgboost = parameters_of(booster), own_family(booster).library == "xgboost"
        least_rows = setting(parameters, LEAF_ROWS, 1)
        if is_xgboost:
            shares = self._target.class_sizes / len(self._target.values)
            curvature = float(np.mean(shares * (1 - shares))) if len(shares) else 1
            least_rows = setting(parameters, ["min_child_weight"], 1) / (curvature or 1)
        return Settings(
            *merged_trees(parameters, share),
            count_leaves(booster),
            setting(parameters, PENALTY, float(is_xgboost)),
            max(round(least_rows), 1),
            BINS,
            int(np.clip(DRAWN_SHARE * len(self._training), LEAST_DRAWN, MOST_DRAWN)),
        )
