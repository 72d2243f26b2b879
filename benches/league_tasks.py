"""The league's tables and learners, and the stored losses of random samples."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from coresift import RandomSample
from large_tasks import TASKS, read, timed

# The first eight are the tasks on which the methods were developed.
DEVELOPMENT = (
    *("delay", "ozone", "late", "pine"),
    *("hotel_bookings", "walmart_sales", "give_me_some_credit", "sgemm", "otto"),
)
FINAL = (
    *("nyc_green_taxi", "fremtpl2", "kddcup99", "skin"),
    *("diabetes130", "santander_satisfaction", "connect4"),
)
VARIED = DEVELOPMENT[4:] + FINAL
REGRESSIONS = ("delay", "ozone", "walmart_sales", "sgemm", "nyc_green_taxi", "fremtpl2")
ROWS = {"booster": 100_000, "forest": 100_000, "linear": 100_000, "svm": 15_000}
STOPPING_ROWS, TEST_ROWS = 5000, {"svm": 5000}
STRONG = {
    "n_estimators": 600,
    "learning_rate": 0.1,
    "num_leaves": 127,
    "colsample_bytree": 0.8,
    "reg_lambda": 3,
    "early_stopping_round": 30,
}
# These do not depend on coresift, but the times do on the machine. Delete it to measure again.
STORED = Path(__file__).parent / "stored/league-references.json"
Rows = tuple[np.ndarray, np.ndarray]


class Contest(NamedTuple):
    """One learner on one table. A booster stops on rows that neither side trains on."""

    learner: str
    table: str
    X: np.ndarray
    y: np.ndarray
    stopping: Rows
    test: Rows
    is_inner: bool

    @classmethod
    def of(cls, learner: str, table: str, rows: int = 0, inner: bool = False) -> "Contest":
        """A quarter is held out, with its copies. With `inner`, the rest is split again."""
        X, y, kinds = _numbers(table)
        lots, order = np.random.default_rng(0).random((2, len(y)))
        lots, order = lots[kinds], np.argsort(order)
        start, end = (0.25, 0.4) if inner else (0, 0.25)
        train = np.sort(order[lots[order] >= end][: rows or ROWS[learner]])
        held = order[(start <= lots[order]) & (lots[order] < end)]
        if table not in REGRESSIONS:
            held, y = held[np.isin(y[held], y[train])], np.searchsorted(np.unique(y[train]), y)
        if learner != "booster":
            X = make_pipeline(SimpleImputer(), StandardScaler()).fit(X[train]).transform(X)
        if learner == "svm" and table in REGRESSIONS:
            y = y / y[train].std()
        stop, test = np.split(held, [min(STOPPING_ROWS, len(held) // 4)])
        test = test[: TEST_ROWS.get(learner, 25_000)]
        return cls(
            learner, table, X[train], y[train], (X[stop], y[stop]), (X[test], y[test]), inner
        )

    @property
    def is_regression(self) -> bool:
        return self.table in REGRESSIONS

    @property
    def model(self) -> Any:
        kind = int(self.is_regression)
        if self.learner == "booster":
            counts = {"objective": "poisson"} if self.table == "fremtpl2" else {}
            own = {"n_jobs": 1, "verbose": -1, "random_state": 0, "force_col_wise": True}
            return (LGBMClassifier, LGBMRegressor)[kind](**STRONG, **counts, **own)
        if self.learner == "forest":
            forest = (RandomForestClassifier, RandomForestRegressor)[kind]
            return forest(50, max_features=("sqrt", 0.5)[kind], random_state=0)
        if self.learner == "linear":
            return Ridge() if kind else LogisticRegression(max_iter=300)
        return (SVC, SVR)[kind](cache_size=1000)

    @property
    def scoring(self) -> str | None:
        """A forest's votes and an SVM's margins are not meant as probabilities."""
        if self.is_regression:
            return None
        if self.learner in ("booster", "linear"):
            return "neg_log_loss"
        return "roc_auc" if self.y.max() == 1 else "accuracy"

    @property
    def params(self) -> dict[str, Any]:
        return {"eval_set": [self.stopping]} if self.learner == "booster" else {}

    def fit(self, rows: Any = slice(None), weights: np.ndarray | None = None) -> Any:
        return self.model.fit(self.X[rows], self.y[rows], sample_weight=weights, **self.params)

    def losses(self, model: Any) -> np.ndarray:
        """For each of `PARTS` parts of the test rows, and first for all of them."""
        X, y = self.test
        if self.scoring in (None, "accuracy"):
            outputs = model.predict(X)
        elif hasattr(model, "predict_proba"):
            outputs = model.predict_proba(X)
        else:
            outputs = model.decision_function(X)
        parts = [slice(None), *(slice(nth, None, PARTS) for nth in range(PARTS))]
        return np.array([self._loss(y[part], outputs[part]) for part in parts])

    def _loss(self, y: np.ndarray, outputs: np.ndarray) -> float:
        if self.scoring == "neg_log_loss":
            return log_loss(y, outputs, labels=np.unique(self.y))
        if self.scoring == "roc_auc":
            return 1 - roc_auc_score(y, outputs[:, 1] if outputs.ndim > 1 else outputs)
        if self.scoring == "accuracy":
            return np.mean(y != outputs)
        is_count = self.table == "fremtpl2" and self.learner == "booster"
        return (mean_poisson_deviance if is_count else rmse)(y, outputs)

    def random(self, keep: float, seed: int = 0) -> tuple[np.ndarray, float]:
        """A random sample's losses, and the seconds of its fit. `keep=1.0` is the whole table."""
        key = f"{self.learner}, {self.table}{', inner' * self.is_inner}, {len(self.y)} rows"
        if (key := f"{key}, keep {keep:g}, seed {seed}") not in read_stored(STORED):
            task = "regression" if self.is_regression else "classification"
            rows = RandomSample(keep=keep, task=task, random_state=seed).fit(self.X, self.y)
            model, seconds = timed(lambda: self.fit(rows.sample_indices_))
            store(STORED, key, [*self.losses(model), seconds])
        *losses, seconds = read_stored(STORED)[key]
        return np.array(losses), seconds


PARTS = 6


def read_stored(file: Path) -> dict[str, Any]:
    return json.loads(file.read_bytes()) if file.exists() else {}


def store(file: Path, key: str, figures: list[float]) -> None:
    stored = read_stored(file) | {key: [float(f"{own:.5g}") for own in figures]}
    lines = (f"{json.dumps(key)}: {json.dumps(stored[key])}" for key in sorted(stored))
    (draft := file.with_suffix(".part")).write_text("{\n" + ",\n".join(lines) + "\n}\n")
    draft.replace(file)


def _numbers(table: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features with text and dates as codes, the target, and each row's first copy."""
    if table in VARIED:
        frame = read(f"varied/{table}")
    else:
        file, target, features = TASKS[table]
        columns = features or [pl.exclude("time", *target.meta.root_names())]
        frame = read(file).select(*columns, _y=target).drop_nulls("_y")
    coded = pl.col(pl.String, pl.Categorical, pl.Enum, pl.Date, pl.Datetime)
    cells = frame.with_columns(coded.cast(pl.String).rank("dense")).cast(pl.Float64)
    kinds = cells.with_row_index("_row").select(pl.first("_row").over(cells.columns)).to_series()
    cells = cells.to_numpy(order="c")
    return np.ascontiguousarray(cells[:, :-1]), cells[:, -1], kinds.to_numpy()
