"""What kept rows are worth as their receiver trains them, with nothing added by the benchmark."""

import json
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

import common
from common import header, row
from coresift import AutoSelector, SelectThenFit, TeacherSample, select
from coresift.selectors.teacher import class_rounds
from large import KEEP, SEEDS, down_sampled
from large_tasks import Curve, Task, load

RARE, SKEWED = (
    ("late", "cancelled", "aspen", "claim", "credit"),
    ("delay", "ozone", "sales", "rain"),
)
ROWS, STOPPING_ROWS, TEST_ROWS = 100_000, 5000, 30_000
# The random samples do not depend on coresift. Delete the file to measure them again.
STORED = Path(__file__).parent / "stored/as-trained.json"
warnings.simplefilter("ignore")


class Trainer(NamedTuple):
    """LightGBM on a task. If it stops early, it does so on rows that neither side trains on."""

    task: Task
    stopping: tuple[np.ndarray, np.ndarray] | None

    @classmethod
    def of(cls, name: str, stops: bool, inner: bool = False) -> "Trainer":
        task = load(name, ROWS, inner)
        X, y, rows = task.X_test, task.y_test, slice(STOPPING_ROWS, STOPPING_ROWS + TEST_ROWS)
        stopping = X[:STOPPING_ROWS], y[:STOPPING_ROWS]
        return cls(task._replace(X_test=X[rows], y_test=y[rows]), stopping if stops else None)

    @property
    def label(self) -> str:
        return self.task.name + ", stopping early" * bool(self.stopping)

    @property
    def count(self) -> int:
        return round(KEEP * len(self.task.y))

    @property
    def params(self) -> dict[str, Any]:
        return {"eval_set": [self.stopping]} if self.stopping else {}

    def model(self) -> Any:
        stops = {"n_estimators": 500, "early_stopping_round": 20} if self.stopping else {}
        return self.task.model(**stops)

    def train(self, rows: Any, weights: np.ndarray | None = None) -> tuple[float, float]:
        X, y = self.task.X[rows], self.task.y[rows]
        return self.test(self.model().fit(X, y, sample_weight=weights, **self.params))

    def test(self, model: Any) -> tuple[float, float]:
        """The loss, and the mean prediction."""
        X, y = self.task.X_test, self.task.y_test
        if self.task.is_regression:
            return root_mean_squared_error(y, predicted := model.predict(X)), predicted.mean()
        return log_loss(y, chances := model.predict_proba(X)[:, 1]), chances.mean()

    def random_samples(self) -> tuple[Curve, np.ndarray]:
        """Their curve, and their mean predictions at its sizes."""
        rows, rng = len(self.task.y), np.random.default_rng(1)
        sizes = [*(int(self.count * factor) for factor in (0.5, 1, 2, 4, 8, 14)), rows]
        stored = json.loads(STORED.read_bytes()) if STORED.exists() else {}
        if (key := f"{self.label}, {self.task.y.sum():.6g} in {rows} rows") not in stored:
            draws = (
                [rng.permutation(rows)[:size] for _ in range(3 if size < 20_000 else 1)]
                for size in sizes
            )
            stored[key] = [
                np.mean(list(map(self.train, samples)), axis=0).tolist() for samples in draws
            ]
            STORED.write_text(json.dumps(stored, sort_keys=True) + "\n")
        losses, means = np.transpose(stored[key])
        return Curve(np.array(sizes), np.minimum.accumulate(losses), np.nan, losses[-1]), means

    def worth(self, loss: float) -> float:
        return self.random_samples()[0].size_for(loss) / self.count

    def through_select(self, seed: int, **options: Any) -> tuple[float, float]:
        task, options = self.task, options | {"random_state": seed, "holdout": 0}
        result = select(task.X, target=task.y, model=self.model(), keep=KEEP, **options)
        return self.train(result.positions, result.weights)

    def through_select_then_fit(self, seed: int, **options: Any) -> tuple[float, float]:
        selector = AutoSelector(self.model(), keep=KEEP, random_state=seed)
        model = SelectThenFit(selector, self.model(), **options)
        return self.test(model.fit(self.task.X, self.task.y, **self.params))


def _span(values: np.ndarray) -> str:
    return f"{values.min():.2f} to {values.max():.2f}"


def _down_sampled(trainer: Trainer) -> float:
    """The better of two ratios, with weights that restore the classes' shares."""
    y, losses = trainer.task.y, []
    for negatives_each in (1, 3):
        rows = down_sampled(trainer.task, trainer.count, negatives_each)
        weights = (np.bincount(y) / np.bincount(y[rows]) * len(rows) / len(y))[y[rows]]
        losses.append(trainer.train(rows, weights)[0])
    return trainer.worth(min(losses))


def rare(*names: str) -> None:
    """Each receiver's worth. A rate is the mean predicted chance over the true one."""
    titles = "plain rows", "with weights", "`SelectThenFit`", "weighted down-sampling"
    header("task", *titles, "plain rows' rate", "a random sample's")
    worths = []
    for name, stops in product(names or RARE, (False, True)):
        trainer = Trainer.of(name, stops)
        ways = trainer.through_select, partial(trainer.through_select, weighted=True)
        runs = np.array(
            [[way(seed) for seed in SEEDS] for way in (*ways, trainer.through_select_then_fit)]
        )
        worths.append(
            [*(gmean(list(map(trainer.worth, run[:, 0]))) for run in runs), _down_sampled(trainer)]
        )
        rate = trainer.task.y_test.mean()
        random = f"{trainer.random_samples()[1][1] / rate:.2f}"
        row(
            trainer.label,
            *(f"{worth:.1f}" for worth in worths[-1]),
            _span(runs[0, :, 1] / rate),
            random,
        )
    row("geometric mean", *(f"**{worth:.1f}**" for worth in gmean(worths)), "", "")


def means(*names: str) -> None:
    """A number's mean prediction over that of the whole table's model."""
    header("task", "plain rows' worth", "their mean", "`SelectThenFit`'s worth", "its mean")
    for name in names or SKEWED:
        trainer, cells = Trainer.of(name, stops=False), []
        for way in (trainer.through_select, trainer.through_select_then_fit):
            losses, predicted = np.transpose([way(seed) for seed in SEEDS])
            whole = trainer.random_samples()[1][-1]
            cells += [f"{gmean(list(map(trainer.worth, losses))):.1f}", _span(predicted / whole)]
        row(name, *cells)


def stated(*names: str) -> None:
    """The verdict's log loss for the plain rows, beside theirs on fresh rows."""
    header("task", "stated", "its interval", "on fresh rows")
    for name, stops in product(names or RARE, (False, True)):
        task = (trainer := Trainer.of(name, stops)).task
        result = select(task.X, target=task.y, model=trainer.model(), keep=KEEP)
        kept, fresh = result.verdict.kept, trainer.train(result.positions)[0]
        interval = " to ".join(f"{-end:.4f}" for end in kept.interval[::-1])
        row(trainer.label, f"{-kept.score:.4f}", interval, f"{fresh:.4f}")


def settings(*names: str) -> None:
    """The constants of the classes' quotas, one at a time, on inner splits."""
    header("setting", "plain rows' worth")
    trainers = [
        Trainer.of(name, stops, True) for name, stops in product(names or RARE, (False, True))
    ]
    for name, value in [("MOST_CHOICES", 30), ("MOST_CHOICES", 8), ("DOUBT_POWER", 0)]:
        worths = []
        for trainer in trainers:
            with patch.object(class_rounds, name, value):
                selector = TeacherSample(trainer.model(), keep=KEEP, random_state=0)
                rows = selector.fit(trainer.task.X, trainer.task.y).sample_indices_
            worths.append(trainer.worth(trainer.train(rows)[0]))
        row(f"`{name} = {value}`", f"{gmean(worths):.1f}")


if __name__ == "__main__":
    common.run_sections(rare, means, stated, settings)
