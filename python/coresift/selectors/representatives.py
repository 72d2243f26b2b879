"""Real rows that cover the table, for any model."""

from typing import Any

import numpy as np

from coresift.kernels.arguments import Indices, Seed
from coresift.selectors.base import Selector, Table, count_kept
from coresift.selectors.covering import represent
from coresift.support.threads import single_threaded_libraries
from coresift.tables.scaling import balance
from coresift.tables.target import Task


class Representatives(Selector):
    """Keep the row at the heart of each of `keep` clusters.

    It is fast and fits no model. The clusters are k-means' in the standardised inputs and target,
    or class by class, so classes keep their shares.

    Parameters
    ----------
    keep : int or float
        A number of rows, or a fraction of them.
    task : {"auto", "classification", "regression"}
    random_state : int, optional
    n_jobs : int, optional
        Threads. By default all cores.

    Attributes
    ----------
    sample_indices_, sample_weight_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> X = [[0], [1], [2], [100], [101], [102]]
    >>> Representatives(keep=2, random_state=0).fit_resample(X, [0.5, 0.6, 0.7, 5.1, 5.2, 5.3])
    ([[1], [101]], [0.6, 5.2])
    """

    def __init__(
        self,
        *,
        keep: float = 0.1,
        task: Task = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.keep = keep
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _select(self, table: Table, seed: int, **options: Any) -> Indices:
        count, rng = count_kept(self.keep, table), np.random.default_rng(seed)
        with single_threaded_libraries():
            return represent(balance(table.encode()), table.target, count, rng, self.n_jobs)
