"""By the clock, for learners that are slow in the rows: scikit-learn's, at their usual settings."""

import warnings
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.metrics import accuracy_score, roc_auc_score, root_mean_squared_error
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits

import common
from common import header, row
from coresift import AutoSelector
from large_tasks import Task, load, timed

ROWS, KEEP, TEST_ROWS, LONGEST_FIT = 32_000, 2000, 10_000, 300
DEVELOPED, UNSEEN = ("delay", "ozone", "late"), ("nitrogen", "pine", "electricity")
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


def standardised(name: str, rows: int, inner: bool = False) -> Task:
    """A numeric target is standardised too, as an SVM or a network needs."""
    task = load(name, rows, inner)
    scaler = make_pipeline(SimpleImputer(), StandardScaler()).fit(task.X)
    mean, spread = (task.y.mean(), task.y.std()) if task.is_regression else (0, 1)
    y, y_test = (
        (part - mean) / spread if task.is_regression else part
        for part in (task.y, task.y_test[:TEST_ROWS])
    )
    return Task(
        name, scaler.transform(task.X), y, scaler.transform(task.X_test[:TEST_ROWS]), y_test
    )


class Case(NamedTuple):
    name: str
    kind: str
    rows: int = ROWS
    inner: bool = False

    @property
    def task(self) -> Task:
        return cached_task(self.name, self.rows, self.inner)

    @property
    def model(self) -> Any:
        return clone(MODELS[self.kind][not self.task.is_regression])

    def loss(self, model: Any) -> float:
        """RMSE, or 1 - AUC, or for many classes the share that is wrong."""
        _, _, _, X, y = task = self.task
        if task.is_regression or y.max() > 1:
            score = (
                root_mean_squared_error
                if task.is_regression
                else lambda *both: 1 - accuracy_score(*both)
            )
            return score(y, model.predict(X))
        return 1 - roc_auc_score(
            y, model.decision_function(X) if self.kind == "svm" else model.predict_proba(X)[:, 1]
        )

    def trial(self, rows: np.ndarray) -> tuple[float, float]:
        """The loss, and the fit's seconds."""
        with threadpool_limits(1):
            model, seconds = timed(partial(self.model.fit, self.task.X[rows], self.task.y[rows]))
            return self.loss(model), seconds

    def rival(self, loss: float, count: int) -> tuple[float, float, bool]:
        """The random rows that reach `loss`, a fit's seconds on them, and whether we gave up."""
        points, rows, size = [], len(self.task.y), count // 2
        while True:
            best = min([mean_of(random_trials(self, size))[0], *(point[0] for point in points)])
            points.append((best, size, mean_of(random_trials(self, size))[1]))
            if best <= loss or size == rows or (is_long := 4 * points[-1][2] > LONGEST_FIT):
                break
            size = min(2 * size, rows)
        losses, *logs = np.transpose(points)
        size, seconds = (np.exp(np.interp(-loss, -losses, np.log(values))) for values in logs)
        return size, seconds, bool(best > loss and points[-1][1] < rows and is_long)


cached_task = cache(standardised)
mean_of = partial(np.mean, axis=0)


@cache
def random_trials(case: Case, size: int) -> list[tuple[float, float]]:
    orders = (
        np.random.default_rng(seed).permutation(len(case.task.y))
        for seed in range(3 if size <= (1000 if case.kind == "gp" else 4000) else 1)
    )
    return [case.trial(np.sort(order[:size])) for order in orders]


def measure(case: Case, count: int, seeds: int) -> tuple[float, float, float, float, bool]:
    """The loss, worth, seconds to select and speed-up, and whether they are lower bounds."""
    runs = []
    for seed in range(seeds):
        selector, seconds = timed(
            partial(AutoSelector(case.model, keep=count, random_state=seed).fit, *case.task[1:3])
        )
        runs.append((*case.trial(selector.sample_indices_), seconds))
    loss, fitting, selecting = mean_of(runs)
    size, seconds, is_bound = case.rival(loss, count)
    return loss, size / count, selecting, seconds / (selecting + fitting), is_bound


def label(name: str) -> str:
    return name + " †" * (name in DEVELOPED)


def speed_up(*names: str) -> None:
    """The speed-up, with the worth in brackets. Each is of two seeds."""
    kinds, results = ("svm", "forest", "mlp"), {}
    header("task", *kinds)
    for name in names or (*UNSEEN, *DEVELOPED):
        results[name] = [measure(Case(name, kind), KEEP, 2) for kind in kinds]
        row(label(name), *(f"{each[3]:.1f} ({each[1]:.1f})" for each in results[name]))
    for title, part in (("without †", UNSEEN), ("geometric mean", results)):
        if ratios := [[each[3] for each in results[name]] for name in part if name in results]:
            row(
                f"{title}: **{gmean(ratios, None):.1f}**",
                *(f"**{mean:.1f}**" for mean in gmean(ratios)),
            )


def at_250000(*names: str) -> None:
    """A curve stops before a fit would pass five minutes, which makes its figures lower bounds."""
    header("task", "model", "worth", "seconds to select", "speed-up")
    for name, kind in product(names or ("nitrogen", "pine"), ("svm", "forest", "mlp")):
        _, worth, seconds, ratio, is_bound = measure(Case(name, kind, 250_000), 2 * KEEP, 1)
        row(
            label(name),
            kind,
            f"{'≥ ' * is_bound}{worth:.1f}",
            f"{seconds:.1f}",
            f"{'≥ ' * is_bound}{ratio:.1f}",
        )


def others() -> None:
    header(
        "task",
        "model",
        "kept",
        "loss",
        "three random samples",
        "twice as many",
        "worth",
        "speed-up",
    )
    cases = [(Case(name, "gp", ROWS), 1000) for name in ("nitrogen", "delay", "ozone")]
    for case, count in [*cases, (Case("cover", "svm", 100_000), 3000)]:
        loss, worth, _, ratio, is_bound = measure(case, count, 1)
        random = ", ".join(f"{each:.3f}" for each, _ in random_trials(case, count))
        twice = mean_of(random_trials(case, 2 * count))[0]
        row(
            label(case.name),
            case.kind,
            f"{count:,}",
            f"{loss:.3f}",
            random,
            f"{twice:.3f}",
            f"{'≥ ' * is_bound}{worth:.1f}",
            f"{ratio:.1f}",
        )


if __name__ == "__main__":
    common.run_sections(speed_up, others, at_250000)
