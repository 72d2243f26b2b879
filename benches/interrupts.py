"""How long Ctrl-C could have to wait, at the worst moment of each call on a large table.

Python runs a timer's signal handler at just the points where it would raise `KeyboardInterrupt`,
so one run of a call shows its longest deaf stretch.
"""

import signal
import time
import traceback
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import FrameType

import numpy as np

import common
import coresift
from common import header, row

TICK, MOST_SECONDS = 0.02, 20
Call = Callable[[np.ndarray, np.ndarray], object]


def fit(model: Callable[[], object]) -> Call:
    return lambda X, y: model().fit(X, y)


def pair_sums(subsets: list[np.ndarray]) -> list[int]:
    return [subset[0] + subset[-1] for subset in subsets]


CALLS: dict[str, Call] = {
    "knn": lambda X, y: coresift.knn(X, 5),
    "knn, p = 0.5": lambda X, y: coresift.knn(X, 5, p=0.5),
    "smits_rank": lambda X, y: coresift.smits_rank(X),
    "nsga2": lambda X, y: coresift.nsga2(pair_sums, len(X), min_size=1, max_size=len(X) // 10),
    "RidgeFitness": lambda X, y: coresift.RidgeFitness(X, y, task="auto")([np.arange(len(X))] * 8),
    **{
        name: fit(getattr(coresift, name))
        for name in (
            "SMITS",
            "RegENN",
            "RegCNN",
            "Representatives",
            "GreedyCoreset",
            "EvoCore",
            "AutoSelector",
            "TeacherSample",
            "GSGPRegressor",
            "FormulaRegressor",
        )
    },
}


def longest_wait(work: Callable[[], object]) -> tuple[float, str]:
    """The seconds, and the line of ours that was running. The call is interrupted in the end."""
    start = last = time.perf_counter()
    worst = (0.0, "")

    def tick(_: int, frame: FrameType | None) -> None:
        nonlocal last, worst
        if (wait := time.perf_counter() - last) > worst[0]:
            ours = [line for line in traceback.extract_stack(frame) if "coresift" in line.filename]
            worst = wait, f"{Path(ours[-1].filename).name}:{ours[-1].lineno}" if ours else ""
        if (last := time.perf_counter()) > start + MOST_SECONDS:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, tick)
    signal.setitimer(signal.ITIMER_REAL, TICK, TICK)
    try:
        work()
    except KeyboardInterrupt:
        # The threads must wind down too before the caller has control again.
        worst = max(worst, (time.perf_counter() - last, "stopping"))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return worst


def waits(*names: str) -> None:
    warnings.simplefilter("ignore")
    tables = {}
    for table in ("covertype", "mnist_784"):
        X, labels = common.classification(table)
        tables[table] = X, np.unique(labels, return_inverse=True)[1]
    X = tables["covertype"][0]
    tables["covertype's elevation"] = X[:, 1:].copy(), X[:, 0]
    header("call", *tables)
    for name in names or CALLS:
        results = (longest_wait(partial(CALLS[name], *table)) for table in tables.values())
        row(name, *(f"{wait:.2f}" + f" at {line}" * (wait > 0.7) for wait, line in results))


if __name__ == "__main__":
    common.run_sections(waits)
