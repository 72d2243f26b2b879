"""The scorers that need more than the scored rows: a ranker's queries, or all the classes."""

from typing import Any

import numpy as np
from sklearn.metrics import log_loss, make_scorer

from coresift.kernels.arguments import Indices
from coresift.learners.ranking import ndcg


def scoring_on(scoring: Any, groups: Indices | None, classes: np.ndarray, rows: Indices) -> Any:
    if isinstance(scoring, list | tuple):
        scoring = {name: name for name in scoring}
    if isinstance(scoring, dict):
        return {name: scoring_on(own, groups, classes, rows) for name, own in scoring.items()}
    if scoring == "ndcg":
        return make_scorer(ndcg, groups=None if groups is None else groups[rows])
    if scoring == "neg_log_loss" and len(classes) > 2:
        return make_scorer(
            log_loss, greater_is_better=False, response_method="predict_proba", labels=classes
        )
    return scoring


def stored(scorer: Any) -> Any:
    """As `scorer_`. NDCG's is None, since it holds the training rows' queries."""
    if hasattr(scorer, "_scorers"):
        return {name: stored(own) for name, own in scorer._scorers.items()}
    return None if getattr(scorer, "_score_func", None) is ndcg else scorer
