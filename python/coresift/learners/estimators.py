"""Handling the scikit-learn estimators that users pass in."""

import inspect
import pkgutil
from typing import Any

from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

from coresift.tables.target import Task


def seeded_clone(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with `seed` wherever the original or any part of it has none."""
    copy = clone(estimator, safe=False)
    parameters = copy.get_params() if hasattr(copy, "get_params") else {}
    unseeded = {
        name: seed
        for name, value in parameters.items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    return copy.set_params(**unseeded) if unseeded else copy


def task_of(estimator: Any, task: Task) -> Task:
    """The estimator's task if it has one, and otherwise `task`."""
    if not hasattr(estimator, "__sklearn_tags__"):
        return task
    if not is_classifier(estimator) and not is_regressor(estimator):
        return task
    own: Task = "classification" if is_classifier(estimator) else "regression"
    if task not in ("auto", own):
        raise ValueError(f"task={task!r} does not fit {estimator!r}, which does {own}")
    return own


def final_step(estimator: Any) -> Any:
    """The learner inside pipelines and target transformations."""
    if isinstance(estimator, TransformedTargetRegressor):
        return final_step(estimator.regressor)
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def family_of(estimator: Any) -> str:
    """scikit-learn's subpackage, such as "svm", or "" for a learner from elsewhere."""
    package, subpackage, *_ = f"{type(final_step(estimator)).__module__}.".split(".")
    return subpackage if package == "sklearn" else ""


def weight_parameter(estimator: Any) -> str:
    """The name under which `estimator.fit` takes row weights."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last_step = estimator.steps[-1]
        return f"{name}__{weight_parameter(last_step)}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return "sample_weight"
    raise ValueError(f"the kept rows have weights, but {estimator!r} takes no sample_weight")


def load_estimator(reference: str) -> Any:
    """What calling ``module:Class`` or ``module:function`` returns."""
    try:
        return pkgutil.resolve_name(reference)()
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"cannot make {reference}(): {error}") from None


def configured(selector: Any, seed: int, **wishes: Any) -> Any:
    """A seeded copy of any selector, with those of `wishes` that are among its parameters."""
    copy = seeded_clone(selector, seed)
    known = copy.get_params(deep=False)
    return copy.set_params(**{name: value for name, value in wishes.items() if name in known})


def takes_weights(estimator: Any) -> bool:
    try:
        return bool(weight_parameter(estimator))
    except ValueError:
        return False
