"""`LocalCoresets` beside a model of all rows, one coreset, and simpler regions.

Each section takes the names of other tables. Those of development are then split once more.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import gmean
from sklearn.cluster import KMeans
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

import coresift
from common import header, row, run_sections
from coresift import AutoSelector, LocalCoresets, knn
from coresift.selectors.local.layers import LayerMaker
from coresift.support.threads import limited_libraries
from large_tasks import timed
from league_tasks import DEVELOPMENT, REGRESSIONS, STRONG, Contest, _numbers, read_stored, store

TABLES = ("nyc_green_taxi", "fremtpl2", "diabetes130", "santander_satisfaction", "connect4")
KEEP, ROWS, ASKED, SEEDS, CLUSTERS = 1000, 24_000, 4000, (0, 1, 2), 32
FEW = 9
STORED = Path(__file__).parent / "stored/local.json"


def contest(table: str) -> Contest:
    whole = Contest.of("svm", table, ROWS, inner=table in DEVELOPMENT)
    return whole._replace(test=(whole.test[0][:ASKED], whole.test[1][:ASKED]))


def stored(key: str, measure: Callable[[], list[float]]) -> list[float]:
    """Its figures, and last its processor seconds. Delete the file to measure again."""
    if key not in read_stored(STORED):
        with limited_libraries():
            figures, seconds = timed(measure)
        store(STORED, key, [*figures, seconds])
    return read_stored(STORED)[key]


def loss(task: Contest, model: Any) -> float:
    return task.losses(model)[0]


def local(task: Contest, estimator: Any, seed: int, **options: Any) -> LocalCoresets:
    model = LocalCoresets(estimator, random_state=seed, **{"n_jobs": 1} | options)
    return model.fit(task.X, task.y)


def random_rows(maker: LayerMaker, rows: np.ndarray, *rest: Any) -> np.ndarray:
    needed = np.flatnonzero(maker.study.problem.always_keep)
    others = np.random.default_rng(rest[-1]).permutation(np.setdiff1d(rows, needed))
    return np.append(needed, others)[:KEEP]


class Clustered:
    """For each k-means cluster, a model of the rows nearest to its centre and one of each class."""

    def __init__(self, task: Contest) -> None:
        self.clusters = KMeans(CLUSTERS, random_state=0).fit(task.X)
        firsts = [] if task.is_regression else np.unique(task.y, return_index=True)[1]
        nearest = knn(task.X, KEEP - len(firsts), queries=self.clusters.cluster_centers_, n_jobs=1)
        self.models = [task.fit(np.union1d(rows, firsts).astype(int)) for rows in nearest[1]]

    def predict(self, X: np.ndarray, method: str = "predict") -> np.ndarray:
        homes, outputs = self.clusters.predict(X), np.empty(len(X))
        for home in np.unique(homes):
            outputs[homes == home] = getattr(self.models[home], method)(X[homes == home])
        return outputs

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.predict(X, "decision_function")


def svm_figures(table: str) -> list[float]:
    task = contest(table)

    def ours(seed: int) -> list[float]:
        return [loss(task, model := local(task, task.model, seed)), len(model.coresets_)]

    def single(seed: int) -> list[float]:
        selector = AutoSelector(
            task.model, keep=KEEP, scoring=task.scoring, random_state=seed, n_jobs=1
        )
        return [loss(task, task.fit(selector.fit(task.X, task.y).sample_indices_))]

    def unselected(seed: int) -> list[float]:
        with mock.patch.object(LayerMaker, "_choose", random_rows):
            return ours(seed)

    def few(seed: int) -> list[float]:
        return [loss(task, local(task, task.model, seed, max_coresets=FEW))]

    def few_unselected(seed: int) -> list[float]:
        with mock.patch.object(LayerMaker, "_choose", random_rows):
            return few(seed)

    def uncorrected(seed: int) -> list[float]:
        model = local(task, task.model, seed)
        model.corrections_ = [{"slope": 1, "offsets": 0}] * len(model.coresets_)
        return [loss(task, model)]

    def mean(method: Callable[[int], list[float]], seeds: tuple[int, ...] = SEEDS) -> np.ndarray:
        key = f"svm, {table}, {method.__name__}, {coresift.__version__}"
        return gmean([stored(f"{key}, seed {seed}", lambda s=seed: method(s)) for seed in seeds])

    whole, whole_seconds = stored(f"svm, {table}, all rows", lambda: [loss(task, task.fit())])
    clustered = stored(f"svm, {table}, k-means", lambda: [loss(task, Clustered(task))])[0]
    own, coresets, seconds = mean(ours)
    others = mean(single)[0], mean(unselected)[0], mean(uncorrected, SEEDS[:1])[0], clustered
    return [
        whole_seconds / seconds,
        coresets,
        *np.divide([own, *others, mean(few)[0], mean(few_unselected)[0]], whole),
    ]


def svm(*tables: str) -> None:
    """Losses are over that of the SVM on all rows. Times include the predictions."""
    rivals = "one coreset", "random rows in the regions", "no corrections", "k-means clusters"
    header(
        "table",
        "times as fast",
        "coresets",
        "`LocalCoresets`",
        *rivals,
        f"at most {FEW} coresets",
        "random rows in those",
    )
    figures = {table: svm_figures(table) for table in tables or TABLES}
    for name, (speed, count, *losses) in (figures | {"mean": gmean([*figures.values()])}).items():
        row(name, f"{speed:.0f}", f"{count:.0f}", *(f"{own:.3f}" for own in losses))


def process_figures(table: str) -> list[float]:
    task = contest(table)
    kernel = RBF(np.sqrt(task.X.shape[1]))
    # On 4,000 rows, tuning the classifier's kernel takes many minutes.
    model = GaussianProcessClassifier(1.0 * kernel, optimizer=None)
    if task.is_regression:
        model = GaussianProcessRegressor(1.0 * kernel + WhiteKernel(), normalize_y=True)

    def figures(fitted: Any) -> list[float]:
        if not task.is_regression:
            return [loss(task, fitted), 0]
        means, deviations = fitted.predict(task.test[0], return_std=True)
        misses = np.abs(task.test[1] - means)
        return [np.sqrt(np.mean(misses**2)), np.mean(misses < 1.645 * deviations)]

    rows = np.random.default_rng(0).permutation(len(task.y))[: 4 * KEEP]
    key = f"process, {table}"
    rival = stored(f"{key}, random", lambda: figures(model.fit(task.X[rows], task.y[rows])))
    own = stored(f"{key}, {coresift.__version__}", lambda: figures(local(task, model, 0)))
    return [own[0] / rival[0], own[2] / rival[2], own[1], rival[1]]


def process(*tables: str) -> None:
    """Against a Gaussian process on 4,000 random rows."""
    header("table", "loss", "time", "90% intervals cover", "the rival's cover")
    figures = {table: process_figures(table) for table in tables or TABLES}
    for name, (ratio, cost, *covers) in figures.items():
        row(name, f"{ratio:.3f}", f"{cost:.1f}", *(f"{own:.1%}" if own else "" for own in covers))
    row("mean", *(f"{own:.3f}" for own in gmean([own[:2] for own in figures.values()])), "", "")


def booster_loss(task: Contest) -> float:
    kind = LGBMRegressor if task.is_regression else LGBMClassifier
    booster = kind(**STRONG, n_jobs=1, verbose=-1)
    key = f"booster, {task.table}, {len(task.y)} rows"
    return stored(key, lambda: [loss(task, booster.fit(task.X, task.y, eval_set=[task.stopping]))])[
        0
    ]


def scale(*tables: str) -> None:
    """An SVM on two threads, and on all rows but 15,000. The clock needs an idle machine."""
    header("table", "rows", "coresets", "seconds", "processor seconds", "loss", "deep LightGBM's")
    for table in tables or ("cover", "nyc_green_taxi"):
        for task in whole_and_tenth(table):
            start = time.perf_counter()
            model, seconds = timed(partial(local, task, task.model, 0, n_jobs=2))
            times = f"{time.perf_counter() - start:.0f}", f"{seconds:.0f}"
            losses = f"{loss(task, model):.3f}", f"{booster_loss(task):.3f}"
            row(table, f"{len(task.y):,}", len(model.coresets_), *times, *losses)


def whole_and_tenth(table: str) -> Iterator[Contest]:
    X, y, _ = _numbers(table)
    X, y = (
        StandardScaler().fit_transform(SimpleImputer().fit_transform(X)),
        y / y.std() if table in REGRESSIONS else y - y.min(),
    )
    stopping, test, rest = np.split(np.random.default_rng(0).permutation(len(y)), [5000, 15_000])
    for rows in (np.sort(rest[: len(rest) // 10]), np.sort(rest)):
        yield Contest(
            "svm", table, X[rows], y[rows], (X[stopping], y[stopping]), (X[test], y[test]), False
        )


if __name__ == "__main__":
    run_sections(svm, process, scale)
