"""What a model of all rows makes of each row: a number, or a chance for each class."""

import math
from typing import Any

import numpy as np
from scipy.special import softmax

from coresift.kernels.arguments import Floats, Indices, as_floats, check_length
from coresift.learners.boosters import Part, fit_histogram_boosting, fit_lightgbm
from coresift.learners.calibration import Correction, model_outputs
from coresift.learners.estimators import task_of
from coresift.learners.learner import Learner
from coresift.learners.outputs import LEAST_COUNTED_CHANCE, class_positions
from coresift.problem import Problem
from coresift.problem.containers import as_array
from coresift.problem.features import CategoryCoder
from coresift.problem.scaling import Standardiser
from coresift.problem.strata import essentials_first, rows_for_missing_classes, stratified_order
from coresift.problem.target import Target
from coresift.support.blocks import row_blocks
from coresift.support.progress import Deadline
from coresift.support.silence import no_warnings
from coresift.support.threads import in_threads, limited_libraries

# In a row's prediction, the share of the booster that saw it. More lets wrong labels through.
OWN_SHARE = 0.4
STOPPING_ROWS, MOST_HALF_ROWS = 4000, 200_000
FOLDS = 5
# Under a time limit, teaching may take this share of it.
TEACHING_TIME_SHARE, TIMED_ROWS = 0.5, 2000


def teach(
    problem: Problem,
    teacher: Any,
    seed: int,
    n_jobs: int | None,
    rows: Indices | None = None,
    library: str = "",
) -> Floats:
    """For every row, from two teachers that each learn from half of `rows`, by default of all.

    `teacher` is None for the default booster, an estimator, or predictions that the user made.
    The default is from the user's own `library` if that is LightGBM.
    """
    target = problem.target
    if teacher is not None and not hasattr(teacher, "fit"):
        return _read_predictions(teacher, target)
    if target.n_classes == 1:
        return np.ones((len(problem), 1))
    halves = _halves(target, np.arange(len(problem)) if rows is None else rows, seed)
    outputs = _outputs_of(
        problem, teacher, [(halves[0], halves[1]), (halves[1], halves[0])], library, seed, n_jobs
    )
    share, own_share = np.full(len(problem), 0.5), OWN_SHARE if teacher is None else 0
    share[halves[0]] += own_share - 0.5
    share[halves[1]] -= own_share - 0.5
    if not target.n_classes:
        return share * outputs[0] + (1 - share) * outputs[1]
    blend = share[:, None] * outputs[0] + (1 - share[:, None]) * outputs[1]
    if teacher is not None:
        # Its outputs may be margins, on any scale.
        blend = Correction.fit(blend, target, problem.weights)(blend)
    return softmax(blend, axis=1)


def out_of_fold(
    problem: Problem,
    teacher: Any,
    seed: int,
    n_jobs: int | None,
    library: str,
    is_trusted: np.ndarray | None,
) -> Floats:
    """Each row's outputs from a teacher that did not train on it, nor on any that is not trusted.

    A class's only row has to be trained on.
    """
    target, rng = problem.target, np.random.default_rng(seed)
    if target.n_classes == 1:
        return np.zeros((len(problem), 1))
    rows = rng.permutation(len(problem))
    rows = rows[np.argsort(target.values[rows], kind="stable")]
    folds, pairs = [rng.permutation(rows[nth::FOLDS]) for nth in range(min(FOLDS, len(rows)))], []
    for fold in folds:
        others = rng.permutation(np.setdiff1d(rows, fold))
        own = others if is_trusted is None else others[is_trusted[others]]
        own = own[: 2 * MOST_HALF_ROWS]
        pairs.append(
            (np.append(own, rows_for_missing_classes(own, target, np.append(others, fold))), fold)
        )
    outputs = np.concatenate(
        _outputs_of(problem, teacher, pairs, library, seed, n_jobs, only_others=True)
    )
    return outputs[np.argsort(np.concatenate(folds))]


def _outputs_of(
    problem: Problem,
    teacher: Any,
    pairs: list[tuple[Indices, Indices]],
    library: str,
    seed: int,
    n_jobs: int | None,
    only_others: bool = False,
) -> list[Floats]:
    """For each pair of training rows and other rows, the outputs for all rows or for the others."""
    if teacher is None:
        # Encoded here, so that the threads do not each do it.
        problem.take(np.arange(1)).read(CategoryCoder)
    else:
        task_of(teacher, problem.target.task)
        learner = Learner(teacher, problem.target, seed=seed)

    def outputs(pair: tuple[Indices, Indices]) -> Floats:
        own, other = pair
        asked = other if only_others else np.arange(len(problem))
        if teacher is None:
            return _boost(problem, own, other, asked, library, seed)
        model = learner.fit(problem.take(np.sort(own)))
        with learner.running():
            return model_outputs(model, problem.take(asked).given, problem.target.classes)

    return in_threads(outputs, pairs, n_jobs)


def teachable_rows(
    problem: Problem, count: int, deadline: Deadline, seed: int, library: str
) -> Indices:
    """All rows, or as many as the default teacher should manage in time, going by a small trial."""
    if deadline.seconds == math.inf or len(problem) <= TIMED_ROWS:
        return np.arange(len(problem))
    order = stratified_order(problem.target, np.random.default_rng(seed))
    order, start = essentials_first(order, problem.target, problem.always_keep), deadline.elapsed
    teach(
        problem.take(order[: max(TIMED_ROWS, problem.target.n_classes)]),
        None,
        seed,
        1,
        library=library,
    )
    needed = (deadline.elapsed - start) * len(problem) / TIMED_ROWS / TEACHING_TIME_SHARE
    if deadline.is_late(needed):
        order = order[: max(int(len(order) * deadline.seconds_left / needed), count)]
    return np.sort(order)


def _halves(target: Target, rows: Indices, seed: int) -> list[Indices]:
    """Alike in their targets, and each in a random order. A class's only row is in both."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    rows = rows[np.argsort(target.values[rows], kind="stable")]
    halves = [rows[::2], rows[1::2] if len(rows) > 1 else rows]
    halves = [rng.permutation(half)[:MOST_HALF_ROWS] for half in halves]
    return [np.append(half, rows_for_missing_classes(half, target, rows)) for half in halves]


def _boost(
    problem: Problem, own: Indices, other: Indices, asked: Indices, library: str, seed: int
) -> Floats:
    """One booster's outputs for the `asked` rows. The `other` rows stop it early."""
    target, weights = problem.target, problem.weights
    # Gradients are float32, and stopping has an absolute tolerance, so numbers are standardised.
    scale = Standardiser.of(target.values)
    y = target.labels if target.n_classes else scale(target.values)

    def part(rows: Indices) -> Part:
        own = (
            weights[rows] / weights[rows].mean()
            if weights is not None and weights[rows].any()
            else None
        )
        return Part(problem.take(rows).read(CategoryCoder), y[rows], own)

    categorical = problem.inputs.encoder(CategoryCoder).categorical
    fit = fit_lightgbm if library == "lightgbm" else fit_histogram_boosting
    with limited_libraries(), no_warnings():
        model = fit(part(np.sort(own)), part(other[:STOPPING_ROWS]), target.task, categorical, seed)
        blocks = (part(asked[own]).X for own in row_blocks(len(asked), model.n_features_in_))
        outputs = np.concatenate(
            [model_outputs(model, X, np.arange(target.n_classes)) for X in blocks]
        )
    return outputs if target.n_classes else scale.undo(outputs)


def _read_predictions(predictions: Any, target: Target) -> Floats:
    given, classes = as_array(predictions), target.n_classes
    if given.ndim not in (1, 2):
        raise ValueError(f"teacher must be an estimator or its predictions, got {predictions!r}")
    check_length("teacher", len(given), len(target.values))
    if classes and given.ndim == 1 and (given.dtype.kind != "f" or classes != 2):
        chances = np.eye(classes)[class_positions(target.classes, given)] + LEAST_COUNTED_CHANCE
        return chances / chances.sum(axis=1, keepdims=True)
    values = as_floats("teacher", given).reshape(len(given), -1)
    values = np.hstack([1 - values, values]) if classes == 2 and values.shape[1] == 1 else values
    if values.shape[1] != max(classes, 1):
        wanted = f"a chance for each of the {classes} classes" if classes else "one number"
        raise ValueError(f"teacher must hold {wanted} for each row, but has shape {given.shape}")
    if not np.isfinite(values).all() or (classes and not ((values >= 0) & (values <= 1)).all()):
        raise ValueError(
            "teacher must hold " + ("chances from 0 to 1" if classes else "finite numbers")
        )
    return values if classes else values[:, 0]
