"""The random samples that kept rows are held against, and how large a one there is time to fit.

Times only decide what is reported, never which rows are kept.
"""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coresift.learners.fits import Scores
from coresift.study import Study, Trial
from coresift.support.silence import no_warnings
from coresift.support.tasks import Task

# At first, the samples of the kept size hold about this many times the table's rows, within bounds.
SAMPLED_PASSES, LEAST_SAMPLES, USUAL_SAMPLES = 1.0, 3, 4
# The larger samples' sizes differ by a factor, and the first is at least so much above the kept.
GROWTH, LEAST_GROWTH = 3, 1.6
# A fit may take this long, or this many times as long as the selection did.
SECONDS, SELECTIONS = 10, 8
FIRST_TIMED_ROWS, TIMED_GROWTH = 250, 2
# Time is taken to grow with a power of the rows between these.
LEAST_POWER, MOST_POWER = 1, 3
# A fit this short, as a share of the limit, is mostly overhead and shows no trend.
TELLING_SHARE = 0.03


class Larger(NamedTuple):
    samples: list[Scores]
    why_not_whole: str


def equal_samples(study: Study, size: int) -> list[Trial]:
    wanted = SAMPLED_PASSES * study.training.target.random_rows // size
    numbers = range(int(np.clip(wanted, LEAST_SAMPLES, USUAL_SAMPLES)))
    return [study.random_trial(size, number) for number in numbers]


def larger_samples(study: Study, first: Scores, selecting: Callable[[], float]) -> Larger:
    """Ever larger ones than `first`, up to the whole table. `selecting` gives its seconds."""
    target, family, done = study.training.target, study.learner.family, [first]
    sizes = _sizes(study, first.size)
    while sizes:
        limit, last = max(SECONDS, SELECTIONS * selecting()), done[-1]
        power = family.time_power
        batch = [size for size in sizes if last.fit_seconds * (size / last.size) ** power < limit]
        # One timing tells little, so the next size gets the benefit of the doubt.
        doubt = 4 if len(done) == 1 and len(sizes) > 1 else 1
        timings = [(one.size, one.fit_seconds) for one in done]
        if not batch and predict_seconds(timings, sizes[0]) > doubt * limit:
            seconds = predict_seconds(timings, target.table_rows)
            return Larger(done[1:], f"smaller fits predict {seconds:,.0f} s for it")
        for scores in study.evaluate([study.random_trial(size) for size in batch or sizes[:1]]):
            if not scores.is_known:
                failure = scores.failure or "no score"
                return Larger(done[1:], f"the model failed on {scores.size:,} rows: {failure}")
            done.append(scores)
            sizes.pop(0)
    if target.table_rows > target.random_rows:
        return Larger(done[1:], "it is too large to load")
    return Larger(done[1:], "it would need gigabytes" * (target.table_rows > family.most_rows))


def _sizes(study: Study, least: float) -> list[int]:
    """They count down from the largest, so they can be fitted before the kept size is known."""
    most = int(min(study.training.target.random_rows, study.learner.family.most_rows))
    steps = int(max(math.log(most / least / LEAST_GROWTH, GROWTH), 0))
    return [round(most / GROWTH**step) for step in range(steps, -1, -1) if most > least]


def look_ahead(study: Study, size: int | None) -> None:
    """Let spare threads begin on the verdict's samples, which do not depend on the selection.

    Without a `size`, the selection fits nearly the whole table itself, so there is time for it.
    """
    start = time.monotonic()

    def fit_samples() -> None:
        if size is None:
            sizes = _sizes(study, len(study.training) / GROWTH**3)
            study.start([study.random_trial(size) for size in sizes])
        elif (first := study.evaluate([study.random_trial(size)])[0]).is_known:
            study.start(equal_samples(study, size))
            larger_samples(study, first, lambda: time.monotonic() - start)

    if study.n_jobs > 1:
        study.memory.tasks.start([Task(fit_samples, is_aside=True)])


def predict_seconds(timings: list[tuple[int, float]], rows: int) -> float:
    """From the last two of some sizes and their seconds."""
    size, taken = timings[-1]
    if len(timings) == 1 or not taken or not timings[-2][1] or size == timings[-2][0]:
        return taken * rows / size
    step, earlier = size / timings[-2][0], timings[-2][1]
    power = float(np.clip(math.log(taken / earlier, step), LEAST_POWER, MOST_POWER))
    # Only the growing part is scaled up, since a small fit's time is largely fixed.
    growing = max(taken - earlier, 0) / (1 - step**-power)
    return taken + growing * ((rows / size) ** power - 1)


def whole_fit_seconds(limit: float, study: Study) -> float:
    """Of a fit on the candidates and its score, closely enough to compare with `limit`."""
    rows, family, timings = len(study.training), study.learner.family, []
    size = max(FIRST_TIMED_ROWS, study.training.target.n_classes)
    while size * TIMED_GROWTH <= min(rows, family.most_rows):
        with no_warnings():
            [scores] = study.evaluate([study.random_trial(size)])
        timings.append((size, taken := 0 if scores.failure else scores.seconds))
        is_surely_short = 0 < taken * (rows / size) ** family.time_power < limit
        is_telling = len(timings) > 1 and taken > TELLING_SHARE * limit
        if is_surely_short or (is_telling and predict_seconds(timings, rows) > limit):
            break
        size *= TIMED_GROWTH
    return predict_seconds(timings, rows) if timings else 0
