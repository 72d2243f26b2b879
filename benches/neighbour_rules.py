"""How RegENN's and RegCNN's defaults were chosen. No test fold is read."""

import itertools

import numpy as np
from scipy.stats import gmean
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale
from sklearn.svm import SVR

import common
from common import header, row
from coresift import RegCNN, RegENN

TABLES = ("airfoil", "concrete", "energyHeating", "wineRed", "yacht", "ccn")
ALPHAS = {RegENN: (1, 2, 3, 5, 8), RegCNN: (0.1, 0.25, 0.5, 1, 2)}


def error_of(split: list[np.ndarray], rows: np.ndarray | slice) -> float:
    X, X_held, y, y_held = split
    return gmean(
        [
            common.error(model, (X, y, X_held, y_held), rows)
            for model in (KNeighborsRegressor(3), SVR(C=10))
        ]
    )


def defaults() -> None:
    """Geometric means over tables, models and two splits inside the first training fold."""
    folds = [common.regression_fold(name, 0) for name in TABLES]
    splits = [
        train_test_split(scale(X), scale(y), random_state=seed)
        for X, y, _, _ in folds
        for seed in range(2)
    ]
    whole = np.array([error_of(split, slice(None)) for split in splits])
    header("method", "k", "alpha", "kept", "RMSE / whole table's", "RMSE / random's")
    for method, k in itertools.product(ALPHAS, (5, 9)):
        for alpha in ALPHAS[method]:
            results = []
            for split in splits:
                selector = method(alpha=alpha, k=k, task="regression", random_state=0)
                kept, rows = selector.fit(split[0], split[2]).sample_indices_, len(split[0])
                random = error_of(split, np.random.default_rng(0).permutation(rows)[: len(kept)])
                results.append([len(kept) / rows, error_of(split, kept), random])
            share, errors, random = np.transpose(results)
            row(
                method.__name__,
                k,
                alpha,
                f"{share.mean():.0%}",
                f"{gmean(errors / whole):.3f}",
                f"{gmean(errors / random):.3f}",
            )


if __name__ == "__main__":
    common.run_sections(defaults)
