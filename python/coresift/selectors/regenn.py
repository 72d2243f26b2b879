"""Edited nearest neighbours: a filter for noisy rows."""

import numpy as np
from scipy import stats

from coresift.problem import Problem
from coresift.problem.strata import rows_for_missing_classes
from coresift.selectors.base import Context
from coresift.selectors.neighbourhoods import NeighbourRule
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level_estimator

# A class that would keep less than this share of its rows is outnumbered, rather than noisy.
LEAST_CLASS_SHARE = 0.5


@top_level_estimator
class RegENN(NeighbourRule):
    """Drop the rows whose target their neighbours contradict.

    It removes noise rather than bulk, and chooses its own size. Inputs are scaled to [0, 1] for
    the selection. With class labels, a row goes when another class outvotes its own among its
    neighbours, which is Wilson's rule. A class that would lose most of its rows keeps them all.

    Parameters
    ----------
    alpha : float
        A row goes when its neighbours' mean target misses its own by more than `alpha` times their
        standard deviation. Lower values drop more.
    k : int
        Neighbours of each row.
    p : float
        The Minkowski exponent.
    task
    random_state : int, optional
        Unused, since nothing here is random.
    n_jobs
    scale, metric
        As in `SummarySample`.

    Attributes
    ----------
    sample_indices_, sample_weight_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> X = [[x] for x in range(30)]
    >>> y = [500.0 if x == 12 else x / 2 for x in range(30)]
    >>> sorted(set(range(30)) - set(RegENN().fit(X, y).sample_indices_))
    [12]

    References
    ----------
    Kordos and Blachnik, "Instance Selection with Neural Networks for Regression Problems", 2012.
    """

    alpha: float = 3.0

    def choose(self, problem: Problem, context: Context) -> Selection:
        target, (_, _, gaps, allowances) = problem.target, self._neighbourhoods(problem)
        if target.n_classes:
            excess = stats.mode(gaps, axis=1).count - (gaps == 0).sum(axis=1)
        else:
            excess = np.abs(gaps.mean(axis=1)) - allowances
        is_kept = (excess <= 0) | problem.always_keep
        if target.n_classes:
            staying = np.bincount(target.labels, is_kept)
            is_kept |= (staying < LEAST_CLASS_SHARE * target.class_sizes)[target.labels]
        kept, ranking = np.flatnonzero(is_kept), np.argsort(excess, kind="stable")
        return Selection(np.append(kept, rows_for_missing_classes(kept, target, ranking)))
