"""Each kernel beside its peers, in the same run and with equal threads."""

import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import faiss
import numpy as np
from joblib import Parallel, cpu_count, delayed
from pykdtree.kdtree import KDTree
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, minmax_scale
from threadpoolctl import threadpool_limits

import common
import numpy_gsgp
import pymoo_nsga2
from common import best_seconds, header, row
from coresift import EvoCore, GSGPRegressor, RidgeFitness, _core, knn, nsga2, smits_rank
from coresift.kernels.kmeans import kmeans

THREADS = cpu_count()
AWKWARD_KINDS = "uniform", "20 sentinels", "2% sentinels", "timestamps", "near copies", "duplicates"
RIDGE_CASES = {"credit-g": 30, "jm1": 50, "electricity": 50, "letter": 700, "isolet": 700}


@cache
def sgemm_rate() -> float:
    square = np.ones((3000, 3000), np.float32)
    rate = 2 * 3000**3 / best_seconds(lambda: square @ square)[0]
    print(f"\nSGEMM on {THREADS} threads: {rate / 1e9:.0f} GFLOP/s")
    return rate


def share(operations: float, seconds: float) -> str:
    return f"{operations / seconds / sgemm_rate():.0%}"


def points(name: str, rows: int | None = None) -> np.ndarray:
    if name == "uniform 2-D":
        return np.random.default_rng(0).random((rows, 2))
    if name == "uniform 32-D":
        return np.random.default_rng(0).random((rows, 32))
    if name == "mostly duplicates":
        X = np.random.default_rng(0).random((rows, 8))
        X[rows // 10 :] = X[np.arange(rows - rows // 10) % 5]
        return X
    return minmax_scale(common.classification(name, rows)[0])


def scikit_learn_search(X: np.ndarray, p: int = 2) -> object:
    algorithm = "kd_tree" if X.shape[1] == 2 else "brute"
    return (
        NearestNeighbors(n_neighbors=5, algorithm=algorithm, p=p, n_jobs=THREADS)
        .fit(X)
        .kneighbors()
    )


def faiss_search(X: np.ndarray, p: int) -> object:
    index = faiss.IndexFlat(X.shape[1], faiss.METRIC_L2 if p == 2 else faiss.METRIC_L1)
    index.add(X)
    return index.search(X, 6)


def neighbours() -> None:
    """The rate counts all pairs, so skipping some takes it past 100%."""
    sgemm_rate()
    header("knn, k = 5", "seconds", "vs scikit-learn", "vs faiss", "vs one thread", "of SGEMM")
    cases = [("letter", 20_000, 2), ("covertype", 50_000, 2), ("mnist_784", 10_000, 2)]
    cases += [("uniform 32-D", 20_000, 2), ("uniform 2-D", 100_000, 2), ("letter", 20_000, 1)]
    for name, rows, p in cases:
        X = points(name, rows)
        ours, single = best_seconds(
            *(partial(knn, X, 5, p=p, n_jobs=n) for n in (THREADS, 1)), rounds=5
        )
        peers = [partial(scikit_learn_search, X, p), partial(faiss_search, X.astype(np.float32), p)]
        ratios = [
            f"{peer / ours:.1f}×" for peer in best_seconds(*peers[: 1 + (X.shape[1] > 2)], rounds=2)
        ]
        label = f"{name}, {rows:,} rows" + ", p = 1" * (p == 1)
        row(
            label,
            f"{ours:.3f}",
            *[*ratios, ""][:2],
            f"{single / ours:.2f}×",
            share(2 * X.size * rows, ours),
        )


def awkward_table(kind: str, rows: int, columns: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    X = rng.random((rows, columns))
    if kind == "20 sentinels":
        X[rng.integers(rows, size=20), rng.integers(columns, size=20)] = -3.4e38
    elif kind == "2% sentinels":
        X[rng.random(X.shape) < 0.02] = -3.4e38
    elif kind == "timestamps":
        X[:, 0] = 1.7e9 + 86_400 * rng.integers(30, size=rows)
    elif kind == "near copies":
        X = X[rng.integers(100, size=rows)] + 1e-9 * rng.normal(size=X.shape)
    elif kind == "duplicates":
        X = X[rng.integers(rows // 10, size=rows)]
    return X


def pykdtree_search(X: np.ndarray) -> object:
    return KDTree(X).query(X, 6)


def awkward() -> None:
    """Both build their index and search it, on all cores."""
    shapes = (100_000, 2), (50_000, 4), (30_000, 8)
    header("knn vs pykdtree, k = 5", *(f"{rows:,} × {columns}" for rows, columns in shapes))
    for kind in AWKWARD_KINDS:
        tables = (awkward_table(kind, *shape) for shape in shapes)
        times = (best_seconds(partial(knn, X, 5), partial(pykdtree_search, X)) for X in tables)
        row(kind, *(f"{peer / ours:.1f}×" for ours, peer in times))


def ranking() -> None:
    sgemm_rate()
    header("smits_rank", "seconds", "vs one scikit-learn search", "in our searches", "of SGEMM")
    for name, rows in [("letter", 20_000), ("covertype", 50_000), ("mnist_784", 10_000)]:
        X = points(name, rows)
        works = partial(smits_rank, X), partial(scikit_learn_search, X), partial(knn, X, 5)
        ours, peer, search = best_seconds(*works, rounds=2)
        row(
            f"{name}, {rows:,} rows",
            f"{ours:.2f}",
            f"{peer / ours:.1f}×",
            f"{ours / search:.1f}",
            share(2 * X.size * rows, ours),
        )


def faiss_kmeans(X: np.ndarray, count: int, steps: int, seed: int) -> np.ndarray:
    """Like ours, it ends by giving every row its cluster."""
    model = faiss.Kmeans(X.shape[1], count, niter=steps, seed=seed, min_points_per_centroid=1)
    model.train(X)
    model.assign(X)
    return model.centroids


def inertia(X: np.ndarray, fit: Callable[..., np.ndarray]) -> float:
    """The mean over three seeds."""
    centres = (fit(seed=seed).astype(np.float32) for seed in range(3))
    return float(np.mean([faiss.knn(X, each, 1)[0].mean() for each in centres]))


def our_kmeans(X: np.ndarray, count: int, seed: int) -> np.ndarray:
    return kmeans(X, count, seed=seed, n_jobs=THREADS).centres


def clustering() -> None:
    """faiss gets the fewest steps that reach our inertia, and at most its default of 25."""
    header(
        "k-means", "seconds", "faiss's steps", "its inertia over ours", "vs faiss", "vs 10 steps"
    )
    cases = [("letter", 20_000, 200), ("covertype", 50_000, 500)]
    for name, rows, count in [*cases, ("mnist_784", 10_000, 100), ("isolet", 7797, 400)]:
        X = points(name, rows).astype(np.float32)
        fit, peer = partial(our_kmeans, X, count), partial(faiss_kmeans, X, count)
        reached = inertia(X, fit)
        for steps in (5, 10, 15, 20, 25):
            if (ratio := inertia(X, partial(peer, steps)) / reached) <= 1:
                break
        ours, *peers = best_seconds(partial(fit, 0), *(partial(peer, n, 0) for n in (steps, 10)))
        label = f"{name}, {rows:,} × {X.shape[1]}, {count} centres"
        row(label, f"{ours:.3f}", steps, f"{ratio:.3f}", *(f"{t / ours:.1f}×" for t in peers))


def ridge_case(
    name: str, size: int, repeat: int = 1
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    X, labels = common.classification(name)
    X, y = StandardScaler().fit_transform(X), np.unique(labels, return_inverse=True)[1]
    X, y, rng = np.tile(X, (repeat, 1)), np.tile(y, repeat), np.random.default_rng(0)
    return X, y, [rng.choice(len(X), size, replace=False) for _ in range(200)]


def scikit_learn_loop(
    X: np.ndarray, y: np.ndarray, subsets: list[np.ndarray], threads: int
) -> object:
    with threadpool_limits(threads):
        models = (RidgeClassifier().fit(X[subset], y[subset]) for subset in subsets)
        return [f1_score(y, model.predict(X), average="weighted") for model in models]


def ridge() -> None:
    """The loop is timed with one BLAS thread and with all, and the faster counts."""
    sgemm_rate()
    header("RidgeFitness, 200 subsets", "µs each", "vs scikit-learn", "vs one thread", "of SGEMM")
    for name, size in RIDGE_CASES.items():
        X, y, subsets = ridge_case(name, size)
        calls = (partial(RidgeFitness(X, y, n_jobs=n), subsets) for n in (THREADS, 1))
        ours, single = best_seconds(*calls, rounds=2 if name == "isolet" else 5)
        loops = (partial(scikit_learn_loop, X, y, subsets[:20], n) for n in (THREADS, 1))
        peer = 10 * min(best_seconds(*loops))
        columns, outputs = X.shape[1], y.max() + 1 if y.max() > 1 else 1
        operations = 200 * (2 * X.size * outputs + size * columns**2 + columns**3 / 3)
        row(
            f"{name}, {size} rows",
            f"{ours / 200 * 1e6:,.1f}",
            f"{peer / ours:.1f}×",
            f"{single / ours:.2f}×",
            share(operations, ours),
        )


def search_share(name: str, search: str) -> float:
    """The share of an EvoCore fit that is spent inside NSGA-II."""
    inside, real = [0.0], _core.Search

    class Timed:
        def __init__(self, *arguments: Any) -> None:
            self.search = real(*arguments)

        def __getattr__(self, name: str) -> Any:
            if not callable(method := getattr(self.search, name)):
                return method

            def timed(*arguments: Any) -> Any:
                start, result = time.perf_counter(), method(*arguments)
                inside[0] += time.perf_counter() - start
                return result

            return timed

    X, y, _, _ = next(common.published_folds(name))
    with patch.object(_core, "Search", Timed):
        selector = EvoCore(RidgeClassifier(), search=search, max_time=15, random_state=0)
        seconds = common.measured(lambda: selector.fit(X, y))[1]
    return inside[0] / seconds


def search() -> None:
    """Electricity's population. pymoo has the same operators in NumPy, but allows repeats."""
    rows, most, population, generations = 36_703, 4078, 1227, 10
    noise = np.random.default_rng(0).random(rows)

    def objective(subsets: list[np.ndarray]) -> list[float]:
        return [noise[subset[0]] + 1 / len(subset) for subset in subsets]

    pymoo = partial(pymoo_nsga2.run, objective, rows, most, population, generations)
    settings = {"population_size": population, "generations": generations, "n_jobs": 1}
    ours, peer = best_seconds(
        partial(nsga2, objective, rows, min_size=2, max_size=most, **settings), pymoo
    )
    header("NSGA-II, one thread", "ms a generation", "vs pymoo")
    row(
        f"{population:,} parents, {2 * population:,} children",
        f"{ours / generations * 1e3:.1f}",
        f"{peer / ours:.1f}×",
    )
    header("NSGA-II's share of a fit", "guided", "paper")
    for name in ("credit-g", "kr-vs-kp", "letter", "electricity"):
        row(name, *(f"{search_share(name, kind):.1%}" for kind in ("guided", "paper")))


def gsgp() -> None:
    """NumPy has one thread, so on more it is given one independent run for each."""
    sgemm_rate()
    header(
        "GSGP, the paper's setting",
        "seconds",
        "vs NumPy, one thread each",
        "vs NumPy, all cores each",
        "vs one thread",
        "of SGEMM",
    )
    for name in ("concrete", "towerData"):
        X, y, _, _ = common.regression_fold(name, 0)
        fits = (
            partial(GSGPRegressor(variant="paper", random_state=0, n_jobs=n).fit, X, y)
            for n in (THREADS, 1)
        )
        ours, single = best_seconds(*fits)
        [peer] = best_seconds(partial(numpy_gsgp.evolve, X, y), rounds=1)
        timed = delayed(best_seconds)(partial(numpy_gsgp.evolve, X, y), rounds=1)
        shared_peer = np.mean(Parallel(THREADS)([timed] * THREADS)) / THREADS
        # For each row, an average child takes 1.5 gates of 2.5 functions and a logistic of 25.
        operations = 250_000 * len(X) * (1.5 * (2.5 * 2 + 25) + 8)
        row(
            name,
            f"{ours:.2f}",
            f"{peer / single:.1f}×",
            f"{shared_peer / ours:.1f}×",
            f"{single / ours:.2f}×",
            share(operations, ours),
        )


def small() -> None:
    header("small input", "µs", "vs one thread")
    rng = np.random.default_rng(0)
    for rows in (50, 500):
        X, y = rng.random((rows, 5)), np.arange(rows) % 2
        subsets = [rng.choice(rows, 10, replace=False) for _ in range(rows // 10)]
        gp = partial(
            GSGPRegressor, variant="paper", population_size=rows, generations=20, random_state=0
        )
        works: dict[str, list[Callable[[], object]]] = {
            "knn": [partial(knn, X, 5, n_jobs=n) for n in (THREADS, 1)],
            "smits_rank": [partial(smits_rank, X, n_jobs=n) for n in (THREADS, 1)],
            "RidgeFitness": [partial(RidgeFitness(X, y, n_jobs=n), subsets) for n in (THREADS, 1)],
            "GSGP": [partial(gp(n_jobs=n).fit, X, y) for n in (THREADS, 1)],
        }
        for name, pair in works.items():
            ours, single = best_seconds(*pair)
            row(f"{name}, {rows} rows", f"{ours * 1e6:,.0f}", f"{single / ours:.2f}×")


def cost_of(kernel: str, X: np.ndarray, *rest: Any) -> tuple[float, float]:
    works = {
        "knn": lambda: knn(X, 5),
        "smits_rank": lambda: smits_rank(X),
        "RidgeFitness": lambda: RidgeFitness(X, rest[0])(rest[1]),
        "GSGP": lambda: GSGPRegressor(variant="paper", random_state=0).fit(X, X[:, 0] ** 2),
    }
    return common.measured(works[kernel])[1:]


def growth(*only: str) -> None:
    """Seconds, and megabytes beyond the input, each in a fresh process."""
    header("kernel", "table", "rows", "seconds", "MB")
    cases = [
        *(("knn", "covertype", rows) for rows in (50_000, 500_000)),
        *(("smits_rank", "covertype", rows) for rows in (50_000, 200_000, 581_012)),
        *(
            (kernel, name, rows)
            for kernel in ("knn", "smits_rank")
            for name in ("uniform 2-D", "mostly duplicates")
            for rows in (100_000, 1_000_000)
        ),
        *(("RidgeFitness", "letter", rows) for rows in (20_000, 200_000)),
        *(("GSGP", "uniform 32-D", rows) for rows in (4000, 40_000)),
    ]
    for kernel, name, rows in cases:
        if only and name not in only:
            continue
        # Loaded here: memory that a loader gives back late would hide the kernel's own.
        is_ridge = kernel == "RidgeFitness"
        table = (
            ridge_case(name, RIDGE_CASES[name], rows // 20_000)
            if is_ridge
            else [points(name, rows)]
        )
        seconds, megabytes = common.in_fresh_process(cost_of, kernel, *table)
        row(kernel, name, f"{rows:,}", f"{seconds:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    common.run_sections(
        neighbours, awkward, ranking, clustering, ridge, search, gsgp, small, growth
    )
