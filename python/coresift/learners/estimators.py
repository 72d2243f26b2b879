"""Copying, configuring and fitting the scikit-learn estimators that users pass in."""

import inspect
import pkgutil
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from coresift.kernels.arguments import Indices
from coresift.learners.families import own_family
from coresift.learners.loss_names import is_ranker
from coresift.learners.parameters import (
    count_folds,
    innermost,
    layers_of,
    parameters_of,
    parts_of,
    setting,
    wrapped_by,
)
from coresift.learners.scoring import scores_numbers
from coresift.problem import Problem
from coresift.problem.strata import (
    essentials_first,
    places_in_class,
    rows_for_values,
    stratified_order,
)
from coresift.problem.target import Task
from coresift.problem.whole_groups import random_group_order
from coresift.support.copying import copy_of

TEXT_SETTINGS = ("cat_features", "text_features")
# Above this many rows, scikit-learn's histogram boosting stops early unless told not to.
AUTOMATIC_STOPPING_ROWS = 10_000


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with `seed` wherever the original or any part of it has none."""
    copy = copy_of(estimator)
    for part in parts_of(copy):
        if hasattr(part, "get_params"):
            if part.get_params(deep=False).get("random_state", 0) is None:
                part.set_params(random_state=seed)
        elif getattr(part, "random_state", 0) is None and getattr(part, "shuffle", True):
            part.random_state = seed
    return copy


def seeded_cv(cv: Any, seed: int) -> Any:
    return seeded_clone(cv, seed) if hasattr(cv, "get_n_splits") else cv


def trial_copy(estimator: Any, seed: int, threads: int) -> Any:
    """A seeded copy that keeps to `threads` and logs nothing."""
    copy = seeded_clone(estimator, seed)
    for part in parts_of(copy):
        if changes := own_family(part).trial_settings(threads):
            part.set_params(**changes)
    return copy


def configured(selector: Any, seed: int, **wishes: Any) -> Any:
    """A seeded copy of any selector, with those of `wishes` that are among its parameters."""
    copy = seeded_clone(selector, seed)
    known = copy.get_params(deep=False)
    return copy.set_params(**{name: value for name, value in wishes.items() if name in known})


def filled_in(selector: Any, offers: dict[str, Any]) -> Any:
    """A copy of any selector, with those of `offers` that it has as parameters and left unset."""
    own = selector.get_params(deep=False)
    unset = {name: value for name, value in offers.items() if own.get(name, 0) is None}
    return copy_of(selector).set_params(**unset)


def load_estimator(reference: str) -> Any:
    """What calling ``module:Class`` or ``module:function`` returns."""
    try:
        return pkgutil.resolve_name(reference)()
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"cannot make {reference}(): {error}") from None


def task_of(estimator: Any, task: Task, scoring: Any = None) -> Task:
    """The estimator's task if it has one, or else `task`, or else that of a metric for numbers."""
    if is_ranker(estimator):
        return "regression"
    if not hasattr(estimator, "__sklearn_tags__") or not (
        is_classifier(estimator) or is_regressor(estimator)
    ):
        return "regression" if task == "auto" and scores_numbers(scoring) else task
    own: Task = "classification" if is_classifier(estimator) else "regression"
    if task not in ("auto", own):
        raise ValueError(f"task={task!r} does not fit {estimator!r}, which does {own}")
    return own


def reads_text(estimator: Any) -> bool:
    """Whether it may make something of free text, by preprocessing or by a setting."""
    is_pipeline = any(isinstance(layer, Pipeline) for layer in layers_of(estimator))
    settings = map(parameters_of, parts_of(estimator))
    return is_pipeline or any(len(setting(own, TEXT_SETTINGS, ())) for own in settings)


def refuse_precomputed(estimator: Any) -> None:
    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            f"{estimator!r} takes a precomputed kernel or distances, whose columns are rows too; "
            "pass the features, and an estimator that computes its own kernel"
        )


def weight_parameter(estimator: Any) -> str | None:
    """The name under which `estimator.fit` takes row weights, if it does."""
    is_routed = get_config()["enable_metadata_routing"]
    if isinstance(estimator, Pipeline) and not is_routed:
        step, inner = estimator.steps[-1]
        return (name := weight_parameter(inner)) and f"{step}__{name}"
    # A fit with **kwargs passes them to a parent's fit, or to the estimators that it wraps.
    for kind in type(estimator).__mro__:
        if "fit" in vars(kind):
            parameters = inspect.signature(kind.fit).parameters  # type: ignore[attr-defined]
            if "sample_weight" in parameters:
                return "sample_weight"
            if all(own.kind is not own.VAR_KEYWORD for own in parameters.values()):
                return None
    if is_routed and isinstance(router := get_routing_for_object(estimator), MetadataRouter):
        return "sample_weight" if router.consumes("fit", ["sample_weight"]) else None
    if (inner := wrapped_by(estimator)) is not None:
        return weight_parameter(inner)
    members = [member for _, member in parameters_of(estimator).get("estimators") or ()]
    names = {weight_parameter(member) for member in members if member != "drop"}
    return "sample_weight" if names == {"sample_weight"} else None


def require_weight_parameter(estimator: Any) -> str:
    if (name := weight_parameter(estimator)) is None:
        model = type(innermost(estimator)).__name__
        raise ValueError(f"the kept rows have weights, but {model} takes no sample_weight")
    return name


def cheap_copy(estimator: Any) -> Any:
    """Without searches and calibration around it, and with its kind's cheaper settings."""
    parameters, inner = parameters_of(estimator), wrapped_by(estimator)
    if inner is None:
        cheaper = own_family(estimator).cheap_settings().items()
        changes = {name: value for name, value in cheaper if parameters.get(name) != value}
        return copy_of(estimator).set_params(**changes) if changes else estimator
    if "cv" in parameters:
        return cheap_copy(inner)
    if isinstance(estimator, Pipeline):
        name = estimator.steps[-1][0]
    else:
        name = "regressor" if "regressor" in parameters else "estimator"
    cheap = cheap_copy(inner)
    return estimator if cheap is inner else copy_of(estimator).set_params(**{name: cheap})


def transformers_of(estimator: Any) -> Pipeline | None:
    """The steps of a pipeline that change the columns. Its samplers only change the rows."""
    steps = estimator.steps[:-1] if isinstance(estimator, Pipeline) else []
    transformers = [step for step in steps if hasattr(step[1], "transform")]
    return copy_of(Pipeline(transformers)) if transformers else None


def rows_per_class(estimator: Any, rows: int) -> int:
    """How many rows of each class it needs among `rows`, since it splits them again."""
    needed = 1
    for own in map(parameters_of, parts_of(estimator)):
        stops = own.get("early_stopping", own.get("n_iter_no_change"))
        needed += rows > AUTOMATIC_STOPPING_ROWS if stops == "auto" else bool(stops)
        needed += count_folds(own) - 1
        # imbalanced-learn's oversamplers look for neighbours within a class.
        needed += own["k_neighbors"] if isinstance(own.get("k_neighbors"), int) else 0
    return needed


def essential_rows(
    estimator: Any, problem: Problem, count: int, seed: int, covers_values: bool = True
) -> np.ndarray:
    """`always_keep`, and the rows that the estimator needs among `count`, or among any number if 0.

    One that splits its rows again needs a few of each class, and an encoder that refuses new
    values needs a row of each.
    """
    target, kept, room = problem.target, problem.always_keep, count or len(problem)
    needed = rows_per_class(estimator, count) if target.n_classes else 1
    is_strict = covers_values and any(
        parameters_of(part).get("handle_unknown") == "error" for part in parts_of(estimator)
    )
    if needed == 1 and not is_strict:
        return kept
    order = essentials_first(np.random.default_rng(seed).permutation(len(problem)), target, kept)
    if needed > 1:
        places = np.where(kept[order], -1, places_in_class(order, target))
        wanted = order[places < needed][np.argsort(places[places < needed], kind="stable")]
        kept = problem.keeping(wanted[:room]).always_keep
    texts = problem.inputs.cells.texts if is_strict and not problem.inputs.is_sparse else {}
    for text in texts.values():
        covering = rows_for_values(text.codes[problem.positions], kept, order)
        kept = covering if covering.sum() <= min(room, len(problem) // 10) // 2 else kept
    return kept


def trainable_order(
    estimator: Any, problem: Problem, rng: np.random.Generator, seed: int
) -> Indices:
    """A random order of whole groups, or else of rows, led by those that the estimator needs."""
    if problem.has_whole_groups:
        return random_group_order(problem, rng)
    needed = essential_rows(estimator, problem, 0, seed)
    return essentials_first(stratified_order(problem.target, rng), problem.target, needed)


def tags_of_wrapper(estimator: Any) -> Tags:
    """For an estimator that fits this one on some of the rows, and for one target."""
    tags = deepcopy(get_tags(estimator))
    tags.target_tags.multi_output = tags.array_api_support = False
    tags.transformer_tags = None
    if tags.classifier_tags:
        tags.classifier_tags.multi_label = False
    return tags
