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
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from coresift.symbolic.gsgp import GSGPRegressor

# A forest's cost barely grows with classes and features, but boosting's grows slower with rows.
MOST_FOREST_ROWS = 20_000
# Early stopping would split the kept rows again, which fails on a class of one row.
BOOSTING = {"min_samples_leaf": 5, "early_stopping": False}


def _scaled(estimator: Any) -> Any:
    return make_pipeline(StandardScaler(), estimator)


CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "ridge": lambda: _scaled(RidgeClassifier()),
    "knn": lambda: _scaled(KNeighborsClassifier(1)),
    "svm": lambda: _scaled(SVC(C=10)),
    "forest": lambda: RandomForestClassifier(50),
    "boosting": lambda: HistGradientBoostingClassifier(**BOOSTING),
}
REGRESSORS: dict[str, Callable[[], Any]] = {
    "ridge": lambda: _scaled(Ridge()),
    "knn": lambda: _scaled(KNeighborsRegressor(3)),
    "svm": lambda: _scaled(TransformedTargetRegressor(SVR(C=10), transformer=StandardScaler())),
    "forest": lambda: RandomForestRegressor(50, max_features=0.5),
    "boosting": lambda: HistGradientBoostingRegressor(**BOOSTING),
    "gsgp": GSGPRegressor,
}


def default_model(rows: int) -> str:
    return "forest" if rows <= MOST_FOREST_ROWS else "boosting"


def make_model(name: str, task: str) -> Any:
    models = CLASSIFIERS if task == "classification" else REGRESSORS
    if name not in models:
        raise ValueError(
            f"there is no model {name!r} for {task}; give {', '.join(models)} or module:Class"
        )
    return models[name]()
