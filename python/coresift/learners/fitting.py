"""Fitting a copy of the user's estimator on some rows, with whatever else its `fit` needs."""

import warnings
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.estimators import TEXT_SETTINGS, rows_per_class, task_of
from coresift.learners.families import family_of, own_family
from coresift.learners.label_coder import LabelCoder
from coresift.learners.loss_names import is_ranker
from coresift.learners.parameters import given_names, innermost, layers_of, parameters_of, setting
from coresift.problem.containers import as_frame, holds_only_numbers, take_per_row, take_rows
from coresift.problem.strata import random_places
from coresift.problem.target import likeliest_classes, likely_classes
from coresift.support.copying import copy_of
from coresift.support.extras import require
from coresift.support.silence import restored_filters

# A booster that stops early, and has no other rows for that, stops on this share of its own.
STOPPING_SHARE, LEAST_STOPPING_ROWS = 0.1, 5
STOPPING = (
    "early_stopping_round",
    "early_stopping_rounds",
    "early_stopping",
    "n_iter_no_change",
    "od_wait",
)
ROWS_TO_STOP_ON = ("eval_set", "eval_X", "X_val")
QUERIES = {"lightgbm": "group", "xgboost": "qid", "catboost": "group_id"}
# What each library calls a parameter of `fit` where it is that of the rows to stop on.
STOPPING_PARAMETERS = {
    "lightgbm": {
        "sample_weight": "eval_sample_weight",
        "init_score": "eval_init_score",
        "group": "eval_group",
    },
    "xgboost": {
        "sample_weight": "sample_weight_eval_set",
        "base_margin": "base_margin_eval_set",
        "qid": "eval_qid",
    },
}


class Examples(NamedTuple):
    X: Any
    y: Any
    params: dict[str, Any]
    """For `fit`. Those with an entry for each row go with the rows."""
    groups: Indices | None = None

    def take(self, rows: Indices) -> "Examples":
        count = len(self.y)
        params = {name: take_per_row(value, rows, count) for name, value in self.params.items()}
        for name in (name for name in params if name.endswith("pairs")):
            params |= _pairs_among(self.params, name, rows, count)
        groups = None if self.groups is None else self.groups[rows]
        return Examples(take_rows(self.X, rows), take_rows(self.y, rows), params, groups)


def _pairs_among(params: dict[str, Any], name: str, rows: Indices, count: int) -> dict[str, Any]:
    """CatBoost's pairs are positions. Those of which a row is gone are left out."""
    if params[name] is None:
        return {}
    (places := np.full(count, -1))[rows] = np.arange(len(rows))
    pairs = places[np.asarray(params[name], np.intp)]
    if not (is_whole := (pairs >= 0).all(axis=1)).any():
        raise ValueError("none of the pairs lies within the kept rows; keep more of them")
    among = {name: pairs[is_whole]}
    if (weights := params.get(f"{name}_weight")) is not None:
        among[f"{name}_weight"] = np.asarray(weights)[is_whole]
    return among


def with_new_targets(
    rows: Examples, targets: Floats, classes: np.ndarray, weight_name: str | None
) -> Examples:
    """Chances become weighted copies of each row, or without weights its likeliest class."""
    if not len(classes):
        return rows._replace(y=targets)
    if weight_name is None:
        return rows._replace(y=classes[likeliest_classes(targets)])
    places, labels, weights = likely_classes(targets)
    rows = rows.take(places)
    given = rows.params.get(weight_name)
    rows.params[weight_name] = weights if given is None else weights * np.asarray(given)
    return rows._replace(y=classes[labels])


def with_queries(X: Any, params: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """With a ranker's queries as `groups`, and a weight for each row.

    They may come as its own library takes them: as sizes, as ids or as a column.
    """
    if hasattr(X, "iloc") and "qid" in X:
        X, params = X.drop(columns="qid"), params | {"qid": X["qid"]}
    given = given_names(params)
    if name := next((name for name in QUERIES.values() if name in given), None):
        queries = (params := dict(params)).pop(given[name])
        params["groups"] = (
            np.repeat(np.arange(len(queries)), queries) if name == "group" else queries
        )
    weights, groups = params.get("sample_weight"), params.get("groups")
    if weights is not None and groups is not None and len(weights) < len(groups):
        queries = np.unique(groups, return_inverse=True)[1]
        params = params | {"sample_weight": np.asarray(weights)[queries]}
    return X, params


def fit_copy(
    estimator: Any, rows: Examples, held: Examples | None = None, may_repeat: bool = True
) -> Any:
    """A fitted copy, whatever the labels are. One that stops early does so on any `held` rows.

    If it fails, and a class is too small for its own splits, that class's rows are repeated.
    """
    has_classes = task_of(estimator, "auto") == "classification" and np.ndim(rows.y) == 1
    try:
        return _fit(copy_of(estimator), rows, held, has_classes)
    except ValueError:
        if not may_repeat or not has_classes:
            raise
        _, labels, sizes = np.unique(rows.y, return_inverse=True, return_counts=True)
        repeats = -(-rows_per_class(estimator, len(labels)) // sizes[labels])
        if repeats.max() == 1:
            raise
        repeated = rows.take(np.repeat(np.arange(len(labels)), repeats))
        return fit_copy(estimator, repeated, held, may_repeat=False)


def _fit(model: Any, rows: Examples, held: Examples | None, has_classes: bool) -> Any:
    last, prefix = last_step(model)
    if own_family(model).library == "lightgbm" and _is_arrow_with_text(rows.X):
        raise ValueError("LightGBM ends the process on a polars frame with text; pass it pandas")
    if lacks_stopping_rows(model, rows.params):
        parts = _split_off_stopping_rows(rows, has_classes) if held is None else (rows, held)
        return _fit_stopping_on(model, *parts)
    rows = _in_query_order(last, rows, prefix)
    is_grouped = rows.groups is not None and _splits_by_groups(last)
    grouping = {f"{prefix}groups": rows.groups} if is_grouped else {}
    if has_classes and family_of(model).library:
        model = _suited_to(np.unique(rows.y), model)
    model.fit(rows.X, rows.y, **grouping | rows.params)
    return model


def last_step(model: Any) -> tuple[Any, str]:
    """Of any pipelines, and what the names of its `fit`'s parameters start with."""
    prefix = ""
    while isinstance(model, Pipeline):
        model, prefix = model[-1], f"{prefix}{model.steps[-1][0]}__"
    return model, "" if get_config()["enable_metadata_routing"] else prefix


class _Tap(BaseEstimator):
    """Takes a booster's place in a pipeline, and keeps what would have reached it."""

    def __init__(self, booster: Any) -> None:
        self.booster = booster

    def fit(self, X: Any, y: Any, **params: Any) -> None:
        self.rows_ = Examples(X, y, params)

    def get_metadata_routing(self) -> Any:
        return self.booster.get_metadata_routing()


def _fit_stopping_on(model: Any, rows: Examples, held: Examples) -> Any:
    """A fitted copy of a booster, or of a pipeline that ends in one, that stops on `held`."""
    booster, prefix = last_step(model := copy_of(model))
    if booster is model:
        # The libraries refuse to stop on a class that they are not learning.
        if is_classifier(booster) and np.ndim(held.y) == 1:
            held = held.take(np.flatnonzero(np.isin(held.y, np.unique(rows.y))))
        extra = _stopping_parameters(booster, _in_query_order(booster, held, ""))
        with restored_filters():
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            return fit_copy(booster, rows._replace(params=rows.params | extra), may_repeat=False)
    # The steps are fitted only once, since a second fit may give the held rows other columns.
    pipelines = list(takewhile(lambda layer: layer is not booster, layers_of(model)))
    steps = pipelines[-1].steps
    steps[-1] = steps[-1][0], (tap := _Tap(booster))
    model.fit(rows.X, rows.y, **rows.params)
    for _, step in (step for pipeline in pipelines for step in pipeline.steps[:-1]):
        held = held._replace(X=step.transform(held.X)) if hasattr(step, "transform") else held
    held = held._replace(params={own: held.params.get(prefix + own) for own in tap.rows_.params})
    steps, rows = pipelines[-1].steps, tap.rows_._replace(groups=rows.groups)
    steps[-1] = steps[-1][0], _fit_stopping_on(booster, rows, held)
    return model


def _stopping_parameters(booster: Any, rows: Examples) -> dict[str, Any]:
    """The rows to stop on, with their weights, offsets and queries."""
    family = own_family(booster)
    own = {last: rows.params[name] for last, name in given_names(rows.params).items()}
    if not family.library:
        return {"X_val": rows.X, "y_val": rows.y, "sample_weight_val": own.get("sample_weight")}
    if family.library == "catboost":
        kinds = (*TEXT_SETTINGS, "embedding_features")
        columns = {name: own.get(name, family.parameters.get(name)) for name in kinds}
        extra = {name: own.get(name) for name in ("baseline", "group_id", "pairs")}
        pool = require("catboost", "catboost").Pool
        return {
            "eval_set": pool(rows.X, rows.y, weight=own.get("sample_weight"), **columns, **extra)
        }
    names = STOPPING_PARAMETERS[family.library]
    given = {names[name]: [own[name]] for name in names.keys() & own}
    quiet = {"verbose": False} if family.library == "xgboost" else {}
    # LightGBM 4.7 would rather have `eval_y`, but does not translate its labels.
    return given | quiet | {"eval_set": [(rows.X, rows.y)]}


def _is_arrow_with_text(X: Any) -> bool:
    frame = as_frame(X)
    return not (frame is None or frame.implementation.is_pandas_like() or holds_only_numbers(X))


def _suited_to(classes: np.ndarray, model: Any) -> Any:
    """A booster that was set up for more classes, or that only takes labels from 0 up."""
    booster, family = innermost(model), family_of(model)
    parameters = parameters_of(booster)
    if (
        family.library in ("lightgbm", "xgboost")
        and len(classes) <= 2
        and str(parameters["objective"]).startswith("multi")
    ):
        booster.set_params(objective="binary" + ":logistic" * (family.library == "xgboost"))
        booster.set_params(**{"num_class": None} if "num_class" in parameters else {})
    are_codes = classes.dtype.kind in "iuf" and np.array_equal(classes, np.arange(len(classes)))
    needs_coder = family.needs_codes and is_classifier(model) and not are_codes
    return LabelCoder(model) if needs_coder else model


def _in_query_order(model: Any, rows: Examples, prefix: str) -> Examples:
    """For a ranker, the rows query by query, and the queries as its library takes them."""
    if not is_ranker(model):
        return rows
    if rows.groups is None:
        raise ValueError("a ranker needs its queries; pass each row's query as its group")
    groups, rows = np.sort(rows.groups), rows.take(np.argsort(rows.groups, kind="stable"))
    _, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
    library, weights = own_family(model).library, rows.params.get(f"{prefix}sample_weight")
    if library == "xgboost" and weights is not None and len(weights) == len(groups):
        # XGBoost weighs queries rather than rows.
        rows.params[f"{prefix}sample_weight"] = np.add.reduceat(weights, starts) / sizes
    rows.params[prefix + QUERIES[library]] = sizes if library == "lightgbm" else groups
    return rows


def stops_early(model: Any) -> bool:
    parameters = parameters_of(model)
    has_callback = any(map(is_stopping_callback, parameters.get("callbacks") or ()))
    is_set = setting(parameters, STOPPING, 0) or has_callback
    # Without a share of its own rows, scikit-learn's would stop on those that it trains on.
    has_no_rows = parameters.get("validation_fraction", 0) is None
    if has_no_rows and parameters.get("early_stopping") is True:
        return True
    return bool(own_family(model).library and is_set and not parameters.get("eval_fraction"))


def has_stopping_rows(params: dict[str, Any]) -> bool:
    return any(name.endswith(ROWS_TO_STOP_ON) for name in given_names(params))


def lacks_stopping_rows(model: Any, params: dict[str, Any]) -> bool:
    """Whether it stops early, and these parameters of its `fit` give it no rows for that."""
    last, prefix = last_step(model)
    has_callback = any(map(is_stopping_callback, params.get(f"{prefix}callbacks") or ()))
    return (stops_early(last) or has_callback) and not has_stopping_rows(params)


def is_stopping_callback(callback: Any) -> bool:
    return any("EarlyStopping" in kind.__name__ for kind in type(callback).__mro__)


def _split_off_stopping_rows(rows: Examples, has_classes: bool) -> tuple[Examples, Examples]:
    units = np.arange(len(rows.y)) if rows.groups is None else rows.groups
    places = random_places(units, np.random.default_rng(0))
    is_held = places <= STOPPING_SHARE * places.max()
    if has_classes:
        is_held[np.unique(rows.y, return_index=True)[1]] = False
    if is_held.all() or is_held.sum() < LEAST_STOPPING_ROWS:
        return rows, rows
    return rows.take(np.flatnonzero(~is_held)), rows.take(np.flatnonzero(is_held))


def _splits_by_groups(model: Any) -> bool:
    cv = parameters_of(model).get("cv")
    return hasattr(cv, "split") and bool(get_routing_for_object(cv).consumes("split", ["groups"]))
