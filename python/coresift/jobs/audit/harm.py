"""How much a leak or an overlap flatters a booster's score."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from coresift.jobs.audit.tables import Tables
from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.boosting import Settings
from coresift.learners.losses import SQUARED
from coresift.learners.trees import Trees
from coresift.problem import Problem
from coresift.problem.splits import hold_out

# Detailed, as a tuned model is, which remembers some of its rows.
BOOSTER = Settings(trees=60, rate=0.2, leaves=127, penalty=1, least_rows=5, drawn_rows=30_000)
LEAST_SCORED, MOST_HELD_OUT = 10, 20_000


class Harm(NamedTuple):
    metric: str
    with_it: float
    without_it: float
    is_on_test: bool


def find_harm(
    tables: Tables,
    train: Problem,
    leaks: list[int],
    unused: list[int],
    overlap: Indices,
    seed: int,
    n_jobs: int | None,
) -> dict[str, Harm]:
    """`train` knows its copies. `leaks` and `unused` are columns, and `overlap` test rows."""
    problem = tables.both.ignoring(unused)
    target, training = problem.target, np.arange(tables.size)
    if not (target.columns and (leaks or len(overlap))) or target.n_classes == 1:
        return {}
    scored = np.setdiff1d(np.flatnonzero(~np.isnan(target.values)), training)
    if not (is_on_test := len(scored) >= LEAST_SCORED):
        training, scored, *_ = hold_out(train, min(len(train) // 5, MOST_HELD_OUT), seed)
    metric = {0: "RMSE", 2: "AUC"}.get(target.n_classes, "accuracy")

    def predict(own: Problem) -> Floats:
        trees = Trees(own, None, n_jobs, SQUARED, training)
        [boosters] = trees.fit([(np.sort(training), training[:0])], BOOSTER, seed, n_jobs)
        return trees.outputs(trees.scores(boosters, scored, n_jobs))

    def score(outputs: Floats, counted: np.ndarray | slice = slice(None)) -> float:
        y, outputs = target.values[scored][counted], outputs[counted]
        if len(y) < LEAST_SCORED or (metric == "AUC" and not np.ptp(y)):
            return np.nan
        if metric == "accuracy":
            return float(np.mean(outputs.argmax(axis=1) == y))
        if metric == "AUC":
            return float(roc_auc_score(y, outputs[:, 1]))
        return float(root_mean_squared_error(y, outputs))

    # Beside a leak, an overlap could add nothing.
    outputs, pairs = predict(problem.ignoring(leaks)), {}
    if leaks:
        pairs["leak"] = score(predict(problem)), score(outputs)
    if len(overlap) and is_on_test:
        pairs["overlap"] = score(outputs), score(outputs, ~np.isin(scored, overlap))
    return {
        finding: Harm(metric, *own, is_on_test)
        for finding, own in pairs.items()
        if not np.isnan(own).any()
    }
