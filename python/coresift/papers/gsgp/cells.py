"""Embed each fold once, select once, then run GSGP many times on what is kept."""

from typing import Any, NamedTuple, get_args

import numpy as np
import polars as pl
from sklearn.metrics import root_mean_squared_error
from sklearn.preprocessing import FunctionTransformer

from coresift.kernels.smits import Space, Weighting
from coresift.learners.estimators import configured
from coresift.papers.datasets.dataset import Dataset
from coresift.papers.experiment import Experiment, Jobs, Outcomes, seed_of
from coresift.papers.folder import Stage
from coresift.problem.scaling import scale_to_unit
from coresift.selectors.embedding import EMBEDDINGS, LEAST_FEATURES, embed
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.regcnn import RegCNN
from coresift.selectors.regenn import RegENN
from coresift.selectors.representatives import Representatives
from coresift.selectors.smits import SMITS
from coresift.selectors.summary import SummarySample
from coresift.selectors.teacher import TeacherSample
from coresift.support.workers import Failure, Job
from coresift.symbolic.gsgp import GSGPRegressor

WEIGHTINGS = get_args(Weighting)
EMBEDDED = Stage(
    "embeddings",
    {"dataset": pl.String, "embedding": pl.String, "fold": pl.Int64},
    {"points": pl.List(pl.Float64), "seconds": pl.Float64},
)
# `removed` is null for a ranking, which serves every level, and for a method that picks its size.
SELECTED = Stage(
    "selections",
    {"dataset": pl.String, "method": pl.String, "removed": pl.Int64, "fold": pl.Int64},
    {"rows": pl.List(pl.Int64), "weights": pl.List(pl.Float64), "seconds": pl.Float64},
)
RESULTS = Stage(
    "results",
    {"dataset": pl.String, "method": pl.String, "removed": pl.Int64, "run": pl.Int64},
    {"size": pl.Int64, "train_rmse": pl.Float64, "test_rmse": pl.Float64, "seconds": pl.Float64},
)
METHOD_STAGES = SELECTED, RESULTS
# Not among the defaults, which a stored folder's command must find unchanged.
OPTIONAL_METHODS = {
    "representatives": Representatives(),
    "teacher": TeacherSample(),
    "summary": SummarySample(),
}


def method_name(weighting: str, embedding: str | None) -> str:
    return f"{weighting}+{embedding}" if embedding else weighting


def methods(space: Space) -> dict[str, Any]:
    ranked = {
        method_name(own, embedding): SMITS(weighting=own, space=space, embedding=embedding)
        for embedding in (None, *EMBEDDINGS)
        for own in WEIGHTINGS
    }
    return {**ranked, "random": RandomSample(), "regenn": RegENN(), "regcnn": RegCNN()}


class Case(NamedTuple):
    """One method on one fold."""

    table: Dataset
    shared: Any
    """Stands for the table in a job."""
    method: str
    selector: Any
    fold: int


def run(experiment: Experiment) -> None:
    cases: list[Case] = []
    fits: Jobs = {}
    for table in experiment.datasets:
        shared = experiment.workers.share(table)
        for fold in range(min(experiment.runs, len(table.splits))):
            whole = Case(table, shared, "whole", None, fold)
            fits |= _fits(experiment, whole, 0, slice(None), None)
            cases += [
                Case(table, shared, method, selector, fold)
                for method, selector in experiment.selectors.items()
                if _applies(selector, table)
            ]
    embedded = experiment.run(EMBEDDED, _embedding_cells(experiment, cases))
    selected = experiment.run(SELECTED, _selection_cells(experiment, cases, embedded))
    experiment.run(RESULTS, fits | _result_cells(experiment, cases, selected))


def _embedding_cells(experiment: Experiment, cases: list[Case]) -> Jobs:
    cells: Jobs = {}
    for table, shared, _, selector, fold in cases:
        if embedding := _named_embedding(selector):
            key = (table.name, embedding, fold)
            cells[key] = Job(_embed, (shared, fold, embedding, seed_of(experiment.seed, *key)))
    return cells


def _selection_cells(experiment: Experiment, cases: list[Case], embedded: Outcomes) -> Jobs:
    cells: Jobs = {}
    for table, shared, method, selector, fold in cases:
        earlier = embedded.get((table.name, _named_embedding(selector), fold), {})
        seed = seed_of(experiment.seed, table.name, method, fold)
        for level in [None] if isinstance(selector, SMITS) else _levels(selector, experiment):
            size = {} if level is None else {"keep": _size(table, fold, level)}
            ready = configured(selector, seed, task="regression", n_jobs=1, **size)
            job = Job(_select, (shared, fold, ready, _array(earlier.get("points"))))
            cells[table.name, method, level, fold] = _failure(earlier) or job
    return cells


def _result_cells(experiment: Experiment, cases: list[Case], selected: Outcomes) -> Jobs:
    cells: Jobs = {}
    for case in cases:
        table, is_ranked = case.table, isinstance(case.selector, SMITS)
        for level in _levels(case.selector, experiment):
            earlier = selected[table.name, case.method, None if is_ranked else level, case.fold]
            rows = np.array(earlier["rows"] or [], np.intp)
            rows = np.sort(rows[: _size(table, case.fold, level or 0)]) if is_ranked else rows
            jobs = _fits(experiment, case, level, rows, _array(earlier["weights"]))
            cells |= {key: _failure(earlier) or job for key, job in jobs.items()}
    return cells


def _fits(experiment: Experiment, case: Case, level: int | None, rows: Any, weights: Any) -> Jobs:
    """A run has one seed for all methods, so their differences come from the rows alone."""
    name = case.table.name
    return {
        (name, case.method, level, number): Job(
            _evolve, (case.shared, case.fold, seed_of(experiment.seed, name, number), rows, weights)
        )
        for number in range(case.fold, experiment.runs, len(case.table.splits))
    }


def _applies(selector: Any, table: Dataset) -> bool:
    """As in the paper: no plane through more neighbours than rows, and no embedding of a plane."""
    features, rows = table.X.shape[1], len(table.splits[0][0])
    fits_planes = isinstance(selector, SMITS) and selector.weighting == "nonlinearity"
    if fits_planes and features + 1 >= rows:
        return False
    return features >= LEAST_FEATURES or not _named_embedding(selector)


def _named_embedding(selector: Any) -> str | None:
    is_named = isinstance(selector, SMITS) and selector.embedding in EMBEDDINGS
    return selector.embedding if is_named else None


def _levels(selector: Any, experiment: Experiment) -> list[int | None]:
    return list(experiment.removed) if "keep" in selector.get_params() else [None]


def _size(table: Dataset, fold: int, removed: int) -> int:
    rows = len(table.splits[fold][0])
    return max(1, rows - (rows * removed + 50) // 100)


def _failure(earlier: dict[str, Any]) -> Failure | None:
    return Failure("before GSGP", earlier["error"]) if earlier.get("error") else None


def _array(values: list[Any] | None) -> np.ndarray | None:
    return None if values is None else np.array(values)


def _embed(table: Dataset, fold: int, embedding: str, seed: int) -> dict[str, Any]:
    return {"points": embed(scale_to_unit(table.fold(fold)[0]), embedding, seed).ravel().tolist()}


def _select(table: Dataset, fold: int, selector: Any, points: np.ndarray | None) -> dict[str, Any]:
    X, y, _, _ = table.fold(fold)
    if points is not None:
        selector.set_params(embedding=FunctionTransformer(lambda _: points.reshape(len(X), -1)))
    selector.fit(X, y)
    rows = selector.ranking_ if isinstance(selector, SMITS) else selector.sample_indices_
    weights = getattr(selector, "sample_weight_", None)
    return {
        "rows": np.arange(len(X))[rows].tolist(),
        "weights": None if weights is None else np.asarray(weights, float).tolist(),
    }


def _evolve(table: Dataset, fold: int, seed: int, rows: Any, weights: Any) -> dict[str, Any]:
    X, y, X_test, y_test = table.fold(fold)
    model = GSGPRegressor(variant="paper", random_state=seed, n_jobs=1)
    model.fit(X[rows], y[rows], weights)
    return {
        "size": len(y[rows]),
        "train_rmse": model.history_["train_rmse"][-1],
        "test_rmse": root_mean_squared_error(y_test, model.predict(X_test)),
    }
