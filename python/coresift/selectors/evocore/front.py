"""From a search's front to the kept rows: its members' exact scores, and the choice among them."""

import contextlib
import warnings
from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.nsga2 import Front
from coresift.kernels.subsets import Subsets
from coresift.learners.metric import Metric
from coresift.problem import Problem
from coresift.problem.splits import Split
from coresift.problem.strata import essentials_first
from coresift.selectors.evocore.objective import Fitness

# A member is about as good as the best within this share of its score. Near a perfect score of 1
# that could double the errors, so it may add at most the second share to them.
TOLERANCE, ERROR_TOLERANCE = 0.01, 0.03
# Far below the whole table: by this much in a score such as F1, or by this share of a loss.
FAR_SCORE, FAR_LOSS = 0.015, 0.05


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


def choose_member(front: Scored, smallest_good: bool) -> int:
    """The member that should do best on new rows, or the smallest that is about as good.

    The best validation score mostly marks the luckiest member. So validation only measures
    how fast the training score's optimism grows with size, one slope for the whole front.
    """
    _, sizes, expected, training, validation = front
    usable = np.isfinite(training) & np.isfinite(validation)
    if usable.sum() > 2:
        optimism = training[usable] - validation[usable]
        growth = np.polyfit(np.log(sizes[usable]), optimism, 1)[0]
        expected = expected - max(growth, 0) / 2 * np.log(sizes / sizes[0])
    best = expected.max()
    tolerance = TOLERANCE * abs(best) if smallest_good and np.isfinite(best) else 0
    if 0 < training.max() <= 1:
        tolerance = min(tolerance, ERROR_TOLERANCE * (1 - training.max()))
    return int(np.argmax(expected >= best - tolerance))


def warn_if_far_below(front: Scored, nth: int, fitness: Fitness, rows: int, metric: Metric) -> None:
    """Fits all `rows` training rows. A gap must show on them too, as validation alone is noisy."""
    # The search has its result even if the estimator cannot take the whole table.
    training = validation = -np.inf
    with contextlib.suppress(Exception):
        [training], [validation] = fitness.report(Subsets.pack([np.arange(rows)], rows))
    far = FAR_SCORE if 0 <= validation <= 1 else FAR_LOSS * abs(validation)
    if front.training[nth] < training and front.validation[nth] < validation - far:
        warnings.warn(
            f"EvoCore's {front.sizes[nth]:,} rows have a validation {metric.name} of "
            f"{metric.sign * front.validation[nth]:.3g}, against {metric.sign * validation:.3g} "
            "for the whole table; pass keep with more rows than that",
            stacklevel=2,
        )
