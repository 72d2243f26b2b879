"""How long a fit on a whole table would take, from timed fits on smaller samples.

This only decides what is reported, never which rows are kept.
"""

import numpy as np

from coresift.learners.learner import Learner
from coresift.problem import Problem
from coresift.problem.strata import stratified_order
from coresift.support.silence import no_warnings

FIRST_ROWS, GROWTH = 250, 2
# Time is taken to grow with a power of the rows between these.
LEAST_POWER, MOST_POWER = 1, 3
# A fit this short, as a share of the limit, is mostly overhead and shows no trend.
TELLING_SHARE = 0.03


def fits_within(
    seconds: float, learner: Learner, training: Problem, test: Problem, seed: int
) -> bool:
    """Whether a fit on all of `training`, and its score on `test`, should take under `seconds`."""
    order = stratified_order(training.target, np.random.default_rng(seed))
    size, earlier = max(FIRST_ROWS, training.target.n_classes), None
    while size * GROWTH <= len(training):
        with no_warnings():
            taken = learner.attempt(training.take(np.sort(order[:size])), test).seconds
        factor = len(training) / size
        if 0 < taken * factor**MOST_POWER < seconds:
            return True
        if earlier and taken > TELLING_SHARE * seconds:
            # Only the growing part is scaled up, since a small fit's time is largely fixed.
            power = np.clip(np.log(taken / earlier) / np.log(GROWTH), LEAST_POWER, MOST_POWER)
            growing = max(taken - earlier, 0) / (1 - GROWTH**-power)
            if taken + growing * (factor**power - 1) > seconds:
                return False
        size, earlier = size * GROWTH, taken
    return (earlier or 0) * GROWTH**2 < seconds
