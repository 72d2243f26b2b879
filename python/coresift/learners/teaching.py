"""What a model of all rows makes of each row: a number, or a chance for each class."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import Ridge, RidgeClassifier

from coresift.kernels.arguments import Floats, Indices, as_floats, check_length
from coresift.learners.boosters import QUICK, Booster, Part
from coresift.learners.calibration import Correction, model_outputs
from coresift.learners.estimators import task_of
from coresift.learners.learner import Learner
from coresift.learners.outputs import LEAST_COUNTED_CHANCE, class_positions
from coresift.learners.student import cheap_copy
from coresift.problem import Problem
from coresift.problem.containers import as_array
from coresift.problem.coordinates import coordinates
from coresift.problem.features import CategoryCoder, SparseEncoder
from coresift.problem.scaling import Standardiser
from coresift.problem.strata import essentials_first, rows_for_missing_classes, stratified_order
from coresift.problem.target import Target
from coresift.support.blocks import row_blocks
from coresift.support.progress import Deadline
from coresift.support.silence import no_warnings
from coresift.support.threads import in_threads, limited_libraries

# In a row's prediction, the share of the booster that saw it. More lets wrong labels through.
OWN_SHARE = 0.4
STOPPING_ROWS, MOST_TRAINING_ROWS = 4000, 200_000
THOROUGH_FOLDS, SCORING_FOLDS = 4, 5
# With more classes times features than this, a user's linear model teaches in the booster's place.
MOST_HISTOGRAMS = 10_000
# Under a time limit, teaching may take this share of it.
TEACHING_TIME_SHARE, TIMED_ROWS = 0.5, 2000


def teach(
    problem: Problem,
    teacher: Any,
    seed: int,
    n_jobs: int | None,
    rows: Indices | None = None,
    booster: Booster = QUICK,
) -> Floats:
    """For every row, from teachers that each learn from a part of `rows`, by default of all.

    `teacher` is None for `booster`, an estimator, or predictions that the user made.
    """
    target = problem.target
    if teacher is not None and not hasattr(teacher, "fit"):
        return _read_predictions(teacher, target)
    if target.n_classes == 1:
        return np.ones((len(problem), 1))
    if teacher is None:
        problem, teacher = _linear_teacher(problem, booster)
    if teacher is None and target.columns > 1:
        parts = (
            replace(problem, target=Target(own, own, target.classes)) for own in target.values.T
        )
        return np.column_stack([teach(own, None, seed, n_jobs, rows, booster) for own in parts])
    rows = np.arange(len(problem)) if rows is None else rows
    pairs = _folds(target, rows, THOROUGH_FOLDS if booster.is_thorough else 2, seed)
    outputs = _outputs_of(problem, teacher, pairs, booster, seed, n_jobs)
    saw = np.zeros((len(pairs), len(problem)), bool)
    for marks, (own, _) in zip(saw, pairs, strict=True):
        marks[own] = True
    seers, own_share = saw.sum(axis=0), OWN_SHARE if teacher is None else 0
    shares = np.where(
        saw, own_share / seers.clip(1), (1 - own_share) / (len(pairs) - seers).clip(1)
    )
    shares[:, (seers == 0) | (seers == len(pairs))] = 1 / len(pairs)
    blend = np.einsum("ki,ki...->i...", shares, outputs)
    if not target.n_classes:
        return blend
    if teacher is not None:
        # Its outputs may be margins, on any scale.
        blend = Correction.fit(blend, target, target.weights_in_table(problem.weights))(blend)
    return softmax(blend, axis=1)


def out_of_fold(
    problem: Problem,
    teacher: Any,
    seed: int,
    n_jobs: int | None,
    booster: Booster,
    is_trusted: np.ndarray | None,
) -> Floats:
    """Each row's outputs from a teacher that did not train on it, nor on any that is not trusted.

    A class's only row has to be trained on.
    """
    if problem.target.n_classes == 1:
        return np.zeros((len(problem), 1))
    if teacher is None:
        problem, teacher = _linear_teacher(problem, booster)
    pairs = _folds(problem.target, np.arange(len(problem)), SCORING_FOLDS, seed, is_trusted)
    outputs = np.concatenate(
        _outputs_of(problem, teacher, pairs, booster, seed, n_jobs, only_others=True)
    )
    return outputs[np.argsort(np.concatenate([fold for _, fold in pairs]))]


def _linear_teacher(problem: Problem, booster: Booster) -> tuple[Problem, Any]:
    """Where trees would be slow and weak, a linear teacher, after the table as it sees it."""
    target = problem.target
    is_wide = problem.is_mostly_vectors or target.n_classes * problem.width > MOST_HISTOGRAMS
    if is_wide and booster.linear is not None and not target.is_multilabel:
        return problem, cheap_copy(booster.linear)
    if not problem.is_mostly_vectors:
        return problem, None
    if problem.is_wide_sparse:
        problem = problem.given_as(SparseEncoder)
        penalty = (problem.given.data**2).sum() / len(problem) or 1.0
    else:
        problem, penalty = problem.with_inputs(coordinates(problem, 0)), 1.0
    # Labels are taught as numbers from 0 to 1.
    problem = replace(problem, target=replace(target, is_multilabel=False))
    return problem, (RidgeClassifier if target.n_classes else Ridge)(float(penalty), tol=1e-2)


def _outputs_of(
    problem: Problem,
    teacher: Any,
    pairs: list[tuple[Indices, Indices]],
    booster: Booster,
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
            return _boost(problem, own, other, asked, booster, seed)
        model = learner.fit(problem.take(np.sort(own)))
        with learner.running():
            return model_outputs(model, problem.take(asked).given, problem.target.classes)

    return in_threads(outputs, pairs, n_jobs)


def teachable_rows(
    problem: Problem, count: int, deadline: Deadline, seed: int, booster: Booster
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
        booster=booster,
    )
    needed = (deadline.elapsed - start) * len(problem) / TIMED_ROWS / TEACHING_TIME_SHARE
    if deadline.is_late(needed):
        order = order[: max(int(len(order) * deadline.seconds_left / needed), count)]
    return np.sort(order)


def _folds(
    target: Target, rows: Indices, count: int, seed: int, is_trusted: np.ndarray | None = None
) -> list[tuple[Indices, Indices]]:
    """The rows to train on and the others, alike in their targets. Each trains on every class."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    rows = rows[np.lexsort(target.values[rows].reshape(len(rows), -1).T)]
    folds, pairs = [rng.permutation(rows[nth::count]) for nth in range(min(count, len(rows)))], []
    for nth in reversed(range(len(folds))):
        others = np.concatenate([*folds[:nth], *folds[nth + 1 :], rows[:0]])
        own = (others if is_trusted is None else others[is_trusted[others]])[:MOST_TRAINING_ROWS]
        lacking = rows_for_missing_classes(own, target, np.append(others, rows))
        pairs.append((np.append(own, lacking), folds[nth]))
    return pairs


def _boost(
    problem: Problem, own: Indices, other: Indices, asked: Indices, booster: Booster, seed: int
) -> Floats:
    """One booster's outputs for the `asked` rows. The `other` rows stop it early."""
    target, shifts = problem.target, np.zeros(problem.target.n_classes)
    weights = target.weights_in_table(problem.weights)
    if target.n_classes and target.stands_for is not None:
        # A rare class's rows teach more at full weight, so the classes' shares are put back after.
        usual = target.table_sizes.clip(1) / target.class_sizes.clip(1)
        weights, shifts = weights / usual[target.labels], np.log(usual)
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
    with limited_libraries(), no_warnings():
        model = booster.fit(
            part(np.sort(own)), part(other[:STOPPING_ROWS]), target.task, categorical, seed
        )
        blocks = (part(asked[own]).X for own in row_blocks(len(asked), model.n_features_in_))
        outputs = np.concatenate(
            [model_outputs(model, X, np.arange(target.n_classes)) for X in blocks]
        )
    return outputs + shifts if target.n_classes else scale.undo(outputs)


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
    if values.shape[1] != (classes or target.columns):
        wanted = f"a chance for each of the {classes} classes" if classes else "one number"
        wanted += " for each target" * (target.columns > 1)
        raise ValueError(f"teacher must hold {wanted} for each row, but has shape {given.shape}")
    if not np.isfinite(values).all() or (classes and not ((values >= 0) & (values <= 1)).all()):
        raise ValueError(
            "teacher must hold " + ("chances from 0 to 1" if classes else "finite numbers")
        )
    return values if classes or target.columns > 1 else values[:, 0]
