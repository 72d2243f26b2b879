"""The candidate for data that drifts."""

import numpy as np

from coresift.problem import Problem
from coresift.problem.strata import essentials_first
from coresift.selectors.base import Context
from coresift.selectors.representatives import Representatives
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level

# It looks back over this share of the rows, or over this many for each row that it keeps.
WINDOW_SHARE, LEAST_CHOICE = 0.25, 2


@top_level
class Recent(Representatives):
    """Representatives of the newest rows. Without times, the last rows are the newest."""

    def choose(self, problem: Problem, context: Context) -> Selection:
        times = np.arange(len(problem)) if problem.times is None else problem.times
        newest = np.argsort(times, kind="stable")[::-1]
        size = max(round(WINDOW_SHARE * len(problem)), LEAST_CHOICE * context.count)
        window = np.sort(essentials_first(newest, problem.target, problem.always_keep)[:size])
        return Selection(window[super().choose(problem.take(window), context).rows])
