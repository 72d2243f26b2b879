"""Ridge or softmax regression on Nyström features: a cheap stand-in for SVMs, networks and GPs."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from sklearn.compose import TransformedTargetRegressor

from coresift.kernels.arguments import Floats, Indices, Singles
from coresift.learners.estimators import cheap_copy, transformers_of
from coresift.learners.learner import Learner
from coresift.learners.losses import SQUARED
from coresift.learners.outputs import chances_of
from coresift.learners.parameters import innermost, layers_of, parameters_of
from coresift.problem import Problem
from coresift.problem.features import TableEncoder
from coresift.problem.inputs import Inputs
from coresift.problem.scaling import Standardiser
from coresift.support.blocks import row_blocks

# `benches/slow_learners.py` measures what these come to.
KEPT_ROWS_PER_LANDMARK, LEAST_LANDMARKS, MOST_LANDMARKS = 4, 200, 1000
# The penalty of a network or a Gaussian process, and an SVM's on classes where `C` is 1.
FLEXIBLE_PENALTY, CLASS_PENALTY = 0.08, 0.35
# The teacher's outputs are smoothed on this many rows for each landmark, with this penalty.
SMOOTHED_ROWS, SMOOTHING_PENALTY = 24, 0.01
SOFTMAX_STEPS, LEAST_CHANCE, TRANSFORMER_ROWS = 12, 0.01, 10_000
# The sizes of these features, which are large so that the penalty spares them.
INTERCEPT, TREND = 3, 3
# A block's kernel values stay in the cache.
BLOCK_ROWS = 256


def is_smooth(learner: Learner, problem: Problem) -> bool:
    """Whether the user's model is like one of these, on a table that they can read."""
    return learner.family.is_smooth and not problem.is_wide_sparse and learner.loss == SQUARED


class Features:
    """Of the rows as the user's model sees them, under a radial kernel of its width."""

    def __init__(
        self, learner: Learner, problem: Problem, known: Indices, count: int, seed: int
    ) -> None:
        sample = np.random.default_rng(seed).permutation(known)[:TRANSFORMER_ROWS]
        points = as_seen(learner, problem, np.sort(sample))
        parameters, typical = parameters_of(innermost(learner.estimator)), points[sample]
        width = parameters.get("gamma")
        unit = np.abs(typical).max() or 1.0
        if width == "auto" or (width is None and "gamma" in parameters):
            width = 1 / points.shape[1]
        # As "scale", where it names no width.
        spread = np.sqrt(points.shape[1]) * (typical / unit).std() or 1
        factor = np.sqrt(float(width)) if isinstance(width, Real) else 1 / unit / spread
        centre = typical.mean(axis=0)
        # With two more columns, one product gives the negated squared distances.
        self._points = np.ones((len(points), points.shape[1] + 2), np.float32)
        for block in row_blocks(*points.shape):
            self._points[block, :-2] = scaled = ((points[block] - centre) * factor).clip(-1e3, 1e3)
            self._points[block, -2] = -np.einsum("ij,ij->i", scaled, scaled)
        wanted = np.clip(count / KEPT_ROWS_PER_LANDMARK, LEAST_LANDMARKS, MOST_LANDMARKS)
        landmarks = sample[: int(wanted)]
        rows = self._points[landmarks]
        self._landmarks = np.column_stack([2 * rows[:, :-2], rows[:, -1], rows[:, -2]]).T.copy()
        sizes, axes = eigh(self._kernel(landmarks), driver="evd", check_finite=False)
        self._whitening = axes[:, sizes > 1e-3] / np.sqrt(sizes[sizes > 1e-3])
        # Unlike an SVM, a network and a Gaussian process carry a trend on beyond their rows.
        self._trend = slice(0, 0 if "gamma" in parameters else -2)
        self._curves = self._whitening.shape[1]
        self.size = self._curves + self._points[:1, self._trend].size + 1

    def of(self, rows: Indices) -> Singles:
        features = np.full((len(rows), self.size), INTERCEPT, np.float32)
        features[:, : self._curves] = self._kernel(rows) @ self._whitening
        features[:, self._curves : -1] = TREND * self._points[rows, self._trend]
        return features

    def predict(self, rows: Indices, coefficients: Singles) -> Floats:
        weights = self._whitening @ coefficients[: self._curves]
        blocks = (rows[start : start + BLOCK_ROWS] for start in range(0, len(rows), BLOCK_ROWS))
        curves = np.vstack([self._kernel(block) @ weights for block in blocks], dtype=float)
        trend = TREND * self._points[rows, self._trend] @ coefficients[self._curves : -1]
        return curves + trend + INTERCEPT * coefficients[-1]

    def smoothed(self, taught: Floats, known: Indices, are_chances: bool) -> Floats:
        """For every row, what such a model learns of the teacher's view of the `known` rows."""
        rows = known[:: max(len(known) // (SMOOTHED_ROWS * self.size), 1)]
        features, scale = self.of(rows), Standardiser.of(taught[rows])
        gram, everything = features.T @ features, np.arange(len(taught))
        values = np.log(taught[rows] + LEAST_CHANCE) if are_chances else scale(taught[rows])
        values = values.reshape(len(rows), -1).astype(np.float32)
        if are_chances:
            values -= values.mean(axis=1, keepdims=True)
        fit = _solve(_factor(gram, SMOOTHING_PENALTY), features.T @ values)
        if not are_chances:
            return scale.undo(self.predict(everything, fit).reshape(taught.shape))
        fit = _fit_softmax(features, gram, taught[rows], np.float32(1), SMOOTHING_PENALTY, fit)
        return chances_of(self.predict(everything, fit))

    def _kernel(self, rows: Indices) -> Singles:
        exponents = self._points[rows] @ self._landmarks
        # Subnormal numbers are slow, and rounding must not make a distance negative.
        return np.exp(exponents.clip(-30, 0, out=exponents), out=exponents)


class SmoothModel:
    """Rows are added to its sums, so a round costs only the rows that are new."""

    def __init__(
        self, features: Features, learner: Learner, problem: Problem, rows: Indices
    ) -> None:
        """`rows` are the problem's positions in `features`."""
        self._features, self._rows, target = features, rows, problem.target
        self._weights = np.ones(len(problem)) if problem.weights is None else problem.weights
        self._classes, self._scale = target.n_classes, Standardiser.of(target.values)
        y = target.as_new_targets() if problem.new_targets is None else problem.new_targets
        self._y = y if self._classes else self._scale(y).reshape(len(problem), -1)
        spread = float(np.mean(self._scale.spread))
        self._penalty = _penalty(learner.estimator, self._classes, spread)
        self._added, self._matrix = rows[:0], np.empty((0, features.size), np.float32)
        self._gram = np.zeros((features.size, features.size))
        self._coefficients = np.zeros((features.size, self._classes or target.columns), np.float32)

    def outputs(self, kept: Indices, asked: Indices) -> Floats:
        """After a fit on `kept`, which holds the earlier rows: numbers, or log chances."""
        new = np.setdiff1d(kept, self._added, assume_unique=True)
        features = self._features.of(self._rows[new])
        self._added, self._matrix = np.append(self._added, new), np.vstack([self._matrix, features])
        features *= np.sqrt(self._weights[new], dtype=np.float32)[:, None]
        self._gram += features.T @ features
        y, weights = self._y[self._added], self._weights[self._added, None].astype(np.float32)
        if self._classes:
            self._coefficients = _fit_softmax(
                self._matrix, self._gram, y, weights, self._penalty, self._coefficients
            )
            return self._features.predict(self._rows[asked], self._coefficients)
        moments = self._matrix.T @ (weights * y).astype(np.float32)
        coefficients = _solve(_factor(self._gram, self._penalty), moments)
        numbers = self._features.predict(self._rows[asked], coefficients)
        return self._scale.undo(numbers if numbers.shape[1] > 1 else numbers[:, 0])


def _fit_softmax(
    features: Singles,
    gram: np.ndarray,
    chances: np.ndarray,
    weights: Any,
    penalty: float,
    start: Singles,
) -> Singles:
    """Steps with Böhning's fixed bound on the curvature, and with momentum."""
    factor, last, ahead = _factor(gram / 2, 2 * penalty), start, start
    for step in range(SOFTMAX_STEPS):
        misses = (weights * (chances_of(features @ ahead) - chances)).astype(np.float32)
        new = ahead - _solve(factor, features.T @ misses + 2 * penalty * ahead)
        ahead, last = new + step / (step + 3) * (new - last), new
    return last


def as_seen(learner: Learner, problem: Problem, sample: Indices) -> np.ndarray:
    """The numbers that reach the model's last step, whose earlier steps learn from `sample`."""
    if (transformers := transformers_of(cheap_copy(learner.estimator))) is None:
        return problem.numbers()
    with learner.running():
        known = problem.take(sample)
        seen = transformers.fit(known.given, known.target.given).transform(problem.given)
        return Inputs(seen).read(TableEncoder)


def _penalty(estimator: Any, classes: int, spread: float) -> float:
    """An SVM's rows pull no harder than `C`, which a target of a wide spread makes weak."""
    *wrappers, model = layers_of(estimator)
    parameters = parameters_of(model)
    if not isinstance(strength := parameters.get("C"), Real):
        is_ridge = "gamma" in parameters and isinstance(parameters.get("alpha"), Real)
        return max(float(parameters["alpha"]) if is_ridge else 0, FLEXIBLE_PENALTY)
    is_rescaled = any(isinstance(wrapper, TransformedTargetRegressor) for wrapper in wrappers)
    unit = CLASS_PENALTY if classes else 1 if is_rescaled else spread
    return max(unit / float(strength), FLEXIBLE_PENALTY)


def _factor(gram: np.ndarray, penalty: float) -> Any:
    # A share of the trace covers the rounding of float32 sums.
    penalty += 1e-6 * np.trace(gram)
    return cho_factor(gram + penalty * np.eye(len(gram)), check_finite=False)


def _solve(factor: Any, moments: np.ndarray) -> Singles:
    return cho_solve(factor, moments, check_finite=False).astype(np.float32)
