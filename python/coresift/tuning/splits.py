"""The rows that each level trains and validates on."""

from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.validation import _num_samples

from coresift.kernels.arguments import Indices
from coresift.learners.estimators import seeded_cv, task_of, trainable_order
from coresift.learners.fitting import Examples
from coresift.learners.loss_names import is_ranker
from coresift.problem import Problem
from coresift.problem.copies import with_originals
from coresift.problem.splits import hold_out, splitter
from coresift.problem.whole_groups import whole_start
from coresift.support.silence import no_warnings
from coresift.tuning.levels import Level

VALIDATION_SHARE, MOST_VALIDATION_ROWS = 0.2, 20_000
Splits = list[tuple[Indices, Indices]]


def problem_of(estimator: Any, X: Any, y: Any, groups: Any) -> Problem:
    """Only the estimator may refuse X and y, so what we cannot read is left out."""
    numbers, task = np.arange(_num_samples(X))[:, None], task_of(estimator, "auto")
    problem = Problem.of(numbers, None, groups=groups)
    for table in (numbers, X):
        with suppress(TypeError, ValueError), no_warnings():
            problem = Problem.of(table, y, task, groups=groups)
    return replace(problem, has_whole_groups=is_ranker(estimator))


def validation_split(problem: Problem, seed: int) -> tuple[Indices, Indices]:
    size = min(round(VALIDATION_SHARE * len(problem)), MOST_VALIDATION_ROWS)
    if not len((split := hold_out(problem, size, seed)).validation):
        grouped = ", in their groups" * (problem.groups is not None)
        raise ValueError(f"no rows can be held out of the {len(problem)} samples{grouped}")
    return np.sort(split.training), split.validation


def real_splits(
    estimator: Any, cv: Any, table: Examples, problem: Problem, params: dict[str, Any], seed: int
) -> Splits:
    if cv is None:
        return [validation_split(with_originals(problem), seed)]
    if isinstance(cv, Integral) and table.groups is not None:
        cv, params = splitter(cv, problem), {"groups": table.groups}
    cv = check_cv(seeded_cv(cv, seed), table.y, classifier=is_classifier(estimator))
    rows = np.arange(len(problem))
    if splits := [(rows[own], rows[held]) for own, held in cv.split(table.X, table.y, **params)]:
        return splits
    raise ValueError("cv gave no splits")


def on_levels(
    estimator: Any, problem: Problem, splits: Splits, levels: list[Level], seed: int
) -> list[Splits]:
    """Each level's random rows include those of the level below."""
    parts: list[Splits] = [[] for _ in levels]
    for training, held in splits:
        own = problem.take(training)
        order = trainable_order(estimator, own, np.random.default_rng(seed), seed)
        for part, level in zip(parts, levels, strict=True):
            start = whole_start(order, own, round(level.rows * len(own)))
            part.append((training[np.sort(start)], held))
    return parts
