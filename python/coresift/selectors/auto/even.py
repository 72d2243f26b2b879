"""The candidate for classes of very different sizes, once the teacher's rows level off."""

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.problem import Problem
from coresift.problem.strata import essentials_first, places_in_class
from coresift.selectors.base import Context, Selection
from coresift.selectors.random_sample import RandomSample
from coresift.support.naming import top_level


@top_level
class EvenSample(RandomSample):
    """Random rows, equally many of each class for as long as it has any."""

    def choose(self, problem: Problem, context: Context) -> Selection:
        return Selection(even_order(problem, context.seed)[: context.count])


def even_order(problem: Problem, seed: int) -> Indices:
    order = np.random.default_rng(seed).permutation(len(problem))
    if problem.target.n_classes:
        order = order[np.argsort(places_in_class(order, problem.target), kind="stable")]
    return essentials_first(order, problem.target, problem.always_keep)
