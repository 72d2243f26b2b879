"""Real rows that cover the table, for any model."""

import numpy as np

from coresift.kernels.arguments import Seed
from coresift.problem import Problem
from coresift.problem.coordinates import Distance, coordinates
from coresift.problem.target import Task
from coresift.selectors.base import Context, Selector
from coresift.selectors.covering import Clustering
from coresift.selectors.selection import Selection, as_factors
from coresift.support.naming import top_level_estimator


@top_level_estimator
class Representatives(Selector):
    """Keep the row at the heart of each of `keep` clusters.

    It is fast, fits no model and needs no target. The clusters are k-means' in the standardised
    inputs and target, or class by class, so classes keep their shares.

    Parameters
    ----------
    keep
    weighted : bool
        Give each row its cluster's size as its weight.
    scale, metric
        As in `SummarySample`.
    task, random_state, n_jobs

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

    keeps_classes = builds_around = keeps_sparse = takes_several_targets = True
    needs_target = False

    keep: float = 0.1
    weighted: bool = False
    scale: bool = True
    metric: Distance = "euclidean"
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None

    @property
    def gives_weights(self) -> bool:  # type: ignore[override]
        return bool(self.weighted)

    def choose(self, problem: Problem, context: Context) -> Selection:
        rng = np.random.default_rng(context.seed)
        clustering = Clustering(rng, context.n_jobs, context.deadline)
        points = coordinates(problem, context.seed, self.scale, self.metric, by_class=True)
        weights = problem.weights if self.weighted else None
        rows, sizes = clustering.summarise(points, problem, context.count, weights)
        return Selection(rows, as_factors(sizes, problem, rows) if self.weighted else None)
