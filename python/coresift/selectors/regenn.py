"""Edited nearest neighbours: a filter for noisy rows."""

from typing import Any

import numpy as np
from scipy import stats

from coresift.kernels.arguments import Indices, Seed, check_not_negative
from coresift.selectors.base import Selector, Table, stand_ins
from coresift.selectors.neighbourhoods import survey
from coresift.tables.target import Task


class RegENN(Selector):
    """Drop the rows whose target their neighbours contradict.

    It removes noise rather than bulk, and chooses its own size. Inputs are scaled to [0, 1] for
    the selection. With class labels, a row goes when another class outvotes its own among its
    neighbours, which is Wilson's rule.

    Parameters
    ----------
    alpha : float
        A row goes when its neighbours' mean target misses its own by more than `alpha` times their
        standard deviation. Lower values drop more.
    k : int
        Neighbours of each row.
    p : float
        The Minkowski exponent.
    task : {"auto", "classification", "regression"}
    random_state : int, optional
        Unused, since nothing here is random.
    n_jobs : int, optional
        Threads. By default all cores.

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

    def __init__(
        self,
        *,
        alpha: float = 3.0,
        k: int = 9,
        p: float = 2.0,
        task: Task = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.k = k
        self.p = p
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _select(self, table: Table, seed: int, **options: Any) -> Indices:
        alpha = check_not_negative("alpha", self.alpha)
        gaps = survey(table, self.k, self.p, self.n_jobs).gaps
        if table.target.n_classes:
            excess = stats.mode(gaps, axis=1).count - (gaps == 0).sum(axis=1)
        else:
            excess = np.abs(gaps.mean(axis=1)) - alpha * gaps.std(axis=1)
        kept = np.flatnonzero(excess <= 0)
        return np.append(kept, stand_ins(kept, table.target, np.argsort(excess, kind="stable")))
