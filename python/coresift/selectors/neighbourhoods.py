"""What the methods on neighbours share: the rows as points, and each row's neighbourhood."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Seed, check_count, check_not_negative
from coresift.kernels.neighbours import Distance, check_metric, directions, knn
from coresift.problem import Problem
from coresift.problem.coordinates import scaled_to_unit
from coresift.problem.scaling import scale_to_unit
from coresift.problem.target import Task
from coresift.selectors.base import Selector


def scaled_inputs(problem: Problem, p: float, scale: bool, metric: Distance) -> Floats:
    """Points whose Minkowski distances order the neighbours as `metric` does."""
    check_metric(metric, p)
    if metric == "cosine":
        return directions("X", problem.features)
    return scaled_to_unit(problem, scale)


class Neighbourhoods(NamedTuple):
    inputs: Floats
    targets: Floats
    """Scaled to [0, 1], or class numbers."""
    gaps: Floats
    """Each neighbour's target less the row's own, so that equal targets give exactly 0."""
    allowances: Floats
    """By how much a prediction may miss each row's target."""


@dataclass(eq=False, repr=False, kw_only=True)
class NeighbourRule(Selector):
    """A method that judges each row by its neighbours' targets, and so chooses its own size."""

    keeps_classes = builds_around = True

    alpha: float = 1.0
    k: int = 9
    p: float = 2.0
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    scale: bool = True
    metric: Distance = "euclidean"

    def _neighbourhoods(self, problem: Problem) -> Neighbourhoods:
        alpha, target = check_not_negative("alpha", self.alpha), problem.target
        inputs = scaled_inputs(problem, self.p, self.scale, self.metric)
        k = min(check_count("k", self.k), len(problem) - 1)
        targets = target.values if target.n_classes else scale_to_unit(target.values)
        # A lone row is its own neighbour.
        near = knn(inputs, k, p=self.p, n_jobs=self.n_jobs)[1] if k else np.zeros((1, 1), np.intp)
        gaps = targets[near] - targets[:, None]
        allowances = np.zeros(len(problem)) if target.n_classes else alpha * gaps.std(axis=1)
        return Neighbourhoods(inputs, targets, gaps, allowances)
