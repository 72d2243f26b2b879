"""The published protocol: standardise the training fold, select, fit ridge and score."""

import time
from typing import Any

import numpy as np
import polars as pl
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler

from coresift.learners.estimators import configured
from coresift.papers.datasets.dataset import Dataset
from coresift.papers.experiment import Experiment, Jobs, seed_of
from coresift.papers.folder import Stage
from coresift.papers.published import read_published
from coresift.selectors import greedy
from coresift.selectors.evocore import EvoCore
from coresift.selectors.random_sample import RandomSample
from coresift.support.workers import Job

RESULTS = Stage(
    "results",
    {"dataset": pl.String, "method": pl.String, "fold": pl.Int64},
    {
        "size": pl.Int64,
        "test_f1": pl.Float64,
        "train_f1": pl.Float64,
        "seconds": pl.Float64,
        "timed_out": pl.Boolean,
    },
)
METHOD_STAGES = (RESULTS,)
OPTIONAL_METHODS: dict[str, Any] = {}
# The paper's baselines have no limit on their size, and their weights are discarded.
AS_PUBLISHED = [f"{method}-features" for method in greedy.METHODS]


def methods() -> dict[str, Any]:
    baselines = {
        f"{method}-{vectors}": greedy.GreedyCoreset(method=method, vectors=vectors)
        for vectors in ("features", "model")
        for method in greedy.METHODS
    }
    searches = {
        f"evocore-{search}": EvoCore(RidgeClassifier(), search=search)
        for search in ("paper", "guided")
    }
    return {**baselines, **searches, "random": RandomSample()}


def run(experiment: Experiment) -> None:
    published = read_published("evocore").filter(method="evocore-paper")
    sizes = dict(published.select("dataset", "size").rows())
    settings = {"max_time": experiment.max_time, "task": "classification", "n_jobs": 1}
    cells: Jobs = {}
    for table in experiment.datasets:
        shared, classes = experiment.workers.share(table), len(np.unique(table.y))
        for fold, (train, _) in enumerate(table.splits[: experiment.runs]):
            cells[table.name, "whole", fold] = Job(_score, (shared, fold, None, False))
            size = min(max(round(sizes.get(table.name, len(train) / 10)), classes), len(train))
            own_limits = {"evocore-paper": None, **dict.fromkeys(AS_PUBLISHED, len(train) - 1)}
            for name, selector in experiment.selectors.items():
                seed = seed_of(experiment.seed, *(key := (table.name, name, fold)))
                ready = configured(selector, seed, keep=own_limits.get(name, size), **settings)
                cells[key] = Job(_score, (shared, fold, ready, name not in AS_PUBLISHED))
    experiment.run(RESULTS, cells)


def _score(table: Dataset, fold: int, selector: Any, use_weights: bool) -> dict[str, Any]:
    X, y, X_test, y_test = table.fold(fold)
    scaler = StandardScaler(copy=False)
    X = scaler.fit_transform(X)
    start = time.thread_time()
    rows = slice(None) if selector is None else selector.fit(X, y).sample_indices_
    weights = getattr(selector, "sample_weight_", None) if use_weights else None
    model = RidgeClassifier().fit(X[rows], y[rows], weights)
    return {
        "seconds": time.thread_time() - start,
        "size": len(y[rows]),
        "test_f1": f1_score(y_test, model.predict(scaler.transform(X_test)), average="weighted"),
        "train_f1": f1_score(y, model.predict(X), average="weighted"),
        "timed_out": bool(getattr(selector, "timed_out_", False)),
    }
