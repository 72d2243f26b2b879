"""The default teacher: a quick booster that stops before it learns the noise.

LightGBM is up to three times as fast as scikit-learn's, but on macOS it needs a library that pip
does not install. So it only teaches those who use it anyway.
"""

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from coresift.kernels.arguments import Floats

# `benches/large.py settings` measures these.
TREES, RATE, LEAVES, PENALTY, PATIENCE = 80, 0.2, 63, 20.0, 5
THOROUGH_SLOWING = 2
# scikit-learn searches a histogram for each class, feature and leaf, however few rows it holds.
MOST_HISTOGRAMS, WIDE_TREES, WIDE_RATE, WIDE_LEAVES, WIDE_BINS = 300, 40, 0.35, 31, 63


class Booster(NamedTuple):
    library: str = ""
    """The user's own, as their learner's kind names it."""
    is_thorough: bool = False
    """Whether it takes smaller steps, and more of them."""
    linear: Any = None
    """The user's estimator if it is linear. It teaches where a table is too wide for trees."""

    @property
    def slowing(self) -> int:
        return THOROUGH_SLOWING if self.is_thorough else 1

    def fit(
        self, training: "Part", stopping: "Part", task: str, categorical: list[int], seed: int
    ) -> Any:
        fit = _fit_lightgbm if self.library == "lightgbm" else _fit_histogram_boosting
        return fit(training, stopping, task, categorical, seed, self.slowing)


QUICK = Booster()


class Part(NamedTuple):
    X: Floats
    y: np.ndarray
    weights: Floats | None


def _fit_histogram_boosting(
    training: Part, stopping: Part, task: str, categorical: list[int], seed: int, slowing: int
) -> Any:
    kind = (
        HistGradientBoostingClassifier
        if task == "classification"
        else HistGradientBoostingRegressor
    )
    # scikit-learn cannot bin a column in which every cell is missing.
    training.X[:, np.isnan(training.X).all(axis=0)] = 0
    outputs = len(np.unique(training.y)) if task == "classification" else 1
    is_wide = outputs > 2 and outputs * training.X.shape[1] > MOST_HISTOGRAMS
    bins = WIDE_BINS if is_wide and not categorical else 255
    if training.weights is not None:
        _round_to_quantiles(training.X, categorical, bins)
    model = kind(
        max_iter=WIDE_TREES if is_wide else TREES * slowing,
        learning_rate=WIDE_RATE if is_wide else RATE / slowing,
        max_leaf_nodes=WIDE_LEAVES if is_wide else LEAVES,
        max_bins=bins,
        l2_regularization=PENALTY,
        early_stopping=True,
        n_iter_no_change=PATIENCE * slowing,
        categorical_features=categorical or None,
        random_state=seed,
    )
    return model.fit(
        *training, X_val=stopping.X, y_val=stopping.y, sample_weight_val=stopping.weights
    )


def _round_to_quantiles(X: Floats, categorical: list[int], bins: int) -> None:
    """With weights, scikit-learn sorts a column once for each bin, unless it has few values."""
    for column in (X[:, nth] for nth in range(X.shape[1]) if nth not in categorical):
        is_known = ~np.isnan(column)
        if len(np.unique(known := column[is_known])) > bins:
            levels = np.unique(np.sort(known)[np.linspace(0, len(known) - 1, bins).astype(int)])
            column[is_known] = levels[np.searchsorted(levels[:-1] / 2 + levels[1:] / 2, known)]


class _LightGBM(NamedTuple):
    """Its native booster, with as much of scikit-learn's interface as teaching needs."""

    booster: Any
    classes_: np.ndarray
    n_features_in_: int

    def predict(self, X: Floats) -> Floats:
        return self.booster.predict(X, num_threads=1)

    def predict_proba(self, X: Floats) -> Floats:
        chances = self.predict(X)
        return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances


def _fit_lightgbm(
    training: Part, stopping: Part, task: str, categorical: list[int], seed: int, slowing: int
) -> Any:
    lightgbm = import_module("lightgbm")
    classes = np.unique(training.y) if task == "classification" else np.empty(0)
    settings = {
        "objective": {0: "regression", 2: "binary"}.get(len(classes), "multiclass"),
        "num_class": len(classes) if len(classes) > 2 else 1,
        "learning_rate": RATE / slowing,
        "num_leaves": LEAVES,
        "lambda_l2": PENALTY,
        "early_stopping_round": PATIENCE * slowing,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
        "seed": seed % 2**31,
    }
    rows = lightgbm.Dataset(
        training.X,
        training.y,
        weight=training.weights,
        categorical_feature=categorical,
        params=settings,
    )
    others = rows.create_valid(stopping.X, stopping.y, weight=stopping.weights)
    return _LightGBM(
        lightgbm.train(settings, rows, TREES * slowing, [others]), classes, training.X.shape[1]
    )
