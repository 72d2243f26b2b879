"""Condensed nearest neighbours: only the rows that the others do not predict."""

import numpy as np

from coresift.kernels.neighbours import knn
from coresift.problem import Problem
from coresift.selectors.base import Context
from coresift.selectors.neighbourhoods import NeighbourRule
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level

# Rows join in batches of this share of those kept, so that the searches number about log(rows).
GROWTH = 1 / 8


@top_level
class RegCNN(NeighbourRule):
    """Start from one row, and add rows until the nearest kept row predicts each of the others.

    It chooses its own size. Inputs are scaled to [0, 1] for the selection. With class labels, a
    row is predicted when its nearest kept row has its class, which is Hart's rule.

    Parameters
    ----------
    alpha : float
        A row joins when the nearest kept row's target misses its own by more than `alpha` times
        the standard deviation of its neighbours' targets. Higher values keep fewer.
    k : int
        Neighbours of each row.
    p : float
        The Minkowski exponent.
    task
    random_state : int, optional
        Decides the order in which rows are tried.
    n_jobs
    scale, metric
        As in `SummarySample`.

    Attributes
    ----------
    sample_indices_, sample_weight_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> X, y = RegCNN(random_state=0).fit_resample([[0], [1], [2], [8], [9]], list("aaabb"))
    >>> y
    ['a', 'b']

    References
    ----------
    Kordos and Blachnik, "Instance Selection with Neural Networks for Regression Problems", 2012.
    """

    def choose(self, problem: Problem, context: Context) -> Selection:
        inputs, targets, _, allowances = self._neighbourhoods(problem)
        order = np.random.default_rng(context.seed).permutation(len(problem))
        is_kept = np.zeros(len(problem), bool)
        nearest, reach = np.zeros(len(problem), np.intp), np.full(len(problem), np.inf)
        joining = np.flatnonzero(problem.always_keep) if problem.always_keep.any() else order[:1]
        while len(joining):
            is_kept[joining] = True
            distances, places = knn(
                inputs[joining], 1, queries=inputs, p=self.p, n_jobs=self.n_jobs
            )
            distances, rows = distances[:, 0], joining[places[:, 0]]
            closer = (distances < reach) | ((distances == reach) & (rows < nearest))
            nearest[closer], reach[closer] = rows[closer], distances[closer]
            is_missed = ~is_kept & (np.abs(targets[nearest] - targets) > allowances)
            joining = np.sort(order[is_missed[order]][: 1 + int(is_kept.sum() * GROWTH)])
        return Selection(np.flatnonzero(is_kept))
