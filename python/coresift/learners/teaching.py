"""What a model of all rows makes of each row: a number, or a chance for each class."""

import math
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import Ridge, RidgeClassifier

from coresift.kernels.arguments import Floats, Indices, as_floats, check_length
from coresift.kernels.boosting import Settings
from coresift.learners.calibration import Correction
from coresift.learners.estimators import cheap_copy, task_of
from coresift.learners.families import Family, Linear
from coresift.learners.learner import Learner
from coresift.learners.losses import SQUARED, Quantile
from coresift.learners.outputs import (
    LEAST_COUNTED_CHANCE,
    chances_of,
    class_positions,
    model_outputs,
)
from coresift.learners.trees import Trees
from coresift.problem import Problem
from coresift.problem.containers import as_array
from coresift.problem.coordinates import coordinates
from coresift.problem.features import SparseEncoder
from coresift.problem.strata import stratified_order
from coresift.problem.target import Target
from coresift.support.progress import Deadline
from coresift.support.threads import count_threads, in_threads

# `benches/large.py settings` measures these.
TREES, RATE, PENALTY, PATIENCE = 100, 0.2, 20.0, 10
# A student cannot learn more detail than its rows hold, so the trees grow with the rows to keep.
KEPT_ROWS_PER_LEAF, LEAST_LEAVES, USUAL_MOST_LEAVES = 55, 31, 127
# Once they reach that bound, or a larger model's, there are more, by this power of the rows.
TREE_POWER, MOST_TREES = 0.5, 400
# A thorough teacher has this many times the trees and leaves, at a lower rate.
THOROUGH_FACTOR, THOROUGH_RATE_SHARE = 2, 0.6
# Each tree sees half of the rows, within these bounds.
LEAST_DRAWN, MOST_DRAWN = 3000, 16_000
# The upper one for a thorough teacher, and for a quantile, which each row tells less about.
MOST_THOROUGHLY_DRAWN = 48_000
# In a row's prediction, the share of the boosters that saw it. More lets wrong labels through.
SEEN_SHARE = 0.45
STOPPING_ROWS = 5000
# A fold has at most this many rows, or this many for each one to keep.
MOST_TRAINING_ROWS, TRAINING_ROWS_PER_KEPT = 250_000, 10
# With more classes times features than this, a user's linear model teaches in the booster's place.
MOST_BOOSTED_WEIGHTS = 10_000
# Under a time limit, teaching may take this share of it.
TIME_SHARE = 0.5

Fold = tuple[Indices, Indices]


def teacher_settings(rows: int, classes: int, count: int, model_leaves: int = 0) -> Settings:
    """For a fit on `rows`, which is to guide a selection of `count`."""
    # A tree tells apart two halves of the classes.
    halvings = math.log2(max(classes, 2))
    wanted = max(count / max(classes - 1, 1) / KEPT_ROWS_PER_LEAF, LEAST_LEAVES)
    leaves = int(min(wanted, max(model_leaves, USUAL_MOST_LEAVES)))
    trees = min(TREES * (wanted / leaves) ** TREE_POWER, MOST_TREES)
    return Settings(
        trees=round(trees * halvings),
        rate=RATE * (leaves / LEAST_LEAVES * TREES / trees) ** 0.25,
        leaves=leaves,
        penalty=PENALTY * LEAST_LEAVES / leaves,
        drawn_rows=int(np.clip(rows / 2, LEAST_DRAWN, max(MOST_DRAWN, count / 4))),
        patience=round(PATIENCE * halvings),
    )


class Lesson(NamedTuple):
    predictions: Floats
    """For each row, a number or a chance for each class."""
    unseen: Floats | None = None
    """Each row's number or log chances from the models that did not train on it."""
    reach: float = math.inf
    """Of our booster, the trees that it stopped at times their rate."""


@dataclass(frozen=True)
class Teacher:
    """Models that each learn from a part of the rows, and predict them all."""

    seed: int
    n_jobs: int | None
    count: int
    """The rows to keep."""
    estimator: Any = None
    """The user's teacher, or predictions that they made. By default our booster."""
    learner: Learner | None = None
    """It sets the loss. If it is linear, it teaches where a table is too wide for trees."""
    folds: int = 2
    deadline: Deadline = field(default_factory=Deadline)
    is_thorough: bool = False
    """Whether to spend several times as much on it, since no row's own target will be kept."""

    def teach(self, problem: Problem, rows: Indices) -> Lesson:
        """For every row, from the targets of `rows` alone."""
        target = problem.target
        if self.estimator is not None and not hasattr(self.estimator, "fit"):
            return Lesson(_read_predictions(self.estimator, target))
        if target.n_classes == 1:
            return Lesson(np.ones((len(problem), 1)))
        everything = np.arange(len(problem))
        problem, estimator = self._choose(problem)
        folds = self._folds(problem, rows)
        saw = np.zeros((len(folds), len(problem)), bool)
        for marks, (training, _) in zip(saw, folds, strict=True):
            marks[training] = True
        outputs, reach = self._outputs(problem, estimator, folds, [everything] * len(folds), rows)
        unseen = _mean(outputs, ~saw | saw.all(axis=0))
        seen = _mean(outputs, saw | ~saw.any(axis=0)) if estimator is None else unseen
        blend = unseen + (1 - 1 / len(folds) if self.is_thorough else SEEN_SHARE) * (seen - unseen)
        if target.n_classes and estimator is not None:
            # Its outputs may be margins, on any scale.
            known = problem.take(rows)
            weights = known.target.weights_in_table(known.weights)
            blend = Correction.fit(blend[rows], known.target, weights)(blend)
        return Lesson(chances_of(blend) if target.n_classes else blend, unseen, reach)

    def out_of_fold(self, problem: Problem, is_trusted: np.ndarray | None = None) -> Floats:
        """Each row's outputs from a model that did not train on it, nor on any that is not trusted.

        A class's only row has to be trained on.
        """
        if problem.target.n_classes == 1:
            return np.zeros((len(problem), 1))
        (problem, estimator), rows = self._choose(problem), np.arange(len(problem))
        folds = self._folds(problem, rows, is_trusted)
        asked = [others for _, others in folds]
        outputs = np.concatenate(self._outputs(problem, estimator, folds, asked, rows)[0])
        return outputs[np.argsort(np.concatenate(asked))]

    def _choose(self, problem: Problem) -> tuple[Problem, Any]:
        """Where trees would be slow and weak, a linear teacher, after the table as it sees it."""
        target, learner = problem.target, self.learner
        if self.estimator is not None:
            return problem, self.estimator
        weights = target.n_classes * problem.width
        is_wide = problem.is_mostly_vectors or weights > MOST_BOOSTED_WEIGHTS
        if is_wide and learner and isinstance(learner.family, Linear) and not target.is_multilabel:
            return problem, cheap_copy(learner.estimator)
        if learner and not learner.taught_loss.follows_mean and is_wide:
            # Ridge would teach the mean.
            return problem, cheap_copy(learner.estimator) if problem.is_wide_sparse else None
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

    def _folds(
        self, problem: Problem, rows: Indices, is_trusted: np.ndarray | None = None
    ) -> list[Fold]:
        """Ascending rows to train on, with every class, and the others in a random order."""
        known = replace(problem.target.take(rows), stands_for=None)
        order = stratified_order(known, np.random.default_rng(self.seed))
        leaders = order[: np.count_nonzero(known.class_sizes) if known.n_classes else 1]
        turns = np.empty(len(rows), np.intp)
        turns[order] = np.arange(len(rows)) * self.folds // len(rows)
        if (units := problem.groups if problem.has_whole_groups else problem.originals) is not None:
            _, firsts, kinds = np.unique(units[rows], True, True)
            turns = turns[firsts][kinds]
        folds, most = [], max(MOST_TRAINING_ROWS, TRAINING_ROWS_PER_KEPT * self.count)
        for turn in np.unique(turns):
            is_training = (turns != turn) & (True if is_trusted is None else is_trusted[rows])
            is_training[order[is_training[order]][most:]] = False
            if known.n_classes:
                sizes = np.bincount(known.labels[is_training], minlength=known.n_classes)
                is_training[leaders[sizes[known.labels[leaders]] == 0]] = True
            is_training[leaders[0]] |= not is_training.any()
            folds.append((rows[is_training], rows[order[turns[order] == turn]]))
        return folds

    def _outputs(
        self,
        problem: Problem,
        estimator: Any,
        folds: list[Fold],
        asked: list[Indices],
        known: Indices,
    ) -> tuple[list[Floats], float]:
        """Each fold's model's outputs for the rows that it is asked about, and their reach."""
        if estimator is None:
            return self._boost(problem, folds, asked, known)
        task_of(estimator, problem.target.task)
        learner = Learner(estimator, problem.target, seed=self.seed)

        def outputs(nth: int) -> Floats:
            model = learner.fit(problem.take(folds[nth][0]))
            with learner.running():
                return model_outputs(model, problem.take(asked[nth]).given, problem.target.classes)

        return in_threads(outputs, range(len(folds)), self.n_jobs), math.inf

    def _boost(
        self, problem: Problem, folds: list[Fold], asked: list[Indices], known: Indices
    ) -> tuple[list[Floats], float]:
        target, shifts = problem.target, 0
        weights = target.weights_in_table(problem.weights)
        if target.n_classes and target.is_sample:
            # A rare class teaches more at full weight, so the classes' shares are put back after.
            sample = target.take(known)
            usual = sample.table_sizes.clip(1) / sample.class_sizes.clip(1)
            weights, shifts = weights / usual[target.labels], np.log(usual)
        loss = self.learner.taught_loss if self.learner else SQUARED
        trees, start = Trees(problem, weights, self.n_jobs, loss, known), self.deadline.elapsed
        turns = target.columns * math.ceil(len(folds) / count_threads(self.n_jobs))
        family = self.learner.family if self.learner else Family({})
        detail = self.count * family.teacher_detail
        settings = teacher_settings(len(folds[0][0]), target.n_classes, detail, family.leaves)
        settings = settings._replace(seconds=self.deadline.seconds_left * TIME_SHARE / turns)
        if self.is_thorough or isinstance(loss, Quantile):
            drawn = np.clip(len(folds[0][0]) / 2, LEAST_DRAWN, MOST_THOROUGHLY_DRAWN)
            settings = settings._replace(drawn_rows=int(drawn))
        if self.is_thorough:
            settings = settings._replace(
                trees=THOROUGH_FACTOR * settings.trees,
                rate=THOROUGH_RATE_SHARE * settings.rate,
                leaves=THOROUGH_FACTOR * settings.leaves,
                penalty=settings.penalty / THOROUGH_FACTOR,
                patience=THOROUGH_FACTOR * settings.patience,
            )
        pairs = [(training, others[:STOPPING_ROWS]) for training, others in folds]
        models = trees.fit(pairs, settings, self.seed, self.n_jobs)
        if self.deadline.elapsed - start >= settings.seconds:
            self.deadline.miss()
        outputs = [
            trees.outputs(trees.scores(model, rows, self.n_jobs)) + shifts
            for model, rows in zip(models, asked, strict=True)
        ]
        return outputs, settings.rate * max(one.trees for model in models for one in model)


def _mean(outputs: list[Floats], counts: np.ndarray) -> Floats:
    """For each row, over the folds' outputs that count for it."""
    shares = counts / counts.sum(axis=0)
    return reduce(np.add, ((fold.T * share).T for fold, share in zip(outputs, shares, strict=True)))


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
