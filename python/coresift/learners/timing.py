"""How long a larger fit would take, from timed smaller ones.

This only decides what is reported, never which rows are kept.
"""

import math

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


def predict_seconds(timings: list[tuple[int, float]], rows: int) -> float:
    """From the last two of some sizes and their seconds."""
    size, taken = timings[-1]
    if len(timings) == 1 or not taken or not timings[-2][1]:
        return taken * rows / size
    step, earlier = size / timings[-2][0], timings[-2][1]
    power = float(np.clip(math.log(taken / earlier, step), LEAST_POWER, MOST_POWER))
    # Only the growing part is scaled up, since a small fit's time is largely fixed.
    growing = max(taken - earlier, 0) / (1 - step**-power)
    return taken + growing * ((rows / size) ** power - 1)


def whole_fit_seconds(
    limit: float, learner: Learner, training: Problem, test: Problem, seed: int
) -> float:
    """Of a fit on `training` and its score on `test`, closely enough to compare with `limit`."""
    order = stratified_order(training.target, np.random.default_rng(seed))
    size, timings = max(FIRST_ROWS, training.target.n_classes), []
    while size * GROWTH <= len(training):
        with no_warnings():
            taken = learner.attempt(training.take(np.sort(order[:size])), test).seconds
        timings.append((size, taken))
        is_surely_short = 0 < taken * (len(training) / size) ** MOST_POWER < limit
        is_telling = len(timings) > 1 and taken > TELLING_SHARE * limit
        if is_surely_short or (is_telling and predict_seconds(timings, len(training)) > limit):
            break
        size *= GROWTH
    return predict_seconds(timings, len(training)) if timings else 0
