"""The searches to be sped up, each with a random search on everything, which is stored.

Times are processor seconds on one thread, so delete `stored/searches.json` on another machine.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import loguniform, uniform
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from large_tasks import read, timed

STORED = Path(__file__).parent / "stored/searches.json"
TRIALS, TEST_ROWS = 40, 20_000
FINAL = ("nyc_green_taxi", "fremtpl2", "diabetes130", "connect4")
DEVELOPMENT = ("hotel_bookings", "walmart_sales", "give_me_some_credit", "sgemm")
REGRESSIONS = ("nyc_green_taxi", "fremtpl2", "walmart_sales", "sgemm")
# Of a final table, and of a development table.
ROWS = {"lightgbm": (40_000, 15_000), "forest": (40_000, 15_000), "svm": (15_000, 5000)}


def whole_numbers(least: int, most: int) -> list[int]:
    """Even on a log scale."""
    return np.unique(np.geomspace(least, most, 24).round().astype(int)).tolist()


SPACES: dict[str, dict[str, Any]] = {
    "lightgbm": {
        "learning_rate": loguniform(0.02, 0.3),
        "num_leaves": whole_numbers(8, 256),
        "min_child_samples": whole_numbers(5, 200),
        "colsample_bytree": uniform(0.4, 0.6),
        "reg_alpha": loguniform(0.01, 100),
        "reg_lambda": loguniform(0.1, 30),
        "max_bin": [15, 31, 63, 127, 255, 511],
    },
    "forest": {
        "max_features": uniform(0.1, 0.9),
        "min_samples_leaf": whole_numbers(1, 50),
        "max_depth": [6, 10, 14, 20, 30, None],
    },
    "svm": {"C": loguniform(0.1, 100), "gamma": loguniform(0.003, 1)},
}


class Task(NamedTuple):
    learner: str
    table: str
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    @classmethod
    def of(cls, learner: str, table: str) -> "Task":
        """Random rows, each once. Text and dates are integer codes, and connect4 is won or not."""
        rows = ROWS[learner][table not in FINAL]
        frame = read(f"varied/{table}").unique(maintain_order=True)
        frame = frame[np.random.default_rng(0).permutation(len(frame))[: rows + TEST_ROWS]]
        if table == "connect4":
            frame = frame.with_columns(pl.col("class") == frame["class"].mode()[0])
        frame = frame.with_columns(pl.col(pl.String, pl.Date, pl.Datetime).rank("dense"))
        cells = frame.cast(pl.Float64).to_numpy(order="c")
        X, y = np.ascontiguousarray(cells[:, :-1]), cells[:, -1]
        if learner != "lightgbm":
            X = make_pipeline(SimpleImputer(), StandardScaler()).fit(X[:rows]).transform(X)
        if table not in REGRESSIONS:
            y = np.unique(y, return_inverse=True)[1]
        elif learner == "svm":
            y = y / y[:rows].std()
        return cls(learner, table, X[:rows], y[:rows], X[rows:], y[rows:])

    @property
    def name(self) -> str:
        return f"{self.learner}, {self.table}"

    @property
    def model(self) -> Any:
        is_regression = self.table in REGRESSIONS
        if self.learner == "svm":
            return (SVR if is_regression else SVC)(cache_size=1000)
        if self.learner == "forest":
            forest = RandomForestRegressor if is_regression else RandomForestClassifier
            return forest(30, random_state=0)
        booster = LGBMRegressor if is_regression else LGBMClassifier
        return booster(n_estimators=1000, early_stopping_round=30, n_jobs=1, verbose=-1)

    @property
    def space(self) -> dict[str, Any]:
        return SPACES[self.learner]

    @property
    def scoring(self) -> str:
        if self.table in REGRESSIONS:
            return "neg_root_mean_squared_error"
        if self.learner == "svm":
            return "roc_auc" if self.y.max() == 1 else "accuracy"
        return "neg_log_loss"

    @property
    def split(self) -> tuple[np.ndarray, np.ndarray]:
        """Every search validates on the last fifth."""
        training, validation = np.split(np.arange(len(self.y)), [len(self.y) * 4 // 5])
        return training, validation

    @property
    def stopping(self) -> dict[str, Any]:
        """What the booster's `fit` needs to stop on the validation rows."""
        held = self.split[1]
        return {"eval_set": [(self.X[held], self.y[held])]} if self.learner == "lightgbm" else {}

    def loss(self, model: Any, X: np.ndarray, y: np.ndarray) -> float:
        """RMSE, log loss, 1 - AUC or the share of errors."""
        return (not self.scoring.startswith("neg")) - get_scorer(self.scoring)(model, X, y)

    def test_loss(self, model: Any) -> float:
        return self.loss(model, self.X_test, self.y_test)

    def last_fit(self, setting: dict[str, Any], trees: int | None) -> Any:
        """On all rows, and for a booster with the trees that its trial found."""
        model = clone(self.model).set_params(**setting)
        if trees:
            model.set_params(n_estimators=trees, early_stopping_round=None)
        return model.fit(self.X, self.y)

    def run(self, kind: Any, **options: Any) -> Any:
        """The last fit of one of scikit-learn's searches."""
        trees, scorer = {}, get_scorer(self.scoring)

        def key(parameters: dict[str, Any]) -> tuple[Any, ...]:
            return tuple(parameters[name] for name in self.space)

        def score(model: Any, X: np.ndarray, y: np.ndarray) -> float:
            trees[key(model.get_params())] = getattr(model, "best_iteration_", None)
            return scorer(model, X, y)

        options |= {"scoring": score, "cv": [self.split], "refit": False}
        search = kind(self.model, self.space, return_train_score=False, **options)
        best = search.fit(self.X, self.y, **self.stopping).best_params_
        return self.last_fit(best, trees[key(best)])

    def on_everything(self) -> tuple[float, float, dict[str, Any]]:
        """The full search's test loss, its seconds with the last fit, and its winner."""
        if self.name not in _stored():
            model, seconds = timed(
                lambda: self.run(RandomizedSearchCV, n_iter=TRIALS, random_state=0)
            )
            best = {name: model.get_params()[name] for name in self.space}
            result = {"loss": self.test_loss(model), "seconds": round(seconds, 1), "best": best}
            stored = _stored() | {self.name: result}
            STORED.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
        stored = _stored()[self.name]
        return stored["loss"], stored["seconds"], stored["best"]


def _stored() -> dict[str, Any]:
    return json.loads(STORED.read_bytes()) if STORED.exists() else {}
