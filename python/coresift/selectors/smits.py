"""Instance selection by repeatedly dropping the most redundant row."""

from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats, Seed
from coresift.kernels.neighbours import Distance
from coresift.kernels.smits import DEFAULT_K, Space, Weighting, set_up_weighing
from coresift.problem import Problem
from coresift.problem.scaling import scale_to_unit
from coresift.problem.strata import essentials_first
from coresift.problem.target import Target, Task
from coresift.selectors.base import Context, Selector
from coresift.selectors.embedding import embed
from coresift.selectors.neighbourhoods import scaled_inputs
from coresift.selectors.selection import Selection
from coresift.support.memory import check_memory
from coresift.support.naming import top_level_estimator


@top_level_estimator
class SMITS(Selector):
    """Keep the rows that their neighbours stand in for least.

    Inputs and target are scaled to [0, 1] for the selection, and class labels are one-hot.
    SMITS suits moderate cuts. Keeping a tenth, it favours outliers and can lose to a random sample.

    Parameters
    ----------
    keep
    weighting, space, k, p
        As in `instance_weights`. Nonlinearity needs a numeric target.
    embedding : {"pca", "isomap", "mds", "tsne"} or transformer, optional
        Replaces the inputs for the selection. The named ones have two components. It is skipped
        for fewer than three features. MDS and Isomap are limited to 10,000 rows.
    task, random_state, n_jobs, verbose
    scale, metric
        As in `SummarySample`.

    Attributes
    ----------
    ranking_ : array of shape (rows,)
        Every row, the most important first, so ``ranking_[:m]`` is the selection for ``keep=m``.
        The rows in `always_keep` lead it.
    weights_ : array of shape (rows,)
        Each row's weight before any removal.
    sample_indices_, sample_weight_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = SMITS(keep=0.5).fit_resample(*load_diabetes(return_X_y=True))
    >>> X.shape
    (221, 10)

    References
    ----------
    "Instance Selection for Geometric Semantic Genetic Programming", section IV.
    """

    keeps_classes = builds_around = True

    keep: float = 0.75
    weighting: Weighting = "proximity"
    space: Space = "xy"
    k: int | None = None
    p: float = 2.0
    embedding: Any = None
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False
    scale: bool = True
    metric: Distance = "euclidean"

    def choose(self, problem: Problem, context: Context) -> Selection:
        if len(problem) == 1:
            raise ValueError("SMITS needs at least 2 rows, but the table has 1 sample")
        k = self.k
        if self.weighting != "nonlinearity":
            k = min(DEFAULT_K, len(problem) - 1) if k is None else k
        elif problem.target.n_classes:
            raise ValueError(
                "weighting='nonlinearity' needs a numeric target, but y was read as classes; "
                "if its values are quantities, pass task='regression'"
            )
        inputs = scaled_inputs(problem, self.p, self.scale, self.metric)
        inputs = embed(inputs, self.embedding, context.seed)
        needs_target = self.space == "xy" or self.weighting == "nonlinearity"
        targets = _coordinates(problem.target) if needs_target else None
        weighing = set_up_weighing(inputs, targets, self.weighting, self.space, k, self.p)
        ranking, self.weights_ = weighing.rank(context.seed, self.n_jobs, context.progress)
        self.ranking_ = essentials_first(ranking, problem.target, problem.always_keep)
        return Selection(self.ranking_[: context.count])


def _coordinates(target: Target) -> Floats:
    if not target.n_classes:
        return scale_to_unit(target.values)
    advice = "check that the target is not an identifier, or pass space='x'"
    what = f"{target.n_classes:,} classes as indicator columns"
    check_memory(9 * len(target.values) * target.n_classes, what, advice)
    return (target.labels[:, None] == np.arange(target.n_classes)).astype(np.float64)
