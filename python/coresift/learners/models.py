"""Ready-made models for a matrix of numbers, each with the scaling that it needs."""

from collections.abc import Callable
from dataclasses import astuple
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils import get_tags

from coresift.learners.losses import SQUARED, Loss
from coresift.problem import Problem
from coresift.problem.features import CategoryCoder, SparseEncoder, TableEncoder, WholeCategoryCoder
from coresift.problem.inputs import Form
from coresift.support.extras import require
from coresift.symbolic.formula import FormulaRegressor
from coresift.symbolic.gsgp import GSGPRegressor

# A forest's cost barely grows with classes and features, but boosting's grows slower with rows.
MOST_FOREST_ROWS, MOST_BOOSTED_HISTOGRAMS = 20_000, 1000
# People with more rows than this mostly train boosters, and a teacher serves them best.
LARGE_ROWS = 12_000
BOOSTING = {"min_samples_leaf": 5, "early_stopping": False}
NATIVE_BOOSTING = {"n_estimators": 200, "learning_rate": 0.07, "reg_lambda": 1}
# On a large table a booster stops early, and has a leaf for so many rows, within these bounds.
MOST_TREES, RATE, PENALTY, COLUMN_SHARE, PATIENCE = 600, 0.1, 3, 0.8, 30
ROWS_PER_LEAF, LEAST_LEAVES, MOST_LEAVES = 800, 31, 127
# The others are fitted once for each target.
SEVERAL_TARGET_MODELS = ("ridge", "knn", "forest", "xgboost", "mlp")


def _scaled(estimator: Any) -> Any:
    return make_pipeline(StandardScaler(), estimator)


CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "ridge": lambda: _scaled(RidgeClassifier()),
    "logistic": lambda: _scaled(LogisticRegression(max_iter=1000)),
    "knn": lambda: _scaled(KNeighborsClassifier(1)),
    "svm": lambda: _scaled(SVC(C=10)),
    "mlp": lambda: _scaled(MLPClassifier()),
    "gp": lambda: _scaled(GaussianProcessClassifier(ConstantKernel() * RBF(3))),
    "forest": lambda: RandomForestClassifier(50),
    "boosting": lambda: HistGradientBoostingClassifier(**BOOSTING),
}
REGRESSORS: dict[str, Callable[[], Any]] = {
    "ridge": lambda: _scaled(Ridge()),
    "knn": lambda: _scaled(KNeighborsRegressor(3)),
    "svm": lambda: _scaled(TransformedTargetRegressor(SVR(C=10), transformer=StandardScaler())),
    "mlp": lambda: _scaled(
        TransformedTargetRegressor(MLPRegressor(), transformer=StandardScaler())
    ),
    "gp": lambda: _scaled(
        GaussianProcessRegressor(ConstantKernel() * RBF(3) + WhiteKernel(0.1), normalize_y=True)
    ),
    "forest": lambda: RandomForestRegressor(50, max_features=0.5),
    "boosting": lambda: HistGradientBoostingRegressor(**BOOSTING),
    "gsgp": GSGPRegressor,
    "formula": FormulaRegressor,
}


def _lightgbm(kind: str, categorical: list[int], columns: int) -> Any:
    # Its scikit-learn interface only takes this alias, rather than `categorical_feature`, quietly.
    native = {"cat_column": categorical} if categorical else {}
    return getattr(require("lightgbm", "lightgbm"), f"LGBM{kind}")(**NATIVE_BOOSTING, **native)


def _xgboost(kind: str, categorical: list[int], columns: int) -> Any:
    types = ["c" if column in categorical else "q" for column in range(columns)]
    native = {"feature_types": types, "enable_categorical": True} if columns else {}
    return getattr(require("xgboost", "xgboost"), f"XGB{kind}")(**NATIVE_BOOSTING, **native)


def _catboost(kind: str, categorical: list[int], columns: int) -> Any:
    native = {"cat_features": categorical} if categorical else {}
    quiet = {"verbose": False, "allow_writing_files": False}
    return getattr(require("catboost", "catboost"), f"CatBoost{kind}")(
        **NATIVE_BOOSTING, **native, **quiet
    )


# These read a `CategoryCoder`'s columns, with their categories and missing cells.
NATIVE_BOOSTERS = {"lightgbm": _lightgbm, "xgboost": _xgboost, "catboost": _catboost}


def _large_settings(name: str, rows: int) -> dict[str, Any]:
    leaves = min(max(rows // ROWS_PER_LEAF, LEAST_LEAVES), MOST_LEAVES)
    shared = {"n_estimators": MOST_TREES, "learning_rate": RATE, "reg_lambda": PENALTY}
    sampled = shared | {"colsample_bytree": COLUMN_SHARE}
    depth = leaves.bit_length() + 1
    settings: dict[str, dict[str, Any]] = {
        "lightgbm": sampled | {"num_leaves": leaves, "early_stopping_round": PATIENCE},
        "xgboost": sampled | {"max_depth": depth, "early_stopping_rounds": PATIENCE},
        "catboost": shared | {"depth": depth, "early_stopping_rounds": PATIENCE},
        "boosting": {
            "max_iter": MOST_TREES,
            "l2_regularization": PENALTY,
            "max_leaf_nodes": leaves,
            "min_samples_leaf": 20,
            "early_stopping": True,
            # It gets other rows to stop on, since the kept ones are not typical.
            "validation_fraction": None,
        },
    }
    return settings.get(name, {})


def _loss_settings(name: str, loss: Loss) -> dict[str, Any]:
    [value] = astuple(loss)
    # For boosting, lightgbm, xgboost and catboost, where each has the loss.
    table: dict[str, list[Any]] = {
        "absolute": [
            {"loss": "absolute_error"},
            {"objective": "l1"},
            {"objective": "reg:absoluteerror"},
            {"loss_function": "MAE"},
        ],
        "poisson": [
            {"loss": "poisson"},
            {"objective": "poisson"},
            {"objective": "count:poisson"},
            {"loss_function": "Poisson"},
        ],
        "gamma": [{"loss": "gamma"}, {"objective": "gamma"}, {"objective": "reg:gamma"}, None],
        "quantile": [
            {"loss": "quantile", "quantile": value},
            {"objective": "quantile", "alpha": value},
            {"objective": "reg:quantileerror", "quantile_alpha": value},
            {"loss_function": f"Quantile:alpha={value}"},
        ],
        "huber": [
            None,
            {"objective": "huber", "alpha": value},
            {"objective": "reg:pseudohubererror", "huber_slope": value},
            {"loss_function": f"Huber:delta={value}"},
        ],
        "tweedie": [
            None,
            {"objective": "tweedie", "tweedie_variance_power": value},
            {"objective": "reg:tweedie", "tweedie_variance_power": value},
            {"loss_function": f"Tweedie:variance_power={value}"},
        ],
    }
    choices = zip(("boosting", *NATIVE_BOOSTERS), table[str(loss).partition(":")[0]], strict=True)
    if name not in (able := {model: settings for model, settings in choices if settings}):
        raise ValueError(f"{name} has no loss {loss}; these models have: {', '.join(able)}")
    return able[name]


def ready_model(
    name: str, problem: Problem, form: Form = TableEncoder, loss: Loss = SQUARED
) -> tuple[Any, Form]:
    """The model, and how it sees the table: through `form`, unless it has a better way."""
    task = problem.target.task
    if name in NATIVE_BOOSTERS:
        kind = "Classifier" if task == "classification" else "Regressor"
        if problem.is_wide_sparse:
            model, form = NATIVE_BOOSTERS[name](kind, [], 0), SparseEncoder
        # scikit-learn's wrapper for several targets cannot copy CatBoost's list of categories.
        elif name == "catboost" and problem.target.columns > 1:
            model = NATIVE_BOOSTERS[name](kind, [], 0)
        else:
            coder = problem.inputs.encoder(CategoryCoder)
            form = WholeCategoryCoder if name == "catboost" else CategoryCoder
            columns = len(coder.means_) + len(coder.levels_)
            model = NATIVE_BOOSTERS[name](kind, coder.categorical, columns)
    else:
        model = make_model(name, task)
        is_scaled = isinstance(model, Pipeline)
        last = model[-1] if is_scaled else model
        if problem.is_wide_sparse and get_tags(last).input_tags.sparse:
            model, form = last, SparseEncoder
        elif is_scaled and (problem.is_one_vector or problem.vectors == [slice(0, problem.width)]):
            model, form = last, TableEncoder
    # A wrapper for several targets passes on no rows to stop on.
    if (rows := problem.target.table_rows) > LARGE_ROWS and problem.target.columns == 1:
        model.set_params(**_large_settings(name, rows))
    if loss != SQUARED:
        model.set_params(**_loss_settings(name, loss))
    if problem.target.columns > 1 and name not in SEVERAL_TARGET_MODELS:
        model = (MultiOutputClassifier if task == "classification" else MultiOutputRegressor)(model)
    return model, form


def default_model(problem: Problem, count: int | None) -> str:
    """For keeping `count` rows, or a number that is yet to be found."""
    if problem.is_mostly_vectors:
        return "ridge"
    count = len(problem) // 10 if count is None else count
    outputs = problem.target.n_classes if problem.target.n_classes > 2 else problem.target.columns
    is_narrow = outputs * problem.width <= MOST_BOOSTED_HISTOGRAMS
    return (
        "boosting"
        if count > MOST_FOREST_ROWS or (len(problem) > LARGE_ROWS and is_narrow)
        else "forest"
    )


def make_model(name: str, task: str) -> Any:
    models = CLASSIFIERS if task == "classification" else REGRESSORS
    if name not in models:
        raise ValueError(
            f"there is no model {name!r} for {task}; give {', '.join([*models, *NATIVE_BOOSTERS])} "
            "or module:Class"
        )
    return models[name]()
