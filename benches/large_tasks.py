"""The large tasks, and what kept rows are worth on them."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import log_loss, root_mean_squared_error

FLIGHT = [
    "month",
    "day",
    "sched_dep_time",
    "sched_arr_time",
    "carrier",
    "origin",
    "dest",
    "distance",
]
COVER, AIR, FLIGHTS = "classification/covertype", "large/beijing_air", "large/flights"
# The file, the target, and the features if they are not all the other columns.
TASKS: dict[str, tuple[str, pl.Expr, list[str] | None]] = {
    "delay": (FLIGHTS, pl.col("arr_delay"), [*FLIGHT, "dep_delay"]),
    "ozone": (AIR, pl.col("O3"), None),
    "late": (FLIGHTS, pl.col("arr_delay") > 120, FLIGHT),
    "claim": ("large/insurance", pl.col("claim"), None),
    "cover": (COVER, pl.col("target"), None),
    "cancelled": (FLIGHTS, pl.col("dep_time").is_null(), FLIGHT),
    "smog": (AIR, pl.col("PM2.5"), None),
    "pine": (COVER, pl.col("target") == "2", None),
    "aspen": (COVER, pl.col("target") == "5", None),
    "electricity": ("classification/electricity", pl.col("target"), None),
    "letter": ("classification/letter", pl.col("target"), None),
    "access": ("classification/Amazon_employee_access", pl.col("target"), None),
    "defects": ("classification/mozilla4", pl.col("target"), None),
    "nitrogen": (AIR, pl.col("NO2"), None),
    "wind": (AIR, pl.col("WSPM"), None),
    "elevation": (COVER, pl.col("Elevation"), None),
    "airborne": (FLIGHTS, pl.col("air_time"), FLIGHT),
    "credit": ("varied/give_me_some_credit", pl.col("SeriousDlqin2yrs"), None),
    "sales": ("varied/walmart_sales", pl.col("Weekly_Sales"), None),
    "rain": (AIR, pl.col("RAIN"), None),
}
LARGE = list(TASKS)[:10]
DEVELOPED = LARGE[:5]
REGRESSIONS = (
    "delay",
    "ozone",
    "smog",
    "nitrogen",
    "wind",
    "elevation",
    "airborne",
    "sales",
    "rain",
)
# The random samples' losses do not depend on coresift. Delete the file to measure them again.
STORED_CURVES = Path(__file__).parent / "stored/curves.json"
TEST_ROWS = 50_000


class Task(NamedTuple):
    name: str
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    @property
    def is_regression(self) -> bool:
        return self.name in REGRESSIONS

    @property
    def scoring(self) -> str | None:
        return None if self.is_regression else "neg_log_loss"

    def model(self, **changes: Any) -> Any:
        settings = {"n_estimators": 200, "learning_rate": 0.07, "reg_lambda": 1, **changes}
        kind = LGBMRegressor if self.is_regression else LGBMClassifier
        return kind(**settings, n_jobs=1, verbose=-1, random_state=0)

    def fit(self, rows: Any = slice(None), weights: np.ndarray | None = None) -> Any:
        return self.model().fit(self.X[rows], self.y[rows], sample_weight=weights)

    def loss(self, model: Any) -> float:
        """RMSE or log loss, of the model as it is."""
        if self.is_regression:
            return root_mean_squared_error(self.y_test, model.predict(self.X_test))
        classes = np.unique(self.y)
        chances = np.zeros((len(self.y_test), len(classes)))
        chances[:, model.classes_] = model.predict_proba(self.X_test)
        return log_loss(self.y_test, chances, labels=classes)


def read(file: str) -> pl.DataFrame:
    if "CORESIFT_DATA" not in os.environ:
        sys.exit("Set CORESIFT_DATA to the folder of tables; see docs/development.md.")
    return pl.read_parquet(Path(os.environ["CORESIFT_DATA"]) / f"{file}.parquet")


def load(name: str, rows: int | None = None, inner: bool = False) -> Task:
    """Text is integer codes. A random quarter is for testing, or for smog the latest.

    With `inner`, that quarter is dropped unseen, and the rest is split again.
    """
    file, target, features = TASKS[name]
    table = read(file).with_columns(_y=target).drop_nulls("_y")
    X = table.select(features or pl.exclude("_y", "time", *target.meta.root_names()))
    X = X.with_columns(pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).rank("dense"))
    X, y = X.cast(pl.Float64).to_numpy(order="c"), table["_y"].to_numpy()
    y = y.astype(float) if name in REGRESSIONS else np.unique(y, return_inverse=True)[1]
    rng = np.random.default_rng(0)
    order = np.arange(len(y))[::-1] if name == "smog" else rng.permutation(len(y))
    order = order[len(y) // 4 :] if inner else order
    test, train = (rng.permutation(part) for part in np.split(order, [len(order) // 4]))
    test, train = test[:TEST_ROWS], np.sort(train[:rows])
    return Task(name, X[train], y[train], X[test], y[test])


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the processor seconds of all threads."""
    start = time.process_time()
    return work(), time.process_time() - start


class Curve(NamedTuple):
    """Random samples' losses by size, made monotone, and the seconds of a fit on all rows."""

    sizes: np.ndarray
    losses: np.ndarray
    seconds: float
    whole_loss: float

    @classmethod
    def of(cls, task: Task, count: int) -> "Curve":
        rows, rng = len(task.y), np.random.default_rng(1)
        sizes = [size for power in range(-1, 12) if (size := int(count * 2.0**power)) < 0.8 * rows]
        stored = json.loads(STORED_CURVES.read_bytes()) if STORED_CURVES.exists() else {}
        whole, seconds = timed(task.fit)
        loss = task.loss(whole)

        def mean_loss(size: int) -> float:
            samples = [rng.permutation(rows)[:size] for _ in range(3 if size < 15_000 else 1)]
            return float(np.mean([task.loss(task.fit(np.sort(sample))) for sample in samples]))

        # The whole table's loss tells apart the splits, and any change in the learner.
        if (key := f"{task.name}, {count} of {rows} rows, {loss:.5g}") not in stored:
            stored[key] = [mean_loss(size) for size in sizes]
            STORED_CURVES.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
        losses = np.minimum.accumulate([*stored[key], loss])
        return cls(np.array([*sizes, rows]), losses, seconds, loss)

    def size_for(self, loss: float) -> float:
        """The random rows that reach `loss`, at most the whole table."""
        if loss <= self.losses[-1]:
            return float(self.sizes[-1])
        return float(np.exp(np.interp(-loss, -self.losses, np.log(self.sizes))))
