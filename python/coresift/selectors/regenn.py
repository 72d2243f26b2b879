"""Edited nearest neighbours: a filter for noisy rows."""

import numpy as np
from scipy import stats

from coresift.kernels.arguments import Seed, check_not_negative
from coresift.kernels.neighbours import Metric
from coresift.problem import Problem
from coresift.problem.strata import rows_for_missing_classes
from coresift.problem.target import Task
from coresift.selectors.base import Context, Selector
from coresift.selectors.neighbourhoods import find_neighbourhoods, scaled_inputs
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level

# A class that would keep less than this share of its rows is outnumbered, rather than noisy.
LEAST_CLASS_SHARE = 0.5


@top_level
class RegENN(Selector):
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

    keeps_classes = builds_around = True

    def __init__(
        self,
        *,
        alpha: float = 3.0,
        k: int = 9,
        p: float = 2.0,
        task: Task = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        scale: bool = True,
        metric: Metric = "euclidean",
    ) -> None:
        self.alpha = alpha
        self.k = k
        self.p = p
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.scale = scale
        self.metric = metric

    def choose(self, problem: Problem, context: Context) -> Selection:
        alpha = check_not_negative("alpha", self.alpha)
        inputs = scaled_inputs(problem, self.p, self.scale, self.metric)
        gaps = find_neighbourhoods(problem, inputs, self.k, self.p, self.n_jobs).gaps
        if problem.target.n_classes:
            excess = stats.mode(gaps, axis=1).count - (gaps == 0).sum(axis=1)
        else:
            excess = np.abs(gaps.mean(axis=1)) - alpha * gaps.std(axis=1)
        is_kept, target = (excess <= 0) | problem.always_keep, problem.target
        if target.n_classes:
            is_outnumbered = (
                np.bincount(target.labels, is_kept) < LEAST_CLASS_SHARE * target.class_sizes
            )
            is_kept |= is_outnumbered[target.labels]
        kept, ranking = np.flatnonzero(is_kept), np.argsort(excess, kind="stable")
        return Selection(np.append(kept, rows_for_missing_classes(kept, target, ranking)))
