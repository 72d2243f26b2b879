"""What `coresift tune` searches: the user's file, or a sensible space for the kind of model."""

import json
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import loguniform, randint, uniform
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from coresift.learners import parameters
from coresift.learners.families import Booster, Family, Kernel, Tree, own_family
from coresift.learners.parameters import innermost, parameters_of
from coresift.learners.stopping import Stopping
from coresift.support.extras import require


def _steps(least: float, most: float) -> list[Any]:
    """Even on a log scale, in two digits. They are whole numbers if the ends are."""
    steps = (float(f"{value:.2g}") for value in np.geomspace(least, most, 24))
    return sorted(set(map(round, steps) if isinstance(least, int) else steps))


RATES, TREES, PENALTIES = _steps(0.02, 0.3), _steps(50, 500), _steps(0.1, 30)
LEAVES, LEAF_ROWS, SHARES = _steps(8, 250), _steps(5, 200), [0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
BOOSTED = {"n_estimators": TREES, "learning_rate": RATES, "reg_lambda": PENALTIES}
SAMPLED = BOOSTED | {"colsample_bytree": SHARES}
KERNELS = [
    ConstantKernel() * shape + WhiteKernel(0.1)
    for shape in (RBF(3), Matern(3, nu=0.5), Matern(3, nu=1.5), Matern(3, nu=2.5))
]
# The first whose parameters the model has counts.
SPACES: tuple[dict[str, list[Any]], ...] = (
    SAMPLED | {"num_leaves": LEAVES, "min_child_samples": LEAF_ROWS, "subsample_for_bin": []},
    SAMPLED | {"max_depth": [*range(3, 13)], "min_child_weight": _steps(1, 100), "booster": []},
    BOOSTED | {"depth": [*range(4, 11)]},
    {
        "max_iter": TREES,
        "learning_rate": RATES,
        "l2_regularization": PENALTIES,
        "max_leaf_nodes": LEAVES,
        "min_samples_leaf": LEAF_ROWS,
    },
    {
        "max_features": [0.1, 0.2, 0.3, 0.4, *SHARES],
        "min_samples_leaf": _steps(1, 50),
        "max_depth": [6, 10, 14, 20, 30, None],
    },
    {"C": _steps(0.1, 100), "gamma": _steps(0.001, 10)},
    {"n_neighbors": _steps(1, 100), "weights": ["uniform", "distance"]},
    {
        "hidden_layer_sizes": [(30,), (100,), (300,), (50, 50), (100, 100)],
        "alpha": _steps(1e-5, 10),
        "learning_rate_init": _steps(3e-4, 0.01),
    },
    {"kernel": KERNELS, "n_restarts_optimizer": []},
    {"mutation_step": _steps(0.01, 1), "tournament_size": _steps(2, 30), "max_depth": [3, 4, 5, 6]},
    {"max_nodes": _steps(10, 150)},
    {"C": _steps(1e-3, 1000)},
    {"alpha": _steps(1e-3, 10_000)},
)
# The winners of full searches on the development tables; see `benches/search.py starts`.
STARTS: dict[type[Family], tuple[tuple[str, ...], list[tuple[Any, ...]]]] = {
    Booster: (
        ("learning_rate", "num_leaves", "min_child_samples", "colsample_bytree", "reg_lambda"),
        [(0.07, 27, 55, 0.6, 3.3), (0.1, 104, 6, 1.0, 3.5)],
    ),
    Tree: (
        ("max_depth", "max_features", "min_samples_leaf"),
        [(20, 0.5, 11), (30, 0.7, 2), (10, 0.4, 4), (None, 0.8, 1)],
    ),
    Kernel: (("C", "gamma"), [(29, 0.0053), (1.9, 0.13), (0.62, 0.27), (85, 0.046)]),
}
SYNONYMS = (
    parameters.TREES,
    parameters.RATE,
    parameters.LEAVES,
    parameters.LEAF_ROWS,
    parameters.PENALTY,
    parameters.COLUMN_SHARE,
    parameters.DEPTH,
    ("early_stopping_round", "early_stopping_rounds", "od_wait"),
)


def ready_space(estimator: Any) -> dict[str, list[Any]] | None:
    """It holds the model's present setting. An empty list in `SPACES` only marks a kind."""
    own = parameters_of(model := innermost(estimator))
    if (space := next((space for space in SPACES if space.keys() <= own.keys()), None)) is None:
        return None
    # A booster that stops early finds its own number of trees.
    found = parameters.TREES if own_family(model).library and Stopping(model, {}).is_ours else ()
    space = in_its_terms(estimator, {n: space[n] for n in space if space[n] and n not in found})
    present = {name: own for name, own in estimator.get_params().items() if name in space}
    return space | {n: [*space[n], own] for n, own in present.items() if own not in space[n]}


def read_space(path: Path, estimator: Any) -> dict[str, Any]:
    try:
        given = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(given, dict) or not given:
        raise ValueError(f"{path} must hold a JSON object with an entry for each parameter")
    space, model, prefix = {}, innermost(estimator), prefix_of(estimator)
    for name, entry in given.items():
        values = _values(path, name, entry)
        if isinstance(values, list):
            values = [from_json(estimator, name, value) for value in values]
        if "__" in name and name in estimator.get_params():
            space[name] = values
        elif _takes(model, own := name.removeprefix(prefix), given):
            space |= in_its_terms(estimator, {own: values})
        else:
            raise ValueError(f"{path}: {type(model).__name__} has no parameter {name!r}")
    return space


def from_json(estimator: Any, name: str, value: Any) -> Any:
    """JSON holds a kernel as its text. Those of the model's own space are known by that."""
    if name != "kernel" or not isinstance(value, str):
        return value
    kernels = (*KERNELS, parameters_of(innermost(estimator)).get(name))
    return next((own for own in kernels if str(own) == value), value)


def starts_in(space: dict[str, Any], estimator: Any) -> list[dict[str, Any]]:
    """Settings that did well elsewhere, with the values of the space that are nearest."""
    family = own_family(innermost(estimator))
    names, starts = next((STARTS[own] for own in STARTS if isinstance(family, own)), ((), []))
    settings = [in_its_terms(estimator, dict(zip(names, own, strict=True))) for own in starts]
    return [
        {name: _nearest(own[name], space[name]) for name in own if name in space}
        for own in settings
    ]


def prefix_of(estimator: Any) -> str:
    model, parts = innermost(estimator), estimator.get_params().items()
    return next((f"{name}__" for name, part in parts if part is model), "")


def in_its_terms(estimator: Any, entries: dict[str, Any]) -> dict[str, Any]:
    """By names that reach the model within any wrappers, and that no synonym overrules."""
    model, prefix = innermost(estimator), prefix_of(estimator)
    return {prefix + name_in_use(model, name): value for name, value in entries.items()}


def name_in_use(model: Any, name: str) -> str:
    """Or a synonym that is set already, which would overrule it or be refused beside it."""
    own, synonyms = parameters_of(model), next((names for names in SYNONYMS if name in names), ())
    return next((one for one in synonyms if own.get(one) is not None), name)


def _takes(model: Any, name: str, space: dict[str, Any]) -> bool:
    """LightGBM and XGBoost take more parameters than they declare, and ignore any others."""
    if name in (known := parameters_of(model) | model.get_params()):
        return True
    if (library := own_family(model).library) == "lightgbm":
        aliases = require(library, library).basic._ConfigAliases._get_all_param_aliases()
        return any(name in names for names in aliases.values())
    # XGBoost only tells those of one kind of booster and one objective.
    if library == "xgboost" and not any(own.endswith(("booster", "objective")) for own in space):
        own = model.get_xgb_params() | {"num_feature": 1}
        own |= {"num_class": 2} if str(own["objective"]).startswith("multi") else {}
        return f'"{name}":' in require(library, library).Booster(own).save_config()
    return "kwargs" in known and "__" not in name


def _values(path: Path, name: str, given: Any) -> Any:
    match given:
        case [_, *_]:
            return given
        case {"low": int() | float() as low, "high": int() | float() as high, **rest} if low < high:
            is_whole = isinstance(low, int) and isinstance(high, int)
            if rest in ({}, {"log": False}):
                return randint(low, high + 1) if is_whole else uniform(low, high - low)
            if rest == {"log": True} and low > 0:
                steps = sorted({round(value) for value in np.geomspace(low, high, 100)})
                return steps if is_whole else loguniform(low, high)
    raise ValueError(
        f'{path}: {name} must be a list of values, or a range such as {{"low": 0.1, "high": 1.0}}, '
        'to which "log": true may be added if it is above 0'
    )


def _nearest(value: Any, values: Any) -> Any:
    if value is None or not isinstance(values, list):
        return value
    numbers = (own for own in values if isinstance(own, Real))
    return min(numbers, key=lambda own: abs(own - value), default=value)
