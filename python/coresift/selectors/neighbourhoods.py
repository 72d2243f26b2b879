"""What RegENN and RegCNN share: each row's neighbourhood."""

from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, check_count
from coresift.kernels.neighbours import knn
from coresift.problem import Problem
from coresift.problem.scaling import scale_to_unit


class Neighbourhoods(NamedTuple):
    inputs: Floats
    targets: Floats
    """Scaled to [0, 1], or class numbers."""
    gaps: Floats
    """Each neighbour's target less the row's own, so that equal targets give exactly 0."""


def find_neighbourhoods(problem: Problem, k: int, p: float, n_jobs: int | None) -> Neighbourhoods:
    k = min(check_count("k", k), len(problem) - 1)
    inputs, target = scale_to_unit(problem.features), problem.target
    targets = target.values if target.n_classes else scale_to_unit(target.values)
    # A lone row is its own neighbour.
    neighbours = knn(inputs, k, p=p, n_jobs=n_jobs)[1] if k else np.zeros((1, 1), np.intp)
    return Neighbourhoods(inputs, targets, targets[neighbours] - targets[:, None])
