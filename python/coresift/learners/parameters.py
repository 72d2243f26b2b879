"""Reading an estimator's settings, under any library's names and through any wrappers."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

Parameters = Mapping[str, Any]
DEFAULT_FOLDS = 5
# Each setting's names. LightGBM's aliases come first, since they win over scikit-learn's name.
TREES = (
    "num_iterations",
    "num_iteration",
    "n_iter",
    "num_tree",
    "num_trees",
    "num_round",
    "num_rounds",
    "nrounds",
    "num_boost_round",
    "max_iter",
    "iterations",
    "n_estimators",
)
RATE = ("eta", "shrinkage_rate", "learning_rate")
LEAVES = ("num_leaf", "max_leaves", "max_leaf", "max_leaf_nodes", "num_leaves")
DEPTH = ("depth", "max_depth")
PENALTY = ("lambda_l2", "lambda", "l2_regularization", "l2_leaf_reg", "reg_lambda")
COLUMN_SHARE = ("feature_fraction", "sub_feature", "colsample_bytree")
LEAF_ROWS = (
    "min_data_in_leaf",
    "min_data_per_leaf",
    "min_data",
    "min_samples_leaf",
    "min_child_samples",
)


def parameters_of(estimator: Any) -> dict[str, Any]:
    """Its own parameters. Some libraries only report those that were set."""
    if not hasattr(estimator, "get_params"):
        return {}
    declared = inspect.signature(type(estimator).__init__).parameters
    return dict.fromkeys(declared) | estimator.get_params(deep=False)


def setting(parameters: Parameters, names: Sequence[str], default: Any) -> Any:
    """The value of the first of these names that has one."""
    return next((parameters[name] for name in names if parameters.get(name) is not None), default)


def given_names(params: Parameters) -> dict[str, str]:
    """Of the parameters of a `fit` that have a value, by their names without a pipeline's steps."""
    return {name.rpartition("__")[2]: name for name, value in params.items() if value is not None}


def count_trees(parameters: Parameters) -> int:
    return setting(parameters, TREES, 1000 if "iterations" in parameters else 100)


def learning_rate(parameters: Parameters) -> float:
    """Where it is unset, XGBoost's default, or about what CatBoost picks."""
    return setting(parameters, RATE, 0.07 if "iterations" in parameters else 0.3)


def with_fewer_trees(parameters: Parameters, trees: int, rate: float) -> Parameters:
    """The changes that set these, under whichever names are in use."""

    def set_to(value: float, names: Sequence[str]) -> Parameters:
        given = [name for name in names if parameters.get(name) is not None]
        return dict.fromkeys(given or [name for name in names if name in parameters][-1:], value)

    return {**set_to(trees, TREES), **set_to(rate, RATE)}


def wrapped_by(estimator: Any) -> Any:
    """The one learner directly inside a pipeline, a search or another wrapper, or else None."""
    if isinstance(estimator, Pipeline):
        return estimator[-1]
    parameters = parameters_of(estimator)
    parts = (parameters.get(name) for name in ("estimator", "regressor"))
    inner = next((part for part in parts if hasattr(part, "fit")), None)
    # A search may leave a pipeline's step open, and try models in its place.
    grid = setting(parameters, ("param_grid", "param_distributions"), {})
    tried = (grid[0] if isinstance(grid, list | tuple) else grid).items()
    steps = {
        name: values[0]
        for name, values in tried
        if isinstance(values, list | tuple) and hasattr(values[0], "fit")
    }
    return clone(inner).set_params(**clone(steps)) if steps else inner


def layers_of(estimator: Any) -> list[Any]:
    """It and each learner within it, the innermost last."""
    return [estimator] + ([] if (inner := wrapped_by(estimator)) is None else layers_of(inner))


def innermost(estimator: Any) -> Any:
    return layers_of(estimator)[-1]


def parts_of(value: Any) -> Iterator[Any]:
    """Every estimator and splitter within `value`, itself included, but nothing frozen."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts_of(item)
    elif isinstance(value, type | FrozenEstimator):
        return
    elif hasattr(value, "get_params"):
        yield value
        yield from parts_of(value.get_params(deep=False))
    elif hasattr(value, "get_n_splits"):
        yield value


def count_folds(own: Parameters) -> int:
    if "cv" not in own or isinstance(cv := own["cv"], str):
        return 1
    return cv if isinstance(cv, int) else getattr(cv, "n_splits", DEFAULT_FOLDS)
