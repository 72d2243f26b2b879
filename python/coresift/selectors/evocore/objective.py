"""What EvoCore optimises: the fastest fitness that equals the learner."""

from typing import TypeAlias

import numpy as np

from coresift.learners.learner import Learner
from coresift.learners.ridge import BatchedRidge, batched_settings
from coresift.learners.subset_scores import EstimatorFitness
from coresift.problem import Problem
from coresift.problem.splits import Split

# Both score subsets of a training table. Higher is better, and a failed fit is minus infinity.
Fitness: TypeAlias = BatchedRidge | EstimatorFitness


def build_fitness(problem: Problem, split: Split, learner: Learner, n_jobs: int | None) -> Fitness:
    """With no validation rows, it validates on the training rows."""
    training = problem.take(split.training)
    validation = problem.take(split.validation) if len(split.validation) else training
    if (settings := batched_settings(learner, problem)) is None:
        return EstimatorFitness(learner, training, validation, n_jobs)
    held_out = validation.features, validation.target
    ridge = BatchedRidge(
        training.features, training.target, settings, learner.scorer.scoring, n_jobs, held_out
    )
    ridge.always_keep = np.flatnonzero(training.always_keep)
    return ridge
