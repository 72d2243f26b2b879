"""From the user's table and estimator to the study in which the layers are made and judged."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from coresift.learners.class_weights import class_weights
from coresift.learners.columns import without_unused_columns
from coresift.learners.estimators import essential_rows, weight_parameter
from coresift.learners.learner import Learner
from coresift.learners.loss_names import is_ranker, loss_of
from coresift.learners.losses import Quantiles
from coresift.learners.parameters import layers_of, parameters_of, parts_of
from coresift.problem import Problem, Receiver
from coresift.problem.copies import merged_copies, with_originals
from coresift.problem.splits import split_rows
from coresift.problem.strata import essentials_first, least_size
from coresift.selectors.local.blending import Judge
from coresift.study import Study

# This share of the rows is held out, within these bounds, but never over a fifth.
HELD_SHARE, HELD_BOUNDS = 1 / 16, (1500, 10_000)
# If more than this share is, the chosen layers are made again with those rows.
SPARED_SHARE = 1 / 8
# Fewer cannot judge.
LEAST_HELD = 100


def check_estimator(estimator: Any, problem: Problem) -> None:
    if (
        is_ranker(estimator)
        or isinstance(loss_of(estimator), Quantiles)
        or problem.target.columns > 1
    ):
        raise ValueError(
            "LocalCoresets predicts one number or class for each row, so it takes no ranker, and "
            "no model of several targets or quantiles; fit one for each, or use SelectThenFit"
        )
    for layer in layers_of(estimator):
        if isinstance(layer, FixedThresholdClassifier | TunedThresholdClassifierCV):
            raise ValueError(
                f"a threshold must apply to the blended prediction, so put LocalCoresets inside "
                f"{type(layer).__name__}, rather than around it"
            )
    if problem.weights is not None and not weight_parameter(estimator):
        raise ValueError(f"you passed sample_weight, but {estimator!r} takes no sample_weight")


def is_monotone(estimator: Any) -> bool:
    """Whether it has such a constraint, which a blend of regions would break."""
    settings = (own for part in parts_of(estimator) for own in parameters_of(part).items())
    return any(name.startswith("monoton") and value is not None for name, value in settings)


def make_study(estimator: Any, problem: Problem, keep: int, seed: int, n_jobs: int | None) -> Study:
    """It has no test rows if too few can be spared. Its `always_keep` rows join every coreset."""
    target, rows = problem.target, len(problem)
    needed = essential_rows(estimator, problem, keep, seed)
    if target.n_classes:
        order = np.random.default_rng(seed).permutation(problem.rows_with_weight(1))
        problem = problem.keeping(
            essentials_first(order, target, needed)[: least_size(target, needed)]
        )
    if loss_of(estimator).has_log_link and (positive := np.flatnonzero(target.values > 0)).size:
        # Such a model cannot be fitted on zeros alone.
        problem = problem.keeping(positive[np.argsort(target.values[positive], kind="stable")[:1]])
    # People who run their own model get no correction, so chances must be right without one.
    corrects = bool(target.n_classes) and not hasattr(estimator, "predict_proba")
    problem = replace(problem.keeping(needed), receiver=Receiver(corrects=corrects))
    learner = Learner(estimator, target, _scoring(problem), seed=seed, calibrates=corrects)
    learner.may_repeat_rows = False
    size = min(round(np.clip(HELD_SHARE * rows, *HELD_BOUNDS)), rows // 5, rows - keep)
    if size >= LEAST_HELD and target.n_classes != 1:
        problem = with_originals(without_unused_columns(estimator, problem))
        split, usable = split_rows(problem, None, size, seed), problem.rows_with_weight(1)
        training, test = (part[np.isin(part, usable)] for part in split[:2])
        if len(test) >= LEAST_HELD:
            return Study.of(problem, learner, seed, n_jobs).holding_out(training, test)
    return Study.of(problem, learner, seed, n_jobs)


def with_held_rows(study: Study, coresets: int) -> Study | None:
    """None if they can be spared. Whole groups never can, and one coreset needs few rows."""
    is_many = len(study.test) > SPARED_SHARE * len(study.problem)
    if study.problem.groups is None and not (is_many and coresets > 1):
        return None
    return study.holding_out(study.problem.rows_with_weight(1), study.test[:0])


def make_judge(study: Study) -> Judge:
    """A held-out row counts for its copies too, and as the model was asked to count its class."""
    estimator, target, held = study.learner.estimator, study.problem.target, study.held_out
    weights = merged_copies(study.problem, study.test).target.weights_in_table(held.weights)
    if target.n_classes and np.ptp(tilts := class_weights(estimator, target)):
        weights = tilts[held.target.labels] * (1 if weights is None else weights)
    return Judge(
        Learner(estimator, target, _scoring(held), seed=study.seed), held.weighted(weights)
    )


def _scoring(problem: Problem) -> str | None:
    return "neg_log_loss" if problem.target.n_classes else None
