"""Weighted coresets: a few rows whose weighted vectors add up to the whole table's."""

import warnings
from typing import Literal, get_args

import numpy as np

from coresift.kernels.arguments import Indices, Seed, check_choice, check_count
from coresift.problem import Problem
from coresift.problem.strata import rows_for_missing_classes, stratified_order
from coresift.problem.target import Task
from coresift.selectors.base import Context, Selector
from coresift.selectors.greedy.atoms import Atoms
from coresift.selectors.greedy.likelihoods import Likelihoods
from coresift.selectors.greedy.pursuit import METHODS as METHODS
from coresift.selectors.greedy.pursuit import RoundsOfPursuit, pursue, size_with_every_class
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level_estimator
from coresift.support.progress import Budget

Vectors = Literal["model", "features"]


@top_level_estimator
class GreedyCoreset(Selector):
    """Choose a few rows and weights whose weighted vectors approximate the sum of all rows'.

    The rows are meant to be used with `sample_weight_`, which `SelectThenFit` passes on.
    `fit_resample` cannot, and is refused unless `vectors` is "features".

    Parameters
    ----------
    method : {"giga", "frank-wolfe", "mp", "omp", "lar", "stagewise"}
        Greedy iterative geodesic ascent, Frank-Wolfe, matching pursuit, orthogonal matching
        pursuit, least-angle regression or forward stagewise, all with non-negative weights.
    keep : int or float
        The most rows to keep. A method stops sooner once its error no longer falls, as it soon
        does on a table of few features. ``keep=1.0`` keeps every row.
    vectors : {"model", "features"}
        "model" is the gradient and the curvature of each row's log-likelihood at ridge's fit to
        the whole table, so that ridge fits the weighted rows alike. That takes more rows than ridge
        has coefficients. With fewer, a random sample does better, and is returned with a warning.
        "features" is the rows as given.
        Standardised features sum to zero, so the choice then fits rounding noise, and a
        warning says so.
    n_draws : int
        Model vectors are matched in rounds. Each draws this many rows at random, and keeps up to
        about half of them.
    max_iter : int
        The most steps in all. Each adds at most one row.
    max_time : float, optional
        Stop after about this many seconds. The result then depends on the machine's speed, and
        `timed_out_` says so.
    task, random_state
    n_jobs : int, optional
        Accepted like any selector's. Each step needs the last, so one thread does the work.
    verbose

    Attributes
    ----------
    sample_weight_ : array
        The kept rows' weights, times any given to `fit`. A class that the method left out gets one
        random row, of weight 1. With "model", the method's weights add up to the number of rows.
    n_iter_ : int
    timed_out_ : bool
    sample_indices_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> coreset = GreedyCoreset(method="omp", keep=4, vectors="features").fit(X, y > 0)
    >>> total = coreset.sample_weight_ @ X[coreset.sample_indices_]
    >>> np.allclose(total, X.sum(axis=0), rtol=0.02)
    True

    References
    ----------
    Campbell and Broderick, "Automated Scalable Bayesian Inference via Hilbert Coresets", 2017, and
    "Bayesian Coreset Construction via Greedy Iterative Geodesic Ascent", 2018.
    """

    keeps_classes = gives_weights = True
    exact_size = False

    method: str = "giga"
    keep: float = 0.1
    vectors: Vectors = "model"
    n_draws: int = 500
    max_iter: int = 10_000
    max_time: float | None = None
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    @property
    def _needs_weights(self) -> bool:
        """The published protocol trains on the rows alone."""
        return self.vectors != "features"

    def choose(self, problem: Problem, context: Context) -> Selection:
        check_choice("method", self.method, METHODS)
        check_choice("vectors", self.vectors, get_args(Vectors))
        steps = check_count("max_iter", self.max_iter)
        draws = check_count("n_draws", self.n_draws, least=2)
        rng = np.random.default_rng(context.seed)
        self.n_iter_, self.timed_out_ = 0, False
        if context.count == len(problem):
            return Selection(np.arange(len(problem)), np.ones(len(problem)))
        budget = Budget(steps, context.deadline, context.progress)
        if self.vectors == "model":
            selection = self._match_model(problem, context.count, draws, budget, rng)
        else:
            selection = self._match_features(problem, context.count, budget, rng)
        self.n_iter_, self.timed_out_ = budget.spent, context.deadline.was_missed
        return selection

    def _match_model(
        self, problem: Problem, count: int, draws: int, budget: Budget, rng: np.random.Generator
    ) -> Selection:
        likelihoods = Likelihoods(problem.features, problem.target, count, draws)
        if count <= likelihoods.rank:
            warnings.warn(
                f"keep allows {count:,} rows, too few to match a linear model of "
                f"{likelihoods.rank:,} coefficients, so they are a random sample; keep more rows, "
                "or use EvoCore",
                stacklevel=2,
            )
            rows = stratified_order(problem.target, rng)[:count]
            return Selection(rows, np.full(count, len(problem) / count))
        rounds = RoundsOfPursuit(likelihoods, problem.target, count, draws)
        return Selection(*rounds.run(self.method, budget, rng))

    def _match_features(
        self, problem: Problem, count: int, budget: Budget, rng: np.random.Generator
    ) -> Selection:
        atoms, target = Atoms(problem.features.copy()), problem.target
        if atoms.sum_vanishes:
            warnings.warn(
                "the rows sum to zero, as standardised features do, so vectors='features' "
                "fits rounding noise; use vectors='model'",
                stacklevel=2,
            )

        def fits(rows: Indices) -> bool:
            return size_with_every_class(rows, target) <= count

        rows, coefficients, _ = pursue(self.method, atoms, fits, budget, budget.limit)
        added = rows_for_missing_classes(rows, target, rng.permutation(len(problem)))
        weights = coefficients / atoms.lengths[rows]
        return Selection(np.append(rows, added), np.append(weights, np.ones(len(added))))
