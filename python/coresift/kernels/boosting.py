"""Histogram gradient boosting on a table that is binned once."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from coresift import _core
from coresift.kernels.arguments import LARGEST_COUNT, Codes, Floats, Indices, Singles
from coresift.support.memory import check_memory
from coresift.support.threads import count_threads

Bins: TypeAlias = _core.Bins
Booster: TypeAlias = _core.Booster

# A leaf of at least this many rows keeps a histogram, of at most these bytes for each column.
HISTOGRAM_ROWS, HISTOGRAM_BYTES = 128, 2048


class Settings(NamedTuple):
    """`rust/boost/src/fitting.rs` describes them."""

    trees: int
    rate: float
    leaves: int
    penalty: float
    least_rows: int = 20
    most_bins: int = 255
    drawn_rows: int = LARGEST_COUNT
    patience: int = 5
    seconds: float = math.inf
    column_share: float = 1.0


class Examples(NamedTuple):
    rows: Indices
    """Positions in the bins."""
    targets: Floats
    weights: Floats | None = None


class Task(NamedTuple):
    training: Examples
    stopping: Examples | None
    seed: int


def bin_table(
    table: np.ndarray,
    categorical: Sequence[int] = (),
    like: Bins | Booster | None = None,
    n_jobs: int | None = None,
) -> Bins:
    """NaN is missing, and `categorical` columns hold codes. With `like`, its edges are used."""
    kind = np.float32 if table.dtype == np.float32 else np.float64
    table = np.require(table if table.shape[1] else np.zeros((len(table), 1)), kind, ["C", "A"])
    return Bins(table, list(categorical), like, count_threads(n_jobs))


def fit_boosters(
    bins: Bins,
    tasks: Sequence[Task],
    loss: tuple[str, float],
    settings: Settings,
    n_jobs: int | None = None,
) -> list[Booster]:
    """One for each task, side by side.

    `loss` is a name and its parameter: squared, huber with its reach, pinball with its quantile,
    tweedie with its power, logistic, or softmax with the number of classes.
    """
    threads, outputs = count_threads(n_jobs), loss[1] if loss[0] == "softmax" else 1
    rows, width = max(len(task.training.rows) for task in tasks), bins.shape[1]
    histograms = min(settings.leaves, min(rows, settings.drawn_rows) // HISTOGRAM_ROWS)
    each = rows * (3 * width + 4 * outputs + 56) + histograms * width * HISTOGRAM_BYTES
    needed = min(threads, len(tasks)) * each
    check_memory(int(needed), "the teacher's fit", "pass fewer rows or classes")
    converted = [
        (_converted(training), stopping and _converted(stopping), seed)
        for training, stopping, seed in tasks
    ]
    return bins.fit(converted, loss, settings, threads)


def predict_scores(
    booster: Booster, bins: Bins, rows: Indices, n_jobs: int | None = None
) -> Singles:
    """On the loss's link. Under softmax there is a column for each class."""
    scores = booster.predict(bins, np.require(rows, np.uint32, "C"), count_threads(n_jobs))
    return scores if booster.outputs == 1 else scores.reshape(-1, booster.outputs)


def _converted(examples: Examples) -> tuple[Codes, Floats, Floats | None]:
    rows, targets, weights = examples
    return (
        np.require(rows, np.uint32, "C"),
        np.require(targets, np.float64, "C"),
        None if weights is None else np.require(weights, np.float64, "C"),
    )
