"""A method that the size search no longer tries, but that pickles of release 0.2 may hold."""

import numpy as np

from coresift.problem import Problem
from coresift.problem.strata import essentials_first, even_order
from coresift.selectors.base import Context
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level


@top_level
class EvenSample(RandomSample):
    """Random rows, equally many of each class for as long as it has any."""

    def choose(self, problem: Problem, context: Context) -> Selection:
        order = even_order(problem.target, np.random.default_rng(context.seed))
        return Selection(
            essentials_first(order, problem.target, problem.always_keep)[: context.count]
        )
