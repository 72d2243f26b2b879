"""The searches to be sped up, each with a random search on everything, which is stored.

Delete `stored/searches.json` to run those again. Times are processor seconds on one thread.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import loguniform, uniform
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from large_tasks import Task, load, timed

STORED = Path(__file__).parent / "stored/searches.json"
MOST_VALIDATION_ROWS = 20_000
# A stored time may be another machine's, so it is scaled by that of the last fit here.
_SLOWNESS: dict[str, float] = {}


def whole_numbers(least: int, most: int) -> list[int]:
    """Even on a log scale."""
    return np.unique(np.geomspace(least, most, 24).round().astype(int)).tolist()


SPACES: dict[str, dict[str, Any]] = {
    "lightgbm": {
        "n_estimators": whole_numbers(50, 250),
        "learning_rate": loguniform(0.02, 0.3),
        "num_leaves": whole_numbers(8, 256),
        "min_child_samples": whole_numbers(5, 200),
        "reg_lambda": loguniform(0.1, 30),
        "colsample_bytree": uniform(0.5, 0.5),
    },
    "forest": {
        "max_features": uniform(0.1, 0.9),
        "min_samples_leaf": whole_numbers(1, 50),
        "max_depth": [6, 10, 14, 20, 30, None],
    },
    "svm": {"C": loguniform(0.1, 100), "gamma": loguniform(0.003, 1)},
}


class Search(NamedTuple):
    learner: str
    task: Task
    trials: int

    @classmethod
    def of(
        cls, learner: str, name: str, rows: int | None, trials: int, inner: bool = False
    ) -> "Search":
        task = load(name, rows, inner)
        task = task._replace(
            X_test=task.X_test[:MOST_VALIDATION_ROWS], y_test=task.y_test[:MOST_VALIDATION_ROWS]
        )
        if learner != "lightgbm":
            scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(task.X)
            task = task._replace(X=scaler.transform(task.X), X_test=scaler.transform(task.X_test))
        if learner == "svm" and task.is_regression:
            task = task._replace(y=task.y / task.y.std(), y_test=task.y_test / task.y.std())
        return cls(learner, task, trials)

    @property
    def model(self) -> Any:
        is_regression = self.task.is_regression
        if self.learner == "forest":
            kind = RandomForestRegressor if is_regression else RandomForestClassifier
            return kind(20, random_state=0)
        return (SVR() if is_regression else SVC()) if self.learner == "svm" else self.task.model()

    @property
    def space(self) -> dict[str, Any]:
        return SPACES[self.learner]

    @property
    def scoring(self) -> str:
        if self.task.is_regression:
            return "neg_root_mean_squared_error"
        return "roc_auc" if self.learner == "svm" else "neg_log_loss"

    @property
    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """Every search validates on the same rows."""
        rows = np.random.default_rng(2).permutation(len(self.task.y))
        validation, training = np.split(rows, [min(len(rows) // 5, MOST_VALIDATION_ROWS)])
        return np.sort(training), np.sort(validation)

    def loss(self, model: Any, X: np.ndarray, y: np.ndarray) -> float:
        """RMSE, log loss or 1 - AUC."""
        return (self.scoring == "roc_auc") - get_scorer(self.scoring)(model, X, y)

    def finish(self, setting: dict[str, Any]) -> tuple[float, float]:
        """The test loss and the seconds of the last fit, on all rows."""
        task, model = self.task, clone(self.model).set_params(**setting)
        _, seconds = timed(lambda: model.fit(task.X, task.y))
        return self.loss(model, task.X_test, task.y_test), seconds

    def on_everything(self) -> tuple[float, float]:
        """The test loss and the seconds, with the last fit."""
        key = f"{self.learner}, {self.task.name}, {len(self.task.y)} rows, {self.trials} trials"
        key += f", targets that sum to {self.task.y.sum():.6g}"
        if key not in _stored():
            search = RandomizedSearchCV(
                self.model,
                self.space,
                n_iter=self.trials,
                scoring=self.scoring,
                cv=[self.split],
                refit=False,
                random_state=0,
            )
            _, seconds = timed(lambda: search.fit(self.task.X, self.task.y))
            loss, last = self.finish(search.best_params_)
            result = {"loss": loss, "seconds": round(seconds + last, 1), "last": round(last, 3)}
            stored = _stored() | {key: result | {"best": search.best_params_}}
            STORED.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
        stored = _stored()[key]
        if key not in _SLOWNESS:
            _SLOWNESS[key] = self.finish(stored["best"])[1] / stored["last"]
        return stored["loss"], stored["seconds"] * _SLOWNESS[key]


def _stored() -> dict[str, Any]:
    return json.loads(STORED.read_bytes()) if STORED.exists() else {}
