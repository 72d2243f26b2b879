"""A search's front, scored exactly."""

from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.nsga2 import Front
from coresift.kernels.subsets import Subsets
from coresift.learners.subset_scores import Fitness
from coresift.problem import Problem
from coresift.problem.splits import Split
from coresift.problem.strata import essentials_first


class Scored(NamedTuple):
    members: list[Indices]
    """Rows of the whole table."""
    sizes: Indices
    searched: Floats
    """The scores that the search saw, which may be nudged or rounded."""
    training: Floats
    validation: Floats


def with_forced_rows(front: Front, training: Problem, most: int) -> Front:
    """The members with the rows that must be kept, and of those of one size only the best."""
    if not len(forced := np.flatnonzero(training.always_keep)):
        return front
    members = [
        essentials_first(np.union1d(subset, forced), training.target, training.always_keep)[:most]
        for subset in front.subsets[::-1]
    ]
    best = np.unique([len(member) for member in members], return_index=True)[1]
    return Front([members[nth] for nth in best], front.errors[::-1][best])


def score_front(front: Front, fitness: Fitness, split: Split) -> Scored:
    """Leaves out members that failed, or whose exact training score a smaller one matches."""
    training, validation = fitness.report(Subsets.pack(front.subsets, len(split.training)))
    records = np.unique(np.maximum.accumulate(training), return_index=True)[1]
    if len(records) > 1 and training[0] == -np.inf:
        records = records[1:]
    members = [np.sort(split.training[front.subsets[nth]]) for nth in records]
    sizes = np.array([len(member) for member in members])
    return Scored(members, sizes, -front.errors[records], training[records], validation[records])
