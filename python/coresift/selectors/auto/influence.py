"""Swaps for linear models on wide tables, priced under ridge without fitting the estimator."""

import contextlib
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from coresift.kernels.arguments import Floats, Indices, Seed
from coresift.learners.estimators import transformers_of
from coresift.learners.outputs import model_outputs
from coresift.problem import Problem
from coresift.problem.scaling import Standardiser, standardise
from coresift.problem.strata import essentials_first, least_size
from coresift.problem.target import Target, Task
from coresift.selectors.auto.pool import Pool
from coresift.selectors.base import Context, Selector
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level_estimator

# Each round inverts a matrix of kept rows by kept rows.
MOST_KEPT = 2500
ROUNDS, MOST_FITTED_ROUNDS, FIRST_SWAP_SHARE = 40, 28, 0.08
# Ridge's penalty, as a share of a row's mean squared length.
PENALTY = 0.8
# Added to a label's chance, so that hopeless rows do not steer the swaps.
CHANCE_FLOOR = 0.01
FIRST_SHARPNESS = 10.0


class Prices(NamedTuple):
    loss: float
    gains: Floats
    """For each row, how much adding it should lower the loss."""
    costs: Floats
    """For each kept row, how much dropping it should raise the loss."""


@top_level_estimator
class Influence(Selector):
    """Start from representatives, then swap rows along the gradient of the other rows' loss.

    In the last `rounds` rounds, that loss is the estimator's own rather than ridge's.
    """

    keeps_classes = builds_around = keeps_sparse = takes_several_targets = True

    estimator: Any = field(default=None, kw_only=False)
    keep: float = 0.1
    rounds: int = 0
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None

    def choose(self, problem: Problem, context: Context) -> Selection:
        pool, count, self.n_rounds_ = Pool(problem, context), context.count, 0
        best = kept = pool.representatives(count)
        if count == len(pool.rows) or count > MOST_KEPT:
            return Selection(pool.rows[kept])
        ridge, least_loss = _Ridge(_inputs(pool.problem, context), pool.problem), np.inf
        groups = pool.target.labels if pool.target.n_classes else None
        for nth, left in enumerate(np.linspace(1, 0, ROUNDS)):
            outputs = None
            if ROUNDS - nth <= self.rounds:
                # Ridge's losses do not compare with the estimator's.
                least_loss = least_loss if self.n_rounds_ else np.inf
                self.n_rounds_ += 1
                if (outputs := _outputs(pool.problem, kept, context)) is None:
                    break
            loss, gains, costs = ridge.prices(kept, outputs)
            if loss < least_loss:
                best, least_loss = kept, loss
            if context.deadline.is_late():
                break
            swaps = min(max(int(count * FIRST_SWAP_SHARE * left**1.5), 1), len(gains) - count)
            ranking = kept[_spread_out(-costs, None if groups is None else groups[kept])[::-1]]
            forced = pool.problem.always_keep
            staying = max(count - swaps, least_size(pool.target, forced))
            free = np.delete(np.arange(len(gains)), kept)
            merits = gains[free] * pool.rng.uniform(0.6, 1, len(free))
            added = free[_spread_out(merits, None if groups is None else groups[free])]
            kept = np.append(
                essentials_first(ranking, pool.target, forced)[:staying], added[: count - staying]
            )
        return Selection(pool.rows[best])


def _outputs(problem: Problem, kept: Indices, context: Context) -> Floats | None:
    """For all rows, of the estimator fitted on the `kept` ones. None if that fails."""
    learner = context.required_learner
    with contextlib.suppress(Exception), learner.running():
        outputs = model_outputs(
            context.study.fit(problem.take(kept)).model, problem.given, problem.target.classes
        )
        return outputs if np.isfinite(outputs).all() else None
    return None


def _spread_out(merits: Floats, groups: np.ndarray | None) -> Indices:
    """The highest first, but one of each group before any second, since those overlap."""
    order = np.argsort(-merits, kind="stable")
    if groups is None:
        return order
    firsts = np.unique(groups[order], return_index=True)[1]
    return np.append(order[np.sort(firsts)], np.delete(order, firsts))


def _inputs(problem: Problem, context: Context) -> Any:
    """What the estimator's last step sees, in float32, with a mean squared length of 1."""
    learner = context.required_learner
    if (transformers := transformers_of(learner.estimator)) is not None:
        with learner.running():
            problem = problem.with_inputs(
                transformers.fit_transform(problem.given, problem.target.given)
            )
    X = problem.sparse_features if problem.inputs.is_sparse else problem.numbers()
    X = (X / (abs(X).max() or 1)).astype(np.float32)
    return X / np.float32(np.sqrt((X * X).sum(dtype=np.float64) / X.shape[0]) or 1)


class _Ridge:
    """Ridge on some rows, in its dual form, judged on all the others."""

    def __init__(self, X: Any, problem: Problem) -> None:
        self._X, self._target, self._sharpness = X, problem.target, FIRST_SHARPNESS
        self._goals = _goals(problem.target)
        self._weights = (
            np.ones(len(problem)) if problem.weights is None else problem.weights + 1e-12
        )

    def prices(self, kept: Indices, judged: Floats | None = None) -> Prices:
        """The loss is that of another model's outputs, `judged`, if there are any."""
        X, own = self._X, self._X[kept]
        products = own @ own.T
        # The 1 is the intercept's.
        products = (products.toarray() if sparse.issparse(products) else products) + 1.0
        inverse = np.linalg.inv(products + PENALTY * np.eye(len(kept))).astype(np.float32)

        def spread(rows: Any, amounts: np.ndarray) -> np.ndarray:
            return X @ (rows.T @ amounts) + amounts.sum(axis=0)

        duals, shares = inverse @ self._goals[kept], self._weights.copy()
        outputs, shares[kept] = spread(own, duals), 0
        judged = outputs if judged is None else self._on_the_scale_of(outputs, judged)
        loss, wishes = self._loss(judged, (shares / shares.sum()).astype(np.float32))
        # How the loss falls if a row's residual is learned, less what the kept rows take back.
        pulls = spread(X, wishes)
        resistances = inverse @ pulls[kept]
        gains = np.einsum("ik,ik->i", self._goals - outputs, pulls - spread(own, resistances))
        return Prices(loss, gains, (duals * resistances).sum(axis=1) / inverse.diagonal())

    def _on_the_scale_of(self, outputs: np.ndarray, others: Floats) -> np.ndarray:
        if self._target.n_classes:
            others = others - others.mean(axis=1, keepdims=True)
            others *= outputs.std() / (others.std() or 1)
        else:
            others = Standardiser.of(self._target.values)(others).reshape(outputs.shape)
        return others.astype(np.float32)

    def _loss(self, outputs: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
        """And the direction in which each row would like its outputs to move."""
        if not self._target.n_classes:
            misses = self._goals - outputs
            return float(shares @ (misses**2).sum(axis=1)), misses * shares[:, None]
        own = np.arange(len(outputs)), self._target.labels
        # One of Newton's steps toward the factor that makes the outputs log chances.
        chances = softmax(self._sharpness * outputs, axis=1)
        means = np.einsum("ik,ik->i", chances, outputs)
        curvature = shares @ (np.einsum("ik,ik,ik->i", chances, outputs, outputs) - means**2)
        step = float(shares @ (outputs[own] - means) / max(curvature, 1e-9))
        self._sharpness += float(np.clip(step, -self._sharpness / 2, FIRST_SHARPNESS))
        wishes = -softmax(self._sharpness * outputs, axis=1)
        right = -wishes[own]
        wishes[own] += 1
        wishes *= (shares * right / (right + CHANCE_FLOOR))[:, None]
        return float(-shares @ np.log(right + CHANCE_FLOOR)), wishes


def _goals(target: Target) -> np.ndarray:
    if not target.n_classes:
        return standardise(target.values).reshape(len(target.values), -1).astype(np.float32)
    goals = np.eye(target.n_classes, dtype=np.float32)[target.labels]
    return goals - goals.mean(axis=0)
