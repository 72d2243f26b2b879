"""A search's front, scored exactly."""

from typing import NamedTuple

import numpy as np

from coresift.fitness import Fitness
from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.nsga2 import Front
from coresift.kernels.subsets import Subsets
from coresift.selectors.split import Split


class Scored(NamedTuple):
    members: list[Indices]
    """Rows of the whole table."""
    sizes: Indices
    searched: Floats
    """The scores that the search saw, which may be nudged or rounded."""
    training: Floats
    validation: Floats


def score_front(front: Front, fitness: Fitness, split: Split) -> Scored:
    """Leaves out members that failed, or whose exact training score a smaller one matches."""
    training, validation = fitness.report(Subsets.pack(front.subsets, len(split.training)))
    records = np.unique(np.maximum.accumulate(training), return_index=True)[1]
    if len(records) > 1 and training[0] == -np.inf:
        records = records[1:]
    members = [np.sort(split.training[front.subsets[nth]]) for nth in records]
    sizes = np.array([len(member) for member in members])
    return Scored(members, sizes, -front.errors[records], training[records], validation[records])
