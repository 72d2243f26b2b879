"""The kinds of learner, and what each costs from a table's shape alone.

A kind is recognised by its constructor's parameters, so subclasses and other libraries' versions
count too. Costs are nominal seconds on one core. No clock is read, so budgets are repeatable.
"""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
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
LEAF_ROWS = (
    "min_data_in_leaf",
    "min_data_per_leaf",
    "min_data",
    "min_samples_leaf",
    "min_child_samples",
)
STUDENT_BOOSTED_TREES, STUDENT_RATE, STUDENT_FOREST_TREES = 40, 0.2, 12


class Shape(NamedTuple):
    """One fit on `rows`, and a prediction of `predicted` others."""

    rows: int
    features: int
    classes: int
    predicted: int

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1


def _symbolic(own: Parameters, shape: Shape) -> float:
    return own["population_size"] * own["generations"] * (shape.rows + 300) * 1e-8


def _gaussian_process(own: Parameters, shape: Shape) -> float:
    return shape.outputs * shape.rows**3 * 2e-9 + _kernel(own, shape)


def _neighbours(own: Parameters, shape: Shape) -> float:
    return shape.rows * shape.predicted * (3 + shape.features / 10) * 1e-9


def _kernel(own: Parameters, shape: Shape) -> float:
    return shape.rows * (3 * shape.rows + shape.predicted) * (20 + shape.features) * 1e-9


def _network(own: Parameters, shape: Shape) -> float:
    return (own.get("max_iter") or 200) * shape.rows * (150 + shape.features) * 2e-8


def _linear(own: Parameters, shape: Shape) -> float:
    return 1e-8 * shape.features * shape.outputs * (20 * shape.rows + shape.predicted)


def _forest(own: Parameters, shape: Shape) -> float:
    tried = math.sqrt(shape.features) if shape.classes else shape.features / 2
    per_tree = 1e-3 + 1e-6 * shape.rows * tried + 1e-7 * shape.predicted
    return (own.get("n_estimators") or 1) * per_tree


def _boosting(own: Parameters, shape: Shape) -> float:
    leaves = min(31, shape.rows / 10 / math.sqrt(shape.outputs))
    per_tree = leaves * (120 + 1.5 * shape.features) * 1e-6
    per_tree += shape.rows * shape.features * 4e-9 + shape.predicted * 5e-8
    return count_trees(own) * shape.outputs * per_tree


def setting(parameters: Parameters, names: Sequence[str], default: Any) -> Any:
    """The value of the first of these names that has one."""
    return next((parameters[name] for name in names if parameters.get(name) is not None), default)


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


def _fewer_boosted_trees(parameters: Parameters) -> Parameters:
    """At a higher rate, so that they get as far. A forest, whose rate is 1, keeps it."""
    if (trees := count_trees(parameters)) <= STUDENT_BOOSTED_TREES:
        return {}
    rate = setting(parameters, RATE, STUDENT_RATE)
    rate = max(min(rate * trees / STUDENT_BOOSTED_TREES, STUDENT_RATE), rate)
    return with_fewer_trees(parameters, STUDENT_BOOSTED_TREES, rate)


def _fewer_forest_trees(own: Parameters) -> Parameters:
    return {"n_estimators": min(own["n_estimators"], STUDENT_FOREST_TREES), "oob_score": False}


def _plain_margins(own: Parameters) -> Parameters:
    plain = {"probability": False} if own.get("probability") is True else {}
    return plain | (
        {"decision_function_shape": "ovo", "break_ties": False} if "break_ties" in own else {}
    )


class Kind(NamedTuple):
    name: str
    marks: set[str]
    """The constructor parameters that identify it."""
    cost: Callable[[Parameters, Shape], float]
    trial_settings: Parameters = MappingProxyType({})
    """What its trial fits need, where the user left it unset."""
    needs_codes: bool = False
    """Whether its classes must be 0, 1, 2 and so on, with none missing."""
    library: str = ""
    cheaper: Callable[[Parameters], Parameters] = lambda _: {}
    """The settings of a student: a version that costs less and errs on the same rows."""
    most_rows: float = math.inf
    """Beyond this many, a fit that nobody asked for would take gigabytes."""
    choices: int = 9
    """How many candidates a student is offered for each row that it adds.

    Among many, the best all mend the same mistake, which pulls a smooth model too far.
    """


_boosted = partial(Kind, "boosting", cost=_boosting, cheaper=_fewer_boosted_trees, choices=150)
# The first that matches counts.
KINDS = (
    Kind("symbolic", {"population_size", "generations"}, _symbolic),
    Kind(
        "kernel", {"kernel", "n_restarts_optimizer"}, _gaussian_process, most_rows=8000, choices=25
    ),
    Kind("kernel", {"kernel"}, _kernel, cheaper=_plain_margins, choices=30),
    # A small subset leaves many rows with no neighbour in the radius.
    Kind(
        "neighbours", {"radius", "outlier_label"}, _neighbours, {"outlier_label": "most_frequent"}
    ),
    Kind("neighbours", {"leaf_size", "metric"}, _neighbours, choices=4),
    Kind("network", {"hidden_layer_sizes"}, _network, choices=25),
    Kind("linear", {"fit_intercept"}, _linear, choices=4),
    Kind(
        "forest",
        {"min_samples_leaf", "bootstrap"},
        _forest,
        cheaper=_fewer_forest_trees,
        choices=30,
    ),
    Kind("forest", {"min_samples_leaf", "splitter"}, _forest),
    # LightGBM would otherwise time two ways to build histograms, and take the faster.
    _boosted(
        {"boosting_type", "subsample_for_bin"},
        trial_settings={"force_col_wise": True},
        library="lightgbm",
    ),
    _boosted({"booster", "max_cat_to_onehot"}, needs_codes=True, library="xgboost"),
    _boosted(
        {"allow_writing_files"}, trial_settings={"allow_writing_files": False}, library="catboost"
    ),
    _boosted({"learning_rate", "max_depth"}),
)
UNKNOWN = Kind("unknown", set(), lambda own, shape: _boosting({}, shape))


def parameters_of(estimator: Any) -> dict[str, Any]:
    """Its own parameters. Some libraries only report those that were set."""
    if not hasattr(estimator, "get_params"):
        return {}
    declared = inspect.signature(type(estimator).__init__).parameters
    return dict.fromkeys(declared) | estimator.get_params(deep=False)


def own_kind(estimator: Any) -> Kind:
    names = parameters_of(estimator).keys()
    return next((kind for kind in KINDS if kind.marks <= names), UNKNOWN)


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


def kind_of(estimator: Any) -> Kind:
    return own_kind(innermost(estimator))


def count_folds(own: Parameters) -> int:
    if "cv" not in own or isinstance(cv := own["cv"], str):
        return 1
    return cv if isinstance(cv, int) else getattr(cv, "n_splits", DEFAULT_FOLDS)


def nominal_seconds(estimator: Any, shape: Shape) -> float:
    own, inner = parameters_of(estimator), wrapped_by(estimator)
    if inner is None:
        return count_folds(own) * own_kind(estimator).cost(own, shape)
    if "param_grid" in own:
        copies = len(ParameterGrid(own["param_grid"]))
    else:
        copies = own.get("n_iter") or own.get("n_estimators") or 1
    # Only one of a search's fits predicts the other rows.
    fit_alone = nominal_seconds(inner, shape._replace(predicted=0))
    return nominal_seconds(inner, shape) + (copies * count_folds(own) - 1) * fit_alone
