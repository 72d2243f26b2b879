"""A cheap version of the user's model, which errs on the same rows."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, Protocol

import numpy as np
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.boosting import Settings
from coresift.learners.calibration import model_outputs
from coresift.learners.estimators import cheap_copy, transformers_of
from coresift.learners.kinds import (
    LEAF_ROWS,
    LEAVES,
    RATE,
    count_trees,
    innermost,
    parameters_of,
    setting,
)
from coresift.learners.learner import Learner
from coresift.learners.losses import UNKNOWN, Loss
from coresift.learners.outputs import chances_of, own_class_chances
from coresift.learners.smooth import SmoothModel, is_smooth
from coresift.learners.trees import Trees
from coresift.problem import Problem
from coresift.problem.features import TableEncoder
from coresift.problem.inputs import Inputs
from coresift.study import Study
from coresift.support.blocks import row_blocks
from coresift.support.copying import copy_of
from coresift.support.threads import in_threads

# `benches/large.py settings` measures these. Quantiles and counts get twice the trees.
TREES, MOST_RATE, MOST_LEAVES, MOST_DRAWN = 40, 0.25, 64, 10_000
# A forest's mean of trees falls short of its rows' extremes, and so does a booster that ends early.
FOREST = Settings(trees=20, rate=0.17, leaves=31, penalty=1.0, least_rows=5, drawn_rows=MOST_DRAWN)
# Where the user's booster does not say.
USUAL_RATE, USUAL_DEPTH, USUAL_LEAF_ROWS = 0.1, 6, 5
# On fewer cells, threads mostly wait for each other.
LEAST_THREADED_CELLS = 1_000_000
# These spend their time on distances or products, which principal components keep.
PROJECTED_KINDS = ("kernel", "neighbours", "network")
COMPONENTS, PROJECTION_ROWS = 48, 4000
PREDICTED_BLOCK_ROWS = 20_000


class Student(Protocol):
    def outputs(self, kept: Indices, asked: Indices) -> Floats:
        """After a fit on the `kept` rows: numbers, or log chances with a column for each class."""

    def guesses(self, kept: Indices, asked: Indices) -> Floats:
        """Likewise: numbers, or the chance of each asked row's own class."""


def make_student(study: Study, problem: Problem, count: int) -> Student:
    return make_stand_in(study, problem, count) or CopiedStudent(study, problem)


def make_stand_in(
    study: Study, problem: Problem, count: int
) -> "BoostedStudent | SmoothStudent | None":
    """A student of our own, which never fits the user's model."""
    if has_boosted_student(study.learner, problem):
        return BoostedStudent(study, problem)
    return SmoothStudent(study, problem, count) if is_smooth(study.learner, problem) else None


def has_boosted_student(learner: Learner, problem: Problem) -> bool:
    is_forest = learner.kind.name == "forest" and "bootstrap" in learner.kind.marks
    return (learner.kind.name == "boosting" or is_forest) and not problem.is_wide_sparse


class SmoothStudent:
    def __init__(self, study: Study, problem: Problem, count: int) -> None:
        rows, self._study, self._target = study.rows_of(problem), study, problem.target
        self._model = SmoothModel(study.features(rows, count), study.learner, problem, rows)

    def outputs(self, kept: Indices, asked: Indices) -> Floats:
        self._study.other_fits += 1
        return self._model.outputs(kept, asked)

    def guesses(self, kept: Indices, asked: Indices) -> Floats:
        outputs, target = self.outputs(kept, asked), self._target
        return (
            chances_of(outputs)[np.arange(len(asked)), target.labels[asked]]
            if target.n_classes
            else outputs
        )


class BoostedStudent:
    """Our own booster, with trees like those of the user's."""

    def __init__(self, study: Study, problem: Problem) -> None:
        loss = study.learner.taught_loss if study.learner.loss == UNKNOWN else study.learner.loss
        self._trees, self._target = (
            Trees(problem, problem.weights, study.n_jobs, loss),
            problem.target,
        )
        self._settings = _like(
            parameters_of(innermost(study.learner.estimator)), self._target.n_classes, loss
        )
        if study.learner.kind.name == "forest":
            self._settings = FOREST._replace(trees=FOREST.trees * _factor(self._target.n_classes))
        if problem.new_targets is not None:
            # Targets without noise have more to teach.
            self._settings = self._settings._replace(trees=2 * self._settings.trees)
        self._study = study

    def outputs(self, kept: Indices, asked: Indices) -> Floats:
        return self._trees.outputs(self._scores(kept, asked))

    def guesses(self, kept: Indices, asked: Indices) -> Floats:
        if not self._target.n_classes:
            return self.outputs(kept, asked)
        scores, labels = self._scores(kept, asked), self._target.labels[asked]
        if scores.ndim == 1:
            return expit(np.where(labels, scores, -scores))
        return chances_of(scores)[np.arange(len(asked)), labels]

    def _scores(self, kept: Indices, asked: Indices) -> np.ndarray:
        self._study.other_fits += 1
        n_jobs = self._study.n_jobs if len(kept) * self._trees.width >= LEAST_THREADED_CELLS else 1
        [model] = self._trees.fit(
            [(kept, kept[:0])], self._settings, self._study.seed + len(kept), n_jobs
        )
        return self._trees.scores(model, asked, n_jobs)


def _factor(classes: int) -> int:
    """A tree tells apart two halves of the classes, so many classes need more trees."""
    return max(round(math.log2(classes)) - 1, 2) if classes > 2 else 1


def _like(parameters: dict[str, Any], classes: int, loss: Loss) -> Settings:
    """Few trees that get as far as the user's many, and are of their size."""

    def positive(names: Sequence[str], default: float) -> Any:
        value = setting(parameters, names, default)
        return value if isinstance(value, Real) and float(value) > 0 else default

    leaves = positive(LEAVES, 2**USUAL_DEPTH)
    depth = min(positive(("max_depth", "depth"), USUAL_DEPTH), USUAL_DEPTH)
    reach, least = positive(RATE, USUAL_RATE) * count_trees(parameters), positive(LEAF_ROWS, 1)
    return Settings(
        trees=TREES * (2 if loss.name in ("quantile", "tweedie") else _factor(classes)),
        # Long steps would learn the noise of small counts, and then choose rows against it.
        rate=min(reach / TREES, MOST_RATE) / (2 if loss.name == "tweedie" else 1),
        leaves=int(np.clip(min(leaves, 2**depth), 2, MOST_LEAVES)),
        penalty=1.0,
        least_rows=max(int(least), USUAL_LEAF_ROWS),
        drawn_rows=MOST_DRAWN,
    )


class CopiedStudent:
    """The user's model with cheaper settings."""

    def __init__(self, study: Study, problem: Problem) -> None:
        learner, self._study = study.learner, study
        estimator = cheap_copy(learner.estimator)
        is_projected = learner.kind.name in PROJECTED_KINDS and not problem.is_wide_sparse
        if is_projected and problem.width > 2 * COMPONENTS:
            problem = problem.with_inputs(_project(estimator, learner, problem, study.seed))
            estimator = copy_of(estimator[-1] if isinstance(estimator, Pipeline) else estimator)
        is_same = estimator is learner.estimator
        self._learner = learner if is_same else Learner(estimator, problem.target, seed=study.seed)
        self._problem = problem

    def outputs(self, kept: Indices, asked: Indices) -> Floats:
        return self._ask(
            kept, asked, lambda model, part: model_outputs(model, part.given, part.target.classes)
        )

    def guesses(self, kept: Indices, asked: Indices) -> Floats:
        if not self._problem.target.n_classes:
            return self._ask(kept, asked, self._learner.predict)
        return self._ask(
            kept, asked, lambda model, part: own_class_chances(model, part.given, part.target)
        )

    def _ask(self, kept: Indices, asked: Indices, read: Callable[[Any, Problem], Floats]) -> Floats:
        learner, problem, study = self._learner, self._problem, self._study
        if learner is study.learner:
            if (fit := study.fit(problem.take(kept))).failure:
                raise fit.failure
            model = fit.model
        else:
            study.other_fits += 1
            model = learner.fit(problem.take(kept))

        def guess(rows: Indices) -> Floats:
            with learner.running():
                return read(model, problem.take(rows))

        blocks = np.array_split(asked, -(-len(asked) // PREDICTED_BLOCK_ROWS))
        return np.concatenate(in_threads(guess, blocks, study.n_jobs))


def _project(estimator: Any, learner: Learner, problem: Problem, seed: int) -> Floats:
    """The leading principal components of what the final step sees, a block of rows at a time."""
    rows, transformers = np.arange(len(problem)), transformers_of(estimator)
    sample = problem.take(np.sort(np.random.default_rng(seed).permutation(rows)[:PROJECTION_ROWS]))

    def seen(part: Problem) -> Floats:
        if transformers is None:
            return part.features
        return Inputs(transformers.transform(part.given)).read(TableEncoder)

    with learner.running():
        if transformers is not None:
            transformers.fit(sample.given, sample.target.given)
        points = seen(sample)
        axes = PCA(min(COMPONENTS, *points.shape), svd_solver="randomized", random_state=seed).fit(
            points
        )
        blocks = row_blocks(len(rows), points.shape[1])
        return np.vstack([axes.transform(seen(problem.take(rows[block]))) for block in blocks])
