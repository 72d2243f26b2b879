"""The bias toward some classes that a user asked their model for."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.learners.parameters import parameters_of, parts_of, setting
from coresift.problem import Problem
from coresift.problem.target import Target


def class_weights(estimator: Any, target: Target) -> Floats:
    """How much it would count a row of each class, if it were trained on the whole table."""
    weights = np.ones(target.n_classes)
    evening = target.table_rows / target.table_sizes.clip(1)
    for part in parts_of(estimator):
        own = parameters_of(part)
        given = setting(own, ("class_weight", "class_weights", "auto_class_weights"), None)
        if isinstance(given, Mapping):
            weights *= [given.get(one, given.get(str(one), 1)) for one in target.classes.tolist()]
        elif isinstance(given, str):
            weights *= evening ** {"SqrtBalanced": 0.5, "None": 0}.get(given, 1)
        elif given is not None:
            weights *= given
        # imbalanced-learn's samplers even out the classes, or reach the ratio that they are given.
        ratio = own.get("sampling_strategy") if hasattr(part, "fit_resample") else None
        if own.get("is_unbalance") or own.get("unbalance") or isinstance(ratio, str | float):
            reached = ratio if isinstance(ratio, float) else 1
            weights *= evening * np.where(evening > evening.min(), reached, 1)
        if len(weights) == 2:
            weights[1] *= own.get("scale_pos_weight") or 1
    return weights


def as_asked(estimator: Any, problem: Problem, chances: Floats) -> Floats:
    """True chances, as a model with those weights would state them."""
    if not np.ptp(weights := class_weights(estimator, problem.target)):
        return chances
    return chances * weights / (chances @ weights)[:, None]
