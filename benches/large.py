"""What kept rows are worth under LightGBM on the large tasks, and what they cost."""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from lightgbm import LGBMClassifier
from scipy.stats import gmean
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

import common
from common import header, row
from coresift import AutoSelector, ImportanceSample, RandomSample, SelectThenFit, TeacherSample
from coresift.learners import boosters, kinds, teaching
from coresift.selectors import teacher
from coresift.selectors.teacher import rounds
from large_tasks import DEVELOPED, LARGE, Curve, Task, load, timed

KEEP = 0.04
warnings.simplefilter("ignore")


def auto(task: Task, keep: float = KEEP, seed: int = 0) -> AutoSelector:
    return AutoSelector(task.model(), keep=keep, scoring=task.scoring, random_state=seed)


def down_sampled(task: Task, count: int, negatives_each: float = 1) -> np.ndarray:
    """The rarest classes whole or in equal parts, and the commonest with `negatives_each` parts."""
    rng, sizes, rows = np.random.default_rng(0), np.bincount(task.y), []
    parts = np.where(sizes == sizes.max(), negatives_each, 1.0)
    for label in np.argsort(sizes):
        quota = min(sizes[label], round((count - len(rows)) * parts[label] / parts.sum()))
        rows += rng.permutation(np.flatnonzero(task.y == label))[:quota].tolist()
        parts[label] = 0
    return np.sort(rows)


def uncertain(task: Task, count: int) -> np.ndarray:
    """A random half, and then the rows on which a model of that half has the narrowest lead."""
    start, rest = np.split(np.random.default_rng(0).permutation(len(task.y)), [count // 2])
    chances = np.sort(task.fit(start).predict_proba(task.X[rest]), axis=1)
    leads = chances[:, -1] - chances[:, -2]
    return np.sort(np.append(start, rest[np.argsort(leads, kind="stable")[: count - len(start)]]))


def label(name: str) -> str:
    return name + " †" * (name in DEVELOPED)


def worth_table(rows: int | None, names: tuple[str, ...]) -> None:
    header(
        *("task", "rows", "whole table's loss", "random", "AutoSelector", "worth", "cost"),
        *("down-sampling's worth", "uncertainty's worth", "ImportanceSample's worth", "its cost"),
    )
    results = {}
    for name in names or LARGE:
        task = load(name, rows)
        curve = Curve.of(task, count := round(KEEP * len(task.y)))
        kind = "regression" if task.is_regression else "classification"
        figures = []
        for selector in (auto(task), ImportanceSample(keep=KEEP, task=kind, random_state=0)):
            _, seconds = timed(partial(selector.fit, task.X, task.y))
            loss = task.loss(task.fit(selector.sample_indices_, selector.sample_weight_))
            figures.append((loss, curve.size_for(loss) / count, seconds / curve.seconds))
        peers = [
            ""
            if task.is_regression
            else f"{curve.size_for(task.loss(task.fit(peer(task, count)))) / count:.1f}"
            for peer in (down_sampled, uncertain)
        ]
        (loss, *results[name]), (_, *weighted) = figures
        row(
            *(
                label(name),
                f"{len(task.y):,}",
                *(f"{own:.4g}" for own in (curve.losses[-1], curve.losses[1], loss)),
            ),
            *(f"{own:.1f}" for own in results[name]),
            *peers,
            *(f"{own:.1f}" for own in weighted),
        )
    unseen = [figures for name, figures in results.items() if name not in DEVELOPED]
    for title, part in (("geometric mean", list(results.values())), ("without †", unseen)):
        if part:
            row(title, *[""] * 4, *(f"**{mean:.1f}**" for mean in gmean(part)), *[""] * 4)


def worth(*names: str) -> None:
    worth_table(None, names)


def worth_at_35000(*names: str) -> None:
    worth_table(35_000, names)


def rare(*names: str) -> None:
    """AUC / average precision at 5%, with every setting but the estimator at its default."""
    header("task", "AutoSelector", "down-sampling, 1 to 1", "1 to 3", "random", "whole table")
    for name in names or ("late", "cancelled", "aspen"):
        task = load(name)
        count, cells = round(0.05 * len(task.y)), []
        for rows in (
            AutoSelector(task.model(), keep=0.05, random_state=0)
            .fit(task.X, task.y)
            .sample_indices_,
            down_sampled(task, count),
            down_sampled(task, count, 3),
            RandomSample(keep=0.05, random_state=0).fit(task.X, task.y).sample_indices_,
            slice(None),
        ):
            chances = task.fit(rows).predict_proba(task.X_test)[:, 1]
            cells.append(
                " / ".join(
                    f"{score(task.y_test, chances):.3f}"
                    for score in (roc_auc_score, average_precision_score)
                )
            )
        row(label(name), *cells)


def calibration(*names: str) -> None:
    """The mean predicted chance over the true rate, and log loss over the whole table's."""
    header("task", "chance, as trained", "calibrated", "log loss, as trained", "calibrated")
    for name in names or ("late", "claim", "cancelled", "pine", "aspen", "electricity"):
        task = load(name)
        model = SelectThenFit(auto(task), task.model(), calibrate=True).fit(task.X, task.y)
        whole, *ours = (
            own.predict_proba(task.X_test)[:, 1] for own in (task.fit(), model.estimator_, model)
        )
        row(
            label(name),
            *(f"{chances.mean() / task.y_test.mean():.3f}" for chances in ours),
            *(
                f"{log_loss(task.y_test, chances) / log_loss(task.y_test, whole):.3f}"
                for chances in ours
            ),
        )


def flipped(*names: str) -> None:
    """A tenth of the training labels are changed to another class."""
    header("task", "flipped among the kept rows", "loss", "three random samples' loss")
    for name in names or ("pine", "electricity", "letter"):
        task, rng = load(name), np.random.default_rng(3)
        is_flipped, classes = rng.random(len(task.y)) < 0.1, task.y.max() + 1
        task = task._replace(
            y=(task.y + is_flipped * rng.integers(1, classes, len(task.y))) % classes
        )
        selectors = [
            auto(task),
            *(RandomSample(keep=KEEP, task="classification", random_state=n) for n in range(3)),
        ]
        kept, *random = (own.fit(task.X, task.y).sample_indices_ for own in selectors)
        losses = task.loss(task.fit(kept)), np.mean([task.loss(task.fit(own)) for own in random])
        row(name, f"{is_flipped[kept].mean():.1%}", *(f"{loss:.4f}" for loss in losses))


def measure_cover(task: Task) -> list[object]:
    LGBMClassifier(n_estimators=1, verbose=-1).fit(task.X[:999], task.y[:999])
    (_, seconds), _, megabytes = common.measured(
        partial(timed, partial(auto(task).fit, task.X, task.y))
    )
    return [f"{len(task.y):,}", f"{seconds:.1f}", f"{task.X.nbytes / 1e6:.0f}", f"{megabytes:.0f}"]


def growth() -> None:
    header("rows of cover", "processor seconds", "encoded table, MB", "growth in memory, MB")
    for rows in (43_576, None):
        row(*common.in_fresh_process(measure_cover, load("cover", rows)))


def variants() -> Iterator[tuple[str, Any]]:
    yield "as it is", nullcontext()
    for module, name, values in [
        (rounds, "START_SHARE", (0.4,)),
        (rounds, "MEMORY", (0,)),
        (rounds, "PULL", (0.6, 1)),
        (rounds, "SHARPNESS", (1,)),
        (teacher, "MOST_ROUNDS", (12,)),
        (kinds, "STUDENT_BOOSTED_TREES", (80,)),
        (boosters, "LEAVES", (31,)),
        (boosters, "TREES", (160,)),
        (teaching, "OWN_SHARE", (0, 1)),
    ]:
        for value in values:
            yield f"`{name} = {value}`", patch.object(module, name, value)


def settings(*names: str) -> None:
    """`TeacherSample`'s constants, one at a time, on inner splits of 35,000 rows with two seeds."""
    header("setting", "worth", "cost")
    tasks = [load(name, 35_000, inner=True) for name in names or DEVELOPED]
    curves = [Curve.of(task, round(KEEP * len(task.y))) for task in tasks]
    for title, changed in variants():
        figures = []
        for task, curve in zip(tasks, curves, strict=True):
            for seed in range(2):
                selector = TeacherSample(
                    task.model(), keep=KEEP, scoring=task.scoring, random_state=seed
                )
                with changed:
                    rows, seconds = timed(partial(selector.fit, task.X, task.y))
                kept = rows.sample_indices_
                figures.append(
                    (curve.size_for(task.loss(task.fit(kept))) / len(kept), seconds / curve.seconds)
                )
        row(title, *(f"{mean:.1f}" for mean in gmean(figures)))


if __name__ == "__main__":
    common.run_sections(worth, worth_at_35000, rare, calibration, flipped, growth, settings)
