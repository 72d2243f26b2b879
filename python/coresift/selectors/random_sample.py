"""The baseline that every other method has to beat."""

import numpy as np

from coresift.kernels.arguments import Seed
from coresift.problem import Problem
from coresift.problem.strata import stratified_order
from coresift.problem.target import Task
from coresift.problem.whole_groups import random_group_order, whole_start
from coresift.selectors.base import Context, Selector
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level_estimator


@top_level_estimator
class RandomSample(Selector):
    """Keep random rows. Classes keep their shares, and at least one row each.

    Parameters
    ----------
    keep
    task, random_state

    Attributes
    ----------
    sample_indices_ : array
        The kept rows' positions, in ascending order.
    sample_weight_ : array or None
        Their weights, if `fit` was given any.
    task_ : str or None
        None if there was no target.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = RandomSample(keep=6).fit_resample(*load_iris(return_X_y=True))
    >>> y.tolist()
    [0, 0, 1, 1, 2, 2]
    """

    keeps_classes = keeps_sparse = takes_several_targets = _is_unbiased = True
    needs_target = False

    keep: float = 0.1
    task: Task = "auto"
    random_state: Seed = None

    def choose(self, problem: Problem, context: Context) -> Selection:
        rng = np.random.default_rng(context.seed)
        if problem.has_whole_groups:
            return Selection(whole_start(random_group_order(problem, rng), problem, context.count))
        return Selection(stratified_order(problem.target, rng)[: context.count])
