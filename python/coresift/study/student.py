"""A cheap version of the user's model, which errs on the same rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.estimators import cheap_copy, transformers_of
from coresift.learners.fits import Scores, score_model
from coresift.learners.learner import Learner
from coresift.learners.losses import UNKNOWN
from coresift.learners.outputs import chances_of, model_outputs, own_class_chances
from coresift.learners.smooth import SmoothModel, is_smooth
from coresift.learners.trees import Trees
from coresift.learners.views import known_model
from coresift.problem import Problem
from coresift.problem.features import TableEncoder
from coresift.problem.inputs import Inputs
from coresift.study import Study
from coresift.support.blocks import row_blocks
from coresift.support.copying import copy_of
from coresift.support.threads import in_threads

# On fewer cells, threads mostly wait for each other.
LEAST_THREADED_CELLS = 1_000_000
LEAST_STOPPED_TREES = 20
COMPONENTS, PROJECTION_ROWS = 48, 4000
PREDICTED_BLOCK_ROWS = 20_000


class Student(ABC):
    def __init__(self, study: Study, problem: Problem) -> None:
        self._study, self._target = study, problem.target

    @abstractmethod
    def outputs(self, kept: Indices, asked: Indices) -> Floats:
        """After a fit on the `kept` rows: numbers, or log chances with a column for each class."""

    def guesses(self, kept: Indices, asked: Indices) -> Floats:
        """Likewise: numbers, or the chance of each asked row's own class."""
        return (self._own_chances if self._target.n_classes else self.outputs)(kept, asked)

    def _own_chances(self, kept: Indices, asked: Indices) -> Floats:
        chances = chances_of(self.outputs(kept, asked))
        return chances[np.arange(len(asked)), self._target.labels[asked]]


def make_student(study: Study, problem: Problem, count: int) -> Student:
    if has_boosted_student(study.learner, problem):
        return BoostedStudent(study, problem)
    if is_smooth(study.learner, problem):
        return SmoothStudent(study, problem, count)
    return CopiedStudent(study, problem)


def stand_in_scores(study: Study, kept: Indices, count: int) -> Scores:
    """Of a student in the user's model's place, on the study's test rows."""
    outputs = make_student(study, study.problem, count).outputs(kept, study.test)
    classes = study.problem.target.classes
    model = known_model(classes, chances_of(outputs) if len(classes) else outputs)
    return score_model(study.learner, model, study.held_out)


def has_boosted_student(learner: Learner, problem: Problem) -> bool:
    return bool(learner.family.student_trees(0)) and not problem.is_wide_sparse


class SmoothStudent(Student):
    def __init__(self, study: Study, problem: Problem, count: int) -> None:
        super().__init__(study, problem)
        rows = study.memory.rows_of(problem)
        self._model = SmoothModel(study.features(rows, count), study.learner, problem, rows)

    def outputs(self, kept: Indices, asked: Indices) -> Floats:
        self._study.count_cheap_fit()
        return self._model.outputs(kept, asked)


class BoostedStudent(Student):
    """Our own booster, with trees like those of the user's."""

    def __init__(self, study: Study, problem: Problem) -> None:
        super().__init__(study, problem)
        learner = study.learner
        loss = learner.taught_loss if learner.loss == UNKNOWN else learner.loss
        self._trees = Trees(problem, problem.weights, study.n_jobs, loss)
        settings = learner.family.student_trees(self._target.n_classes)
        assert settings, "`has_boosted_student` was asked"
        if learner.stops_early and (lesson := study.lesson):
            # The model will stop no later than a teacher that has all the rows.
            trees = np.clip(lesson.reach / settings.rate, LEAST_STOPPED_TREES, settings.trees)
            settings = settings._replace(trees=round(trees))
        self._settings = loss.for_student(settings)
        if problem.new_targets is not None:
            # Targets without noise have more to teach.
            self._settings = self._settings._replace(trees=2 * self._settings.trees)

    def outputs(self, kept: Indices, asked: Indices) -> Floats:
        return self._trees.outputs(self._scores(kept, asked))

    def _own_chances(self, kept: Indices, asked: Indices) -> Floats:
        scores, labels = self._scores(kept, asked), self._target.labels[asked]
        if scores.ndim == 1:
            return expit(np.where(labels, scores, -scores))
        return chances_of(scores)[np.arange(len(asked)), labels]

    def _scores(self, kept: Indices, asked: Indices) -> np.ndarray:
        self._study.count_cheap_fit()
        n_jobs = self._study.n_jobs if len(kept) * self._trees.width >= LEAST_THREADED_CELLS else 1
        seed = self._study.seed + len(kept)
        [model] = self._trees.fit([(kept, kept[:0])], self._settings, seed, n_jobs)
        return self._trees.scores(model, asked, n_jobs)


class CopiedStudent(Student):
    """The user's model with cheaper settings."""

    def __init__(self, study: Study, problem: Problem) -> None:
        super().__init__(study, problem)
        learner, estimator = study.learner, cheap_copy(study.learner.estimator)
        is_projected = learner.family.is_projected and not problem.is_wide_sparse
        if is_projected and problem.width > 2 * COMPONENTS:
            problem = problem.with_inputs(_project(estimator, learner, problem, study.seed))
            estimator = copy_of(estimator[-1] if isinstance(estimator, Pipeline) else estimator)
        is_same = estimator is learner.estimator
        self._learner = learner if is_same else Learner(estimator, problem.target, seed=study.seed)
        self._problem = problem

    def outputs(self, kept: Indices, asked: Indices) -> Floats:
        classes = self._target.classes
        return self._ask(kept, asked, lambda model, part: model_outputs(model, part.given, classes))

    def _own_chances(self, kept: Indices, asked: Indices) -> Floats:
        return self._ask(kept, asked, own_class_chances)

    def _ask(self, kept: Indices, asked: Indices, read: Callable[[Any, Problem], Floats]) -> Floats:
        learner, problem, study = self._learner, self._problem, self._study
        if learner is study.learner:
            model = study.fit(problem.take(kept)).model
        else:
            study.count_cheap_fit()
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
        axes = PCA(min(COMPONENTS, *points.shape), svd_solver="randomized", random_state=seed)
        axes.fit(points)
        blocks = row_blocks(len(rows), points.shape[1])
        return np.vstack([axes.transform(seen(problem.take(rows[block]))) for block in blocks])
