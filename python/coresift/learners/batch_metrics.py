"""scikit-learn's scores, from counts or squared errors, and so for many models at once."""

from collections.abc import Callable

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.problem.target import Target


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return numerator / np.maximum(denominator, 1)


def _f1_weighted(right: Floats, predicted: Floats, actual: Floats) -> Floats:
    return (_ratio(2 * right, predicted + actual) * actual).sum(axis=-1) / actual.sum()


def _f1_macro(right: Floats, predicted: Floats, actual: Floats) -> Floats:
    occurring = np.count_nonzero(predicted + actual, axis=-1)
    return _ratio(2 * right, predicted + actual).sum(axis=-1) / occurring


def _accuracy(right: Floats, predicted: Floats, actual: Floats) -> Floats:
    return right.sum(axis=-1) / actual.sum()


def _balanced_accuracy(right: Floats, predicted: Floats, actual: Floats) -> Floats:
    return _ratio(right, actual).sum(axis=-1) / np.count_nonzero(actual)


# From each class's right predictions, all its predictions, and its actual rows.
FROM_COUNTS: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    "f1_weighted": _f1_weighted,
    "f1_macro": _f1_macro,
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
}

# From the mean squared error and the target's variance.
FROM_SQUARED_ERROR: dict[str, Callable[[Floats, float], Floats]] = {
    "neg_root_mean_squared_error": lambda error, variance: -np.sqrt(error),
    "neg_mean_squared_error": lambda error, variance: -error,
    "r2": lambda error, variance: 1 - error / variance if variance else (error == 0) * 1.0,
}


def plain_score(scoring: str, target: Target, predicted: np.ndarray) -> float:
    """For one column of predicted numbers, or of the classes' positions."""
    if not (classes := target.n_classes):
        error = np.square(predicted - target.values).mean()
        return float(FROM_SQUARED_ERROR[scoring](error, float(target.values.var())))
    tallied = predicted[predicted == target.labels], predicted, target.labels
    right, guessed, actual = (np.bincount(own, minlength=classes).astype(float) for own in tallied)
    return float(FROM_COUNTS[scoring](right, guessed, actual))


def is_batched(scoring: object, target: Target) -> bool:
    known = FROM_COUNTS if target.n_classes else FROM_SQUARED_ERROR
    return isinstance(scoring, str) and scoring in known
