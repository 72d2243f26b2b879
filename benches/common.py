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
import polars as pl
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

Fold = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

REGRESSION_TABLES = [
    *("airfoil", "ccn", "ccun", "concrete", "energyCooling", "energyHeating"),
    *("parkinsons", "ppb", "towerData", "wineRed", "wineWhite", "yacht"),
]


def read(kind: str, name: str) -> pl.DataFrame:
    if "CORESIFT_DATA" not in os.environ:
        sys.exit("Set CORESIFT_DATA to the folder of tables; see docs/development.md.")
    return pl.read_parquet(Path(os.environ["CORESIFT_DATA"]) / kind / f"{name}.parquet")


def classification(name: str, rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """As EvoCore's authors prepared it: nominal features as codes, and mean imputation."""
    table = read("classification", name)[:rows]
    features = table.drop("target").with_columns(pl.col(pl.String).rank("dense"))
    features = features.select(pl.all().to_physical().cast(pl.Float64)).fill_null(strategy="mean")
    return features.to_numpy(order="c"), table["target"].to_numpy().astype(str)


def published_folds(name: str) -> Iterator[Fold]:
    """Un-shuffled stratified tenths, standardised on each training part."""
    X, y = classification(name)
    for train, test in StratifiedKFold(10).split(X, y):
        scaler = StandardScaler().fit(X[train])
        yield scaler.transform(X[train]), y[train], scaler.transform(X[test]), y[test]


def regression_fold(name: str, fold: int) -> Fold:
    """One of the SMITS authors' five folds, unscaled."""
    table = read("regression", name)
    X, y = table.drop("fold", "target").to_numpy(order="c"), table["target"].to_numpy()
    test = table["fold"].to_numpy() == fold
    return X[~test], y[~test], X[test], y[test]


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
