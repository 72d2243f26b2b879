"""One fit of a learner that is slow in the rows: scikit-learn's, at their usual settings.

Each run is stored. Delete its entry in `stored/slow-learners.json` to make it again.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import common
import coresift
from common import header, row
from coresift import AutoSelector
from coresift.support.threads import limited_libraries
from large_tasks import Task, load, timed
from league_tasks import FINAL, REGRESSIONS, STORED, Contest, read_stored, store

RUNS = STORED.with_name("slow-learners.json")
ROWS, KEEP, SEEDS, TEST_ROWS = 24_000, 2000, 3, 10_000
# A larger random sample varies less and takes longer, so there is one.
MOST_REPEATED_ROWS = 4000
MODELS = {
    "svm": (SVR(), SVC()),
    "forest": (RandomForestRegressor(random_state=0), RandomForestClassifier(random_state=0)),
    "mlp": (MLPRegressor(random_state=0), MLPClassifier(random_state=0)),
    "gp": (
        GaussianProcessRegressor(ConstantKernel() * RBF(3) + WhiteKernel(0.1), normalize_y=True),
    ),
    "knn": (KNeighborsRegressor(), KNeighborsClassifier()),
}
warnings.simplefilter("ignore")


@cache
def standardised(name: str, rows: int, inner: bool) -> tuple[Task, bool]:
    """And whether its target is a number. That is standardised too, as an SVM needs."""
    if name in FINAL:
        contest, is_regression = Contest.of("svm", name, rows, inner), name in REGRESSIONS
        X, y, (X_test, y_test) = contest.X, contest.y, contest.test
    else:
        _, X, y, X_test, y_test = task = load(name, rows, inner)
        scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test[:TEST_ROWS])
        y_test, is_regression = y_test[:TEST_ROWS], task.is_regression
    if is_regression:
        y, y_test = ((part - y.mean()) / y.std() for part in (y, y_test))
    return Task(name, X, y, X_test, y_test), is_regression


class Case(NamedTuple):
    name: str
    kind: str
    rows: int = 32_000
    inner: bool = False

    @property
    def task(self) -> Task:
        return standardised(self.name, self.rows, self.inner)[0]

    @property
    def is_regression(self) -> bool:
        return standardised(self.name, self.rows, self.inner)[1]

    @property
    def model(self) -> Any:
        return clone(MODELS[self.kind][not self.is_regression])

    @property
    def scoring(self) -> str:
        if self.is_regression:
            return "neg_root_mean_squared_error"
        return "accuracy" if self.task.y.max() > 1 else "roc_auc"

    def loss(self, model: Any) -> float:
        """RMSE, or 1 - AUC, or for many classes the share that is wrong."""
        score = get_scorer(self.scoring)(model, *self.task[3:])
        return -score if self.is_regression else 1 - score

    def kept(self, seed: int) -> list[float]:
        """The loss, and the seconds of the fit and of selecting."""

        def run() -> list[float]:
            selector = AutoSelector(
                self.model, keep=KEEP, scoring=self.scoring, random_state=seed, n_jobs=1
            )
            seconds = timed(partial(selector.fit, self.task.X, self.task.y))[1]
            return [*self._trial(selector.sample_indices_), seconds]

        return self._stored(f"{coresift.__version__}, keep {KEEP}, seed {seed}", run)

    def random(self, size: int, seed: int) -> list[float]:
        """The loss, and the fit's seconds."""
        rows = np.sort(np.random.default_rng(seed).permutation(self.rows)[:size])
        return self._stored(f"random {size}, seed {seed}", partial(self._trial, rows))

    def rival(self, loss: float) -> tuple[float, float]:
        """The random rows that reach `loss`, at most all, and the seconds of a fit on them."""
        points, size = [], KEEP // 2
        while True:
            seeds = range(SEEDS if size <= MOST_REPEATED_ROWS else 1)
            own, seconds = np.mean([self.random(size, seed) for seed in seeds], axis=0)
            points.append((own, size, seconds))
            if own <= loss or size == self.rows:
                break
            size = min(2 * size, self.rows)
        losses, *others = np.transpose(points)
        losses = np.minimum.accumulate(losses)
        size, seconds = (np.exp(np.interp(-loss, -losses, np.log(own))) for own in others)
        return size, seconds

    def _trial(self, rows: np.ndarray) -> list[float]:
        model, seconds = timed(partial(self.model.fit, self.task.X[rows], self.task.y[rows]))
        return [self.loss(model), seconds]

    def _stored(self, key: str, run: Callable[[], list[float]]) -> list[float]:
        if (key := f"{self.kind}, {self.name}, {self.rows} rows, {key}") not in read_stored(RUNS):
            store(RUNS, key, run())
        return read_stored(RUNS)[key]


def measure(case: Case) -> tuple[float, float]:
    """The speed-up and the worth."""
    loss, fitting, selecting = np.mean([case.kept(seed) for seed in range(SEEDS)], axis=0)
    size, seconds = case.rival(loss)
    return seconds / (selecting + fitting), size / KEEP


def speed_up(*names: str) -> None:
    """The speed-up, with the worth in brackets."""
    kinds, cell, results = ("svm", "forest", "mlp"), "{:.1f} ({:.1f})".format, []
    header("table", *kinds, "all three")
    for name in names or FINAL:
        results.append([measure(Case(name, kind, ROWS)) for kind in kinds])
        row(name, *(cell(*own) for own in (*results[-1], gmean(results[-1]))))
    means = gmean(results)
    row("geometric mean", *(f"**{cell(*own)}**" for own in (*means, gmean(means))))


if __name__ == "__main__":
    with limited_libraries():
        common.run_sections(speed_up)
