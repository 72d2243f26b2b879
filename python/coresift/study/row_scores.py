"""How hard each row is, and how doubtful its label or target."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

from coresift.kernels.arguments import Floats, Seed, draw_seed
from coresift.learners.calibration import Correction
from coresift.learners.estimators import task_of
from coresift.learners.teaching import Teacher
from coresift.problem import Problem
from coresift.problem.copies import with_originals
from coresift.problem.scaling import Standardiser
from coresift.problem.strata import stratified_order
from coresift.problem.target import Target, Task

# The second pass learns without the rows whose doubt was above this.
DOUBTED = 0.93
# A miss of this many times the typical one nearby has a doubt of a half.
DOUBTFUL_MISS = 4
# The trees are as detailed as for keeping one row in so many.
FOLDS, DETAIL_DIVISOR = 5, 10
CALIBRATED_ROWS = 20_000


def score_rows(
    X: Any,
    y: Any,
    *,
    estimator: Any = None,
    task: Task = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> pl.DataFrame:
    """Score how hard each row is, and how doubtful its label or target.

    Each row is predicted by models that trained neither on it nor on a copy of it. A second pass
    learns without the rows that the first doubted. In all, it costs about ten fits of the teacher.

    Parameters
    ----------
    X, y
        As in a selector's `fit`.
    estimator : estimator, optional
        The teacher, which sees the features as given. By default a booster.
    task : {"auto", "classification", "regression"}
    random_state : int, optional
    n_jobs : int, optional
        Threads. By default all cores.

    Returns
    -------
    polars.DataFrame
        One row for each of `X`. ``predicted`` is the teacher's label or number. ``difficulty`` is
        its loss: minus the log of the label's chance, or the absolute error. ``doubt`` runs from 0
        to 1. It is over a half where another class is likelier, or where the error is more than
        four times what is usual for similar rows.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(600, centers=[[0, 0], [9, 9]], random_state=0)
    >>> y[7] = 1 - y[7]
    >>> score_rows(X, y)["doubt"].arg_max()
    7
    """
    problem = with_originals(Problem.of(X, y, task_of(estimator, task)))
    return score_problem(problem, estimator, draw_seed(random_state), n_jobs)


def score_problem(
    problem: Problem, estimator: Any, seed: int, n_jobs: int | None, first: Floats | None = None
) -> pl.DataFrame:
    """With the `first` pass already made, the second has fewer folds too."""
    folds = FOLDS if first is None else 2
    target = (problem := problem.without_empty_classes()).target
    if target.columns != 1:
        raise ValueError(f"scoring rows needs one target, but there are {target.columns}")
    if len(problem) < 2:
        raise ValueError("scoring rows needs at least 2 of them, but the table has 1 sample")

    teacher = Teacher(seed, n_jobs, len(problem) // DETAIL_DIVISOR, estimator, folds=folds)
    first = teacher.out_of_fold(problem) if first is None else first
    teacher = replace(teacher, seed=(seed + 1) % 2**32)
    if target.n_classes:
        chances = _chances(with_second_pass(problem, first, teacher), target)
        predicted = target.classes[chances.argmax(axis=1)].tolist()
        doubt = _label_doubt(chances, target)
        difficulty = -np.log(chances[np.arange(len(chances)), target.labels].clip(1e-15))
    else:
        scale, predicted = Standardiser.of(target.values), first
        misses = np.abs(scale(target.values) - scale(predicted))
        usual = usual_misses(problem, misses, teacher)
        difficulty, doubt = misses * scale.spread, misses / (misses + DOUBTFUL_MISS * usual)
    return pl.DataFrame({"predicted": predicted, "difficulty": difficulty, "doubt": doubt})


def with_second_pass(problem: Problem, first: Floats, teacher: Teacher) -> Floats:
    """The mean of the `first` class scores and of those learned without the rows they doubt."""
    is_trusted = _label_doubt(_chances(first, problem.target), problem.target) < DOUBTED
    return (first + teacher.out_of_fold(problem, is_trusted)) / 2


def usual_misses(problem: Problem, misses: Floats, teacher: Teacher) -> Floats:
    # Logarithms, so that the few wild misses do not set what is usual.
    logs = np.log(misses + 0.1 * (np.median(misses) or 1e-9))
    problem = replace(problem, target=Target(logs, logs, problem.target.classes))
    return np.exp(replace(teacher, estimator=None).out_of_fold(problem))


def calibrated(scores: Floats, target: Target) -> Floats:
    rows = np.sort(stratified_order(target, np.random.default_rng(0))[:CALIBRATED_ROWS])
    return Correction.fit(scores[rows], target.take(rows), None)(scores)


def _chances(scores: Floats, target: Target) -> Floats:
    return softmax(calibrated(scores, target), axis=1)


def _label_doubt(chances: Floats, target: Target) -> Floats:
    """The likeliest other class's share of its own and the label's chances."""
    rows, others = np.arange(len(chances)), chances.copy()
    own, others[rows, target.labels] = chances[rows, target.labels], 0
    return others.max(axis=1) / (own + others.max(axis=1))
