"""Subsets whose ridge model matches a softmax model of the whole table.

F1 is a step function, so a search on it learns little from each fit. The angle between two models
is smooth, and rank-one updates give it for every row that could be added or dropped. A softmax
model is also a better classifier than ridge on all rows, and less noisy a goal than training F1.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, special

from coresift.kernels.arguments import Codes, Floats, Indices, Singles
from coresift.kernels.linear import exchange
from coresift.learners.ridge import BatchedRidge
from coresift.support.memory import check_memory
from coresift.support.progress import Budget, Deadline

# Rows that fit the aims, and rows beside the members that one round of swaps chooses from.
AIM_ROWS, POOL_ROWS = 16384, 1024
AIM_STEPS = 15
# The aims' penalties on the variance of their scores. A large subset can match a sharp aim.
PENALTIES = (0.1, 0.02, 0.004, 0.0008)
# Added to the moments of the standardised columns, so that no direction is free.
LEAST_MOMENT = 1e-3
# What every row weighs in the angle, as a share of the mean weight of rows near a boundary.
EVEN_WEIGHT = 0.5
# Ridge's penalty on a standardised column is held within bounds that the updates can bear.
LEAST_PENALTY, MOST_PENALTY = 1e-3, 1e8

# A round has a swap for each two columns, so that its setup costs little, and at least this many.
LEAST_ROUND_SWAPS = 64
# Of a size's swaps, those toward the second aim that come before each aim is tried.
SHARED_SWAPS = 0.4
# Three copies of the sample; two square matrices for each aim, and as many again for a round.
BYTES_PER_CELL, BYTES_PER_MOMENT = 24, 32 * len(PENALTIES)


def round_swaps(columns: int) -> int:
    return max(LEAST_ROUND_SWAPS, columns // 2)


class Aim(NamedTuple):
    """A model to match, in coordinates that stress the rows and classes that it confuses."""

    for_rows: Floats
    """From a standardised row, with its 1, to those coordinates."""
    for_models: Floats
    """Its inverse, which does the same for coefficients."""
    targets: Floats
    """Ridge's targets for each class."""
    model: Floats


class Matcher:
    """Each swap is charged to `budget`, and nothing is started once `deadline` is near."""

    def __init__(
        self, ridge: BatchedRidge, budget: Budget, deadline: Deadline, rng: np.random.Generator
    ) -> None:
        self._ridge, self._budget, self._deadline, self._rng = ridge, budget, deadline, rng
        self._means = ridge.X.mean(axis=0)
        self._variances = np.where(ridge.variances > 0, ridge.variances, 1)
        # The training rows are in random order, with every class at the front.
        sample = np.arange(min(AIM_ROWS, len(ridge.X)))
        columns = len(self._means)
        needed = BYTES_PER_CELL * columns * len(sample) + BYTES_PER_MOMENT * columns**2
        check_memory(needed, f"EvoCore on {columns:,} features", "pass fewer")
        rows = self._standardised(sample)
        whitening = _whitening(rows.T @ rows / len(rows))
        white, labels = (rows @ whitening).astype(np.float32), ridge.target.labels[sample]
        model = np.zeros((len(whitening), ridge.target.n_classes))
        self._aims: list[Aim] = []
        for penalty in PENALTIES:
            if self._aims and deadline.is_late(deadline.elapsed):
                break
            model = _fit_softmax(white, labels, penalty, model)
            self._aims.append(_aim_at(model, white, whitening))

    def candidates(self, subset: Indices, swaps: int) -> Indices:
        """Up to one subset for each aim, of the same size and classes, as the rows of a matrix."""
        usual, each = self._aims[:2][-1], int((1 - SHARED_SWAPS) * swaps / len(self._aims))
        # Until most members have been replaced, the aim matters less than the number of swaps.
        if each < max(len(subset) // 2, round_swaps(len(self._means))):
            return self._improve(subset, usual, swaps)[None]
        subset = self._improve(subset, usual, swaps - each * len(self._aims))
        return np.array([self._improve(subset, aim, each) for aim in self._aims])

    def _improve(self, subset: Indices, aim: Aim, swaps: int) -> Indices:
        rounds = math.ceil(swaps / round_swaps(len(self._means)))
        for _ in range(rounds):
            if self._deadline.is_late():
                break
            subset = self._round(subset, aim, swaps // rounds)
            self._budget.spend(swaps // rounds)
        return subset

    def _round(self, subset: Indices, aim: Aim, swaps: int) -> Indices:
        ridge = self._ridge
        fitted = np.union1d(subset, ridge.always_keep)
        drawn = self._rng.choice(len(ridge.X), min(POOL_ROWS, len(ridge.X)), replace=False)
        pool = np.concatenate([subset, np.setdiff1d(drawn, fitted)])
        members = self._standardised(fitted)
        factor = linalg.cho_factor(members.T @ members + np.diag(self._penalties(members)))
        model = linalg.cho_solve(factor, members.T @ aim.targets[ridge.target.labels[fitted]])
        rows, labels = self._standardised(pool), ridge.target.labels[pool]
        kept, _ = exchange(
            rows=rows @ aim.for_rows,
            solved=rows @ linalg.cho_solve(factor, aim.for_models.T),
            residuals=aim.targets[labels] - rows @ model,
            labels=labels,
            members=len(subset),
            model=(aim.for_models @ model).T,
            aim=aim.model.T,
            swaps=swaps,
            seed=int(self._rng.integers(2**63)),
            n_jobs=ridge.n_jobs,
        )
        return pool[kept]

    def _standardised(self, rows: Indices) -> Floats:
        scaled = (self._ridge.X[rows] - self._means) / np.sqrt(self._variances)
        return np.column_stack([scaled, np.ones(len(rows))])

    def _penalties(self, members: Floats) -> Floats:
        """Ridge's own, on the standardised columns. The intercept has none."""
        alpha, standardize = self._ridge.settings
        # A subset's own scaling changes with each swap, so this only holds roughly for a round.
        own = members[:, :-1].var(axis=0) + 1 / len(members) if standardize else 1 / self._variances
        return np.append(np.clip(alpha * own, LEAST_PENALTY, MOST_PENALTY), 0)


def _aim_at(model: Floats, white: Singles, whitening: Floats) -> Aim:
    chances = special.softmax(white @ model.astype(np.float32), axis=1)
    doubts = np.maximum(1 - np.square(chances).sum(axis=1), 1e-9)
    weights = doubts + EVEN_WEIGHT * doubts.mean()
    stressed = white * np.sqrt(weights / weights.sum())[:, None]
    moments = stressed.T @ stressed + LEAST_MOMENT * whitening.T @ whitening
    for_rows = whitening @ _whitening(moments)
    for_models = linalg.solve_triangular(for_rows, np.eye(len(for_rows)))
    mixing = _class_mixing(chances)
    return Aim(for_rows, for_models, mixing, for_models @ (whitening @ model @ mixing))


def _whitening(moments: Floats) -> Floats:
    """The upper triangle that gives rows with these moments unit moments."""
    identity = np.eye(len(moments))
    return linalg.solve_triangular(linalg.cholesky(moments + LEAST_MOMENT * identity), identity)


def _fit_softmax(white: Singles, labels: Codes, penalty: float, start: Floats) -> Floats:
    """On whitened rows a few steps suffice, and the penalty is on the scores' mean square."""
    own = labels, np.arange(len(labels))

    def loss(flat: Floats) -> tuple[float, Floats]:
        model = flat.reshape(start.shape)
        # Classes by rows: NumPy reduces over a short axis much faster when it comes first.
        logs = special.log_softmax(model.T.astype(np.float32) @ white.T, axis=0)
        pulls = np.exp(np.maximum(logs, -30))
        pulls[own] -= 1
        slope = (pulls @ white).T / len(labels) + penalty * model
        return penalty / 2 * (flat @ flat) - logs[own].mean(dtype=np.float64), slope.ravel()

    options = {"maxiter": AIM_STEPS}
    found = optimize.minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(start.shape)


def _class_mixing(chances: Floats) -> Floats:
    """Contrasts between the classes' scores, larger for the classes that are confused more."""
    chances = chances.astype(np.float64)
    classes = chances.shape[1]
    contrasts = linalg.null_space(np.ones((1, classes)))
    confusion = np.diag(chances.mean(axis=0)) - chances.T @ chances / len(chances)
    sizes, directions = linalg.eigh(contrasts.T @ confusion @ contrasts)
    return contrasts @ directions * np.maximum(sizes, 1e-9) ** 0.25
