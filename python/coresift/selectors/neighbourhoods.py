"""What the rules on neighbours share: the rows as points, and each row's neighbourhood."""

from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, check_count
from coresift.kernels.neighbours import Metric, check_metric, directions, knn
from coresift.problem import Problem
from coresift.problem.coordinates import scaled_to_unit
from coresift.problem.scaling import scale_to_unit


class Neighbourhoods(NamedTuple):
    targets: Floats
    """Scaled to [0, 1], or class numbers."""
    gaps: Floats
    """Each neighbour's target less the row's own, so that equal targets give exactly 0."""


def scaled_inputs(problem: Problem, p: float, scale: bool, metric: Metric) -> Floats:
    """Points whose Minkowski distances order the neighbours as `metric` does."""
    check_metric(metric, p)
    if metric == "cosine":
        return directions("X", problem.features)
    return scaled_to_unit(problem, scale)


def find_neighbourhoods(
    problem: Problem, inputs: Floats, k: int, p: float, n_jobs: int | None
) -> Neighbourhoods:
    k = min(check_count("k", k), len(problem) - 1)
    target = problem.target
    targets = target.values if target.n_classes else scale_to_unit(target.values)
    # A lone row is its own neighbour.
    neighbours = knn(inputs, k, p=p, n_jobs=n_jobs)[1] if k else np.zeros((1, 1), np.intp)
    return Neighbourhoods(targets, targets[neighbours] - targets[:, None])
