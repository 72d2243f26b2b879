"""The greedy coresets' model vectors, on splits inside each table's first training fold."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler, scale

import common
from common import Fold, header, row
from coresift import GreedyCoreset, RandomSample, SelectThenFit
from coresift.papers.published import read_published
from coresift.selectors.greedy import METHODS, likelihoods

SIZES = dict(
    read_published("evocore").filter(method="evocore-paper").select("dataset", "size").rows()
)
MOST_ROWS = {"mnist_784": 15_000, "covertype": 60_000}
SPLITS, LARGE_CELLS, RANDOM_REPEATS = 5, 1_000_000, 5


def inner_splits(name: str) -> Iterator[Fold]:
    """Each holds out a shuffled fifth. A large table has only the first."""
    table = common.dataset(name)
    rows = np.random.default_rng(0).permutation(table.splits[0][0])[: MOST_ROWS.get(name)]
    X, y = table.X[rows], table.y[rows]
    for split in range(1 if X.size > LARGE_CELLS else SPLITS):
        held = np.arange(len(y)) % SPLITS == split
        scaler = StandardScaler().fit(X[~held])
        yield scaler.transform(X[~held]), y[~held], scaler.transform(X[held]), y[held]


def scored(make: Any, name: str, splits: list[Fold]) -> Any:
    """Ridge's mean weighted F1 at the published EvoCore size, and a choice's processor seconds."""
    results = []
    repeats = RANDOM_REPEATS if make is RandomSample else 1
    for seed, (X, y, X_held, y_held) in enumerate(splits * repeats):
        keep, start = round(SIZES[name]) if make else 1.0, time.process_time()
        selector = (make or RandomSample)(keep=keep, task="classification", random_state=seed)
        rows = selector.fit(X, y).sample_indices_
        seconds = time.process_time() - start
        model = RidgeClassifier().fit(X[rows], y[rows], selector.sample_weight_)
        results.append((f1_score(y_held, model.predict(X_held), average="weighted"), seconds))
    return np.mean(results, axis=0)


def report(makers: dict[str, Any], names: tuple[str, ...]) -> None:
    header("table", *makers)
    results = []
    for name in names or SIZES:
        splits = list(inner_splits(name))
        results.append([scored(make, name, splits) for make in makers.values()])
        row(name, *(f"{f1:.3f}, {seconds:.2f} s" for f1, seconds in results[-1]))
    row("mean", *(f"{f1:.3f}, {seconds:.2f} s" for f1, seconds in np.mean(results, axis=0)))


def methods(*names: str) -> None:
    greedy = {method: partial(GreedyCoreset, method=method) for method in METHODS}
    report({"whole": None, "random": RandomSample, **greedy}, names)


def damping(*names: str) -> None:
    def damped(value: float, **settings: Any) -> GreedyCoreset:
        likelihoods.DAMPING = value
        return GreedyCoreset(**settings)

    report({str(value): partial(damped, value) for value in (0.0, 0.1, 0.3, 1.0)}, names)


def curvature(*names: str) -> None:
    """Ridge's RMSE on a tenth of a regression table, as a multiple of the whole table's."""
    values = (1.0, 0.1, 0.01)
    header("table", "random", *map(str, values))
    for name in names or ("ccn", "parkinsons", "towerData", "wineWhite"):
        X, y = common.regression_fold(name, 0)[:2]
        X, ratios = scale(X), np.zeros((SPLITS, 1 + len(values)))
        for seed in range(SPLITS):
            held = np.random.default_rng(seed).random(len(y)) < 1 / SPLITS
            fold = X[~held], y[~held], X[held], y[held]
            for nth, value in enumerate((1.0, *values)):
                likelihoods.SLIGHT_CURVATURE = value
                kind = GreedyCoreset if nth else RandomSample
                model = SelectThenFit(kind(keep=0.1, task="regression", random_state=seed), Ridge())
                ratios[seed, nth] = common.error(model, fold) / common.error(Ridge(), fold)
        row(name, *(f"{ratio:.3f}" for ratio in ratios.mean(axis=0)))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "keep allows")
    common.run_sections(methods, curvature, damping)
