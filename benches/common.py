"""What the Python benchmarks share: the real tables, a stopwatch and Markdown output."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import f1_score, root_mean_squared_error
from sklearn.preprocessing import StandardScaler

from coresift import load_dataset
from coresift.papers.datasets.catalogue import REGRESSION
from coresift.papers.datasets.dataset import Dataset

Fold = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

REGRESSION_TABLES = list(REGRESSION)


def dataset(name: str) -> Dataset:
    if "CORESIFT_DATA" not in os.environ:
        sys.exit("Set CORESIFT_DATA to the folder of tables; see docs/development.md.")
    return load_dataset(name, data_dir=os.environ["CORESIFT_DATA"])


def classification(name: str, rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    table = dataset(name)
    return table.X[:rows].copy(), table.y[:rows]


def published_folds(name: str) -> Iterator[Fold]:
    """Un-shuffled stratified tenths, standardised on each training part."""
    table = dataset(name)
    for X, y, X_test, y_test in map(table.fold, range(len(table.splits))):
        scaler = StandardScaler().fit(X)
        yield scaler.transform(X), y, scaler.transform(X_test), y_test


def regression_fold(name: str, fold: int) -> Fold:
    """One of the SMITS authors' five folds, unscaled."""
    return dataset(name).fold(fold)


def error(model: Any, fold: Fold, rows: Any = slice(None)) -> float:
    """The test RMSE, or 1 - weighted F1, after a fit on `rows`."""
    X, y, X_test, y_test = fold
    predicted = model.fit(X[rows], y[rows]).predict(X_test)
    if is_classifier(model):
        return 1 - f1_score(y_test, predicted, average="weighted")
    return root_mean_squared_error(y_test, predicted)


def best_seconds(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each one's best time. They take turns, so that a noisy moment does not favour one."""
    best = [np.inf] * len(works)
    for _ in range(rounds):
        for nth, work in enumerate(works):
            # Lets the idle threads of the previous library stop spinning.
            time.sleep(0.15)
            until = time.perf_counter() + 0.1
            while (start := time.perf_counter()) < until:
                work()
                best[nth] = min(best[nth], time.perf_counter() - start)
    return best


def peak_megabytes() -> float:
    """This process's peak resident memory, on Linux."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def measured(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the seconds, and the megabytes by which memory peaked above its level before."""
    Path("/proc/self/clear_refs").write_text("5")
    before, start = peak_megabytes(), time.perf_counter()
    result = work()
    return result, time.perf_counter() - start, peak_megabytes() - before


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def run_sections(*sections: Callable[..., None]) -> None:
    """Run the section named on the command line, on any tables named after it, or else all."""
    by_name = {section.__name__: section for section in sections}
    name, *tables = sys.argv[1:] or [None]
    if name is not None and name not in by_name:
        sys.exit(f"usage: {sys.argv[0]} [{'|'.join(by_name)} [TABLE ...]]")
    for section in [by_name[name]] if name else sections:
        section(*tables)
