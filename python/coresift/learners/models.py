"""Ready-made models for a matrix of numbers, each with the scaling that it needs."""

from collections.abc import Callable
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

from coresift.learners.loss_names import loss_settings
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


def _scaled_with_target(regressor: Any) -> Any:
    return _scaled(TransformedTargetRegressor(regressor, transformer=StandardScaler()))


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
    "svm": lambda: _scaled_with_target(SVR(C=10)),
    "mlp": lambda: _scaled_with_target(MLPRegressor()),
    "gp": lambda: _scaled(
        GaussianProcessRegressor(ConstantKernel() * RBF(3) + WhiteKernel(0.1), normalize_y=True)
    ),
    "forest": lambda: RandomForestRegressor(50, max_features=0.5),
    "boosting": lambda: HistGradientBoostingRegressor(**BOOSTING),
    "gsgp": GSGPRegressor,
    "formula": FormulaRegressor,
}


# With how their classes' names start. They read a `CategoryCoder`'s categories and missing cells.
NATIVE_BOOSTERS = {"lightgbm": "LGBM", "xgboost": "XGB", "catboost": "CatBoost"}


def _native_booster(name: str, task: str, coder: CategoryCoder | None = None) -> Any:
    own: dict[str, Any] = {}
    if name == "catboost":
        own = {"verbose": False, "allow_writing_files": False}
    if coder and name == "xgboost":
        types = ["q"] * len(coder.means_) + ["c"] * len(coder.levels_)
        own = {"feature_types": types, "enable_categorical": True}
    elif coder and coder.categorical:
        # LightGBM only takes this alias, rather than `categorical_feature`, quietly.
        own["cat_column" if name == "lightgbm" else "cat_features"] = coder.categorical
    kind = NATIVE_BOOSTERS[name] + ("Classifier" if task == "classification" else "Regressor")
    return getattr(require(name, name), kind)(**NATIVE_BOOSTING, **own)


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


def ready_model(
    name: str, problem: Problem, form: Form = TableEncoder, loss: Loss = SQUARED
) -> tuple[Any, Form]:
    """The model, and how it sees the table: through `form`, unless it has a better way."""
    task = problem.target.task
    if name in NATIVE_BOOSTERS:
        if problem.is_wide_sparse:
            model, form = _native_booster(name, task), SparseEncoder
        # scikit-learn's wrapper for several targets cannot copy CatBoost's list of categories.
        elif name == "catboost" and problem.target.columns > 1:
            model = _native_booster(name, task)
        else:
            model = _native_booster(name, task, problem.inputs.encoder(CategoryCoder))
            form = WholeCategoryCoder if name == "catboost" else CategoryCoder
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
        model.set_params(**loss_settings(name, loss))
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
    is_boosted = count > MOST_FOREST_ROWS or (len(problem) > LARGE_ROWS and is_narrow)
    return "boosting" if is_boosted else "forest"


def make_model(name: str, task: str) -> Any:
    models = CLASSIFIERS if task == "classification" else REGRESSORS
    if name not in models:
        raise ValueError(
            f"there is no model {name!r} for {task}; give {', '.join([*models, *NATIVE_BOOSTERS])} "
            "or module:Class"
        )
    return models[name]()
