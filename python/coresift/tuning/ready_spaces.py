"""A sensible space for each ready-made model, and for any other with the same parameters."""

from typing import Any

import numpy as np
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from coresift.learners.parameters import innermost, parameters_of


def _steps(least: float, most: float) -> list[Any]:
    """Even on a log scale, in two digits. They are whole numbers if the ends are."""
    steps = (float(f"{value:.2g}") for value in np.geomspace(least, most, 24))
    return sorted(set(map(round, steps) if isinstance(least, int) else steps))


RATES, TREES, PENALTIES = _steps(0.02, 0.3), _steps(50, 500), _steps(0.1, 30)
LEAVES, LEAF_ROWS, SHARES = _steps(8, 250), _steps(5, 200), [0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
BOOSTED = {"n_estimators": TREES, "learning_rate": RATES, "reg_lambda": PENALTIES}
KERNELS = [
    ConstantKernel() * shape + WhiteKernel(0.1)
    for shape in (RBF(3), Matern(3, nu=0.5), Matern(3, nu=1.5), Matern(3, nu=2.5))
]
# The first whose parameters the model has counts.
SPACES: tuple[dict[str, list[Any]], ...] = (
    BOOSTED | {"num_leaves": LEAVES, "min_child_samples": LEAF_ROWS, "subsample_for_bin": []},
    BOOSTED | {"max_depth": [*range(3, 13)], "min_child_weight": _steps(1, 100), "booster": []},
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


def ready_space(estimator: Any) -> dict[str, list[Any]] | None:
    """By the names that reach the model within any wrappers. An empty list only marks a kind."""
    model = innermost(estimator)
    known, parts = parameters_of(model).keys(), estimator.get_params().items()
    prefix = next((f"{name}__" for name, part in parts if part is model), "")
    space = next((space for space in SPACES if space.keys() <= known), None)
    return space and {prefix + name: values for name, values in space.items() if values}
