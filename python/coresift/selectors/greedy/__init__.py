"""Weighted coresets: a few rows whose weighted vectors add up to the whole table's."""

import warnings
from typing import Literal, get_args

import numpy as np

from coresift.kernels.arguments import Seed, check_choice, check_count
from coresift.problem import Problem
from coresift.problem.strata import rows_for_missing_classes
from coresift.problem.target import Target, Task
from coresift.selectors.base import Context, Selection, Selector
from coresift.selectors.greedy.atoms import Atoms, Iterate
from coresift.selectors.greedy.likelihoods import likelihood_vectors
from coresift.selectors.greedy.projections import least_angle, orthogonal_pursuit
from coresift.selectors.greedy.steps import frank_wolfe, giga, matching_pursuit, stagewise
from coresift.support.naming import top_level
from coresift.support.progress import Budget

METHODS = {
    "giga": giga,
    "frank-wolfe": frank_wolfe,
    "mp": matching_pursuit,
    "omp": orthogonal_pursuit,
    "lar": least_angle,
    "stagewise": stagewise,
}
Vectors = Literal["model", "features"]
# Errors below this share of the sum are rounding.
CONVERGED = 1e-12


@top_level
class GreedyCoreset(Selector):
    """Choose a few rows and weights whose weighted vectors approximate the sum of all rows'.

    The rows are meant to be used with `sample_weight_`, which `SelectThenFit` passes on.

    Parameters
    ----------
    method : {"giga", "frank-wolfe", "mp", "omp", "lar", "stagewise"}
        Greedy iterative geodesic ascent, Frank-Wolfe, matching pursuit, orthogonal matching
        pursuit, least-angle regression or forward stagewise, all with non-negative weights.
    keep : int or float
        The most rows to keep. A method stops sooner once its error no longer falls, and "omp" and
        "lar" keep no more rows than a vector is long. ``keep=1.0`` keeps every row.
    vectors : {"model", "features"}
        "model" is each row's centred log-likelihood under `n_draws` parameter draws around a
        fitted ridge. "features" is the rows as given. Standardised features sum to zero, so the
        choice then fits rounding noise, and a warning says so.
    n_draws : int
    max_iter : int
        The most steps. Each reads all the vectors once and adds at most one row.
    max_time : float, optional
        Stop after about this many seconds. The result then depends on the machine's speed, and
        `timed_out_` says so.
    task : {"auto", "classification", "regression"}
    random_state : int, optional
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    sample_weight_ : array
        The kept rows' weights, times any given to `fit`. A class that the method left out gets one
        random row, of weight 1.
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

    def __init__(
        self,
        *,
        method: str = "giga",
        keep: float = 0.1,
        vectors: Vectors = "model",
        n_draws: int = 500,
        max_iter: int = 10_000,
        max_time: float | None = None,
        task: Task = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.keep = keep
        self.vectors = vectors
        self.n_draws = n_draws
        self.max_iter = max_iter
        self.max_time = max_time
        self.task = task
        self.random_state = random_state
        self.verbose = verbose

    def choose(self, problem: Problem, context: Context) -> Selection:
        check_choice("method", self.method, METHODS)
        check_choice("vectors", self.vectors, get_args(Vectors))
        steps, draws = (
            check_count("max_iter", self.max_iter),
            check_count("n_draws", self.n_draws, least=2),
        )
        rng, target = np.random.default_rng(context.seed), problem.target
        self.n_iter_, self.timed_out_ = 0, False
        if context.count == len(problem):
            return Selection(np.arange(len(problem)), np.ones(len(problem)))
        if self.vectors == "model":
            atoms = Atoms(likelihood_vectors(problem.features, target, draws, rng))
        elif (atoms := Atoms(problem.features.copy())).sum_vanishes:
            warnings.warn(
                "the rows sum to zero, as standardised features do, so vectors='features' "
                "fits rounding noise; use vectors='model'",
                stacklevel=2,
            )
        budget = Budget(steps, context.deadline, context.progress)
        rows, coefficients, _ = self._pursue(atoms, target, context.count, budget)
        self.n_iter_, self.timed_out_ = budget.spent, context.deadline.was_missed
        added = rows_for_missing_classes(rows, target, rng.permutation(len(problem)))
        weights = coefficients / atoms.lengths[rows]
        return Selection(np.append(rows, added), np.append(weights, np.ones(len(added))))

    def _pursue(self, atoms: Atoms, target: Target, most: int, budget: Budget) -> Iterate:
        """The last iterate that lowers the error and leaves room for the classes it lacks."""
        best = Iterate(np.empty(0, np.intp), np.empty(0), np.inf)
        if not (goal := np.linalg.norm(atoms.total)):
            return best
        for iterate in METHODS[self.method](atoms):
            present = np.bincount(target.labels[iterate.rows]) if target.n_classes else 0
            size = len(iterate.rows) + target.n_classes - np.count_nonzero(present)
            if size > most or not iterate.error < best.error:
                break
            best = iterate
            budget.spend(1)
            if not budget.left or best.error <= CONVERGED * goal:
                break
        return best
