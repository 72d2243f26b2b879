"""How long a larger fit would take, from timed smaller ones.

This only decides what is reported, never which rows are kept.
"""

import math

import numpy as np

from coresift.problem import Problem
from coresift.study import Study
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


def whole_fit_seconds(limit: float, study: Study, test: Problem) -> float:
    """Of a fit on the training rows and its score, closely enough to compare with `limit`."""
    rows, timings = len(study.training), []
    size = max(FIRST_ROWS, study.training.target.n_classes)
    while size * GROWTH <= min(rows, study.learner.kind.most_rows):
        with no_warnings():
            fit = study.fit_random(size)
            timings.append(
                (size, taken := 0 if fit.failure else fit.seconds + fit.on(test).seconds)
            )
        is_surely_short = 0 < taken * (rows / size) ** MOST_POWER < limit
        is_telling = len(timings) > 1 and taken > TELLING_SHARE * limit
        if is_surely_short or (is_telling and predict_seconds(timings, rows) > limit):
            break
        size *= GROWTH
    return predict_seconds(timings, rows) if timings else 0
