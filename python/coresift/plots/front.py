"""EvoCore's front."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted, validate_data

from coresift.kernels.arguments import Seed, check_count, draw_seed
from coresift.kernels.subsets import Subsets
from coresift.learners.metric import Metric
from coresift.plots.axes import axes_or_new, show_sizes
from coresift.problem import Problem
from coresift.problem.containers import as_table
from coresift.problem.splits import Split
from coresift.problem.strata import stratified_order
from coresift.selectors.evocore import EvoCore
from coresift.selectors.evocore.objective import build_fitness

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RANDOM_SIZES = 12


def plot_front(
    selector: EvoCore,
    X: Any,
    y: Any,
    *,
    ax: "Axes | None" = None,
    repeats: int = 10,
    random_state: Seed = 0,
) -> "Axes":
    """Plot a fitted `EvoCore`'s front beside random samples and the whole table.

    All are scored on the selector's validation rows. It needs the ``plot`` extra.

    Parameters
    ----------
    selector : EvoCore
    X, y
        The table that it was fitted on. The estimator is fitted once on all its training rows.
    ax : matplotlib.axes.Axes, optional
        By default a new figure's.
    repeats : int
        Random samples of each size. The band is one standard deviation either way.
    random_state : int, optional
    """
    ax = axes_or_new(ax)
    check_is_fitted(selector)
    X = as_table(X)
    validate_data(selector, X, skip_check_array=True, reset=False)
    if X.shape[0] != selector._rows_in:
        raise ValueError(f"the selector was fitted on {selector._rows_in} rows, not {X.shape[0]}")
    seed = draw_seed(random_state)
    learner, problem = selector._learner_for(Problem.of(X, y, selector.task_), X.shape[0], seed)
    split = Split(selector._training_indices, selector.validation_indices_)
    fitness = build_fitness(problem, split, learner, selector.n_jobs)

    front, rng = selector.front_, np.random.default_rng(seed)
    spread_out = np.geomspace(front["size"][0], front["size"][-1], RANDOM_SIZES)
    sizes = np.unique(spread_out.round().astype(int))
    target = problem.target.take(split.training)
    orders = [stratified_order(target, rng) for _ in range(check_count("repeats", repeats))]
    subsets = [order[:size] for size in sizes for order in orders] + orders[:1]
    scores = fitness.report(Subsets.pack(subsets, len(split.training)))[1]
    metric = Metric.of(learner.scorer.scoring)
    scores = np.where(np.isinf(scores), np.nan, metric.sign * scores)
    front = front.with_columns(pl.col("train_score", "validation_score") * metric.sign)
    random = scores[:-1].reshape(len(sizes), -1)
    mean, spread = random.mean(axis=1), random.std(axis=1)

    ax.axhline(
        scores[-1], color="black", linewidth=1, label=f"all {len(split.training):,} training rows"
    )
    ax.fill_between(sizes, mean - spread, mean + spread, color="grey", alpha=0.2, linewidth=0)
    ax.plot(sizes, mean, color="grey", label="random sample")
    ax.plot(front["size"], front["validation_score"], "o-", color="C0", markersize=3, label="front")
    ax.plot(
        front["size"], front["train_score"], ":", color="C0", label="front, on the training rows"
    )
    chosen = front.filter(size=len(selector.sample_indices_))
    ax.plot(
        chosen["size"], chosen["validation_score"], "*", color="C1", markersize=14, label="chosen"
    )
    show_sizes(ax)
    ax.set_ylabel(f"validation {metric.label}")
    ax.legend(loc="lower right" if metric.sign > 0 else "upper right")
    return ax
