"""A cheap version of the user's model, which errs on the same rows."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from coresift.kernels.arguments import Floats
from coresift.learners.kinds import own_kind, parameters_of, wrapped_by
from coresift.learners.learner import Learner
from coresift.problem import Problem
from coresift.problem.features import TableEncoder
from coresift.problem.inputs import Inputs
from coresift.support.blocks import row_blocks

# These spend their time on distances or products, which principal components keep.
PROJECTED_KINDS = ("kernel", "neighbours", "network")
COMPONENTS, PROJECTION_ROWS = 48, 4000


class Student(NamedTuple):
    learner: Learner
    problem: Problem
    """The rows as it sees them."""


def make_student(learner: Learner, problem: Problem, seed: int) -> Student:
    estimator = cheap_copy(learner.estimator)
    is_projected = learner.kind.name in PROJECTED_KINDS and not problem.is_wide_sparse
    if is_projected and problem.width > 2 * COMPONENTS:
        points = _project(estimator, learner, problem, seed)
        estimator = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        problem = problem.with_inputs(points)
    return Student(Learner(estimator, problem.target, seed=seed), problem)


def cheap_copy(estimator: Any) -> Any:
    """Without searches and calibration around it, and with its kind's cheaper settings."""
    own, inner = parameters_of(estimator), wrapped_by(estimator)
    if inner is None:
        changes = own_kind(estimator).cheaper(own)
        return clone(estimator).set_params(**changes) if changes else estimator
    if "cv" in own:
        return cheap_copy(inner)
    if isinstance(estimator, Pipeline):
        name = estimator.steps[-1][0]
    else:
        name = "regressor" if "regressor" in own else "estimator"
    return clone(estimator).set_params(**{name: cheap_copy(inner)})


def transformers_of(estimator: Any) -> Pipeline | None:
    """The steps of a pipeline that change the columns. Its samplers only change the rows."""
    steps = estimator.steps[:-1] if isinstance(estimator, Pipeline) else []
    transformers = [step for step in steps if hasattr(step[1], "transform")]
    return clone(Pipeline(transformers)) if transformers else None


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
