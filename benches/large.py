"""What kept rows are worth under LightGBM on the large tasks, and what they cost."""

import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import product
from typing import Any
from unittest.mock import patch

import numpy as np
from lightgbm import LGBMClassifier
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import common
from common import header, row
from coresift import AutoSelector, ImportanceSample, RandomSample, TeacherSample
from coresift.learners import families, teaching
from coresift.selectors.teacher import goals, rounds
from large_tasks import DEVELOPED, LARGE, Curve, Task, load, timed

KEEP, SEEDS = 0.04, range(3)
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
    header("task", "rows", "whole table's loss", "random", "AutoSelector", "worth", "cost")
    results = {}
    for name in names or LARGE:
        task = load(name, rows)
        curve = Curve.of(task, count := round(KEEP * len(task.y)))
        runs = []
        for seed in SEEDS:
            selector, seconds = timed(partial(auto(task, seed=seed).fit, task.X, task.y))
            loss = task.loss(task.fit(selector.sample_indices_))
            runs.append((loss, curve.size_for(loss) / count, seconds / curve.seconds))
        loss, *results[name] = np.mean(runs, axis=0)
        losses = (f"{each:.4g}" for each in (curve.whole_loss, curve.losses[1], loss))
        row(
            label(name),
            f"{len(task.y):,}",
            *losses,
            f"{results[name][0]:.1f}",
            f"{results[name][1]:.2f}",
        )
    unseen = [figures for name, figures in results.items() if name not in DEVELOPED]
    for title, part in (("without †", unseen), ("geometric mean", list(results.values()))):
        if part:
            row(title, *[""] * 4, f"**{gmean(part)[0]:.1f}**", f"**{gmean(part)[1]:.2f}**")


def peers(*names: str) -> None:
    """The worth of other ways to keep 4%."""
    header("task", "down-sampling", "uncertainty", "ImportanceSample", "its cost")
    for name in names or LARGE:
        task = load(name)
        curve = Curve.of(task, count := round(KEEP * len(task.y)))
        kind = "regression" if task.is_regression else "classification"
        sample, seconds = timed(
            partial(ImportanceSample(keep=KEEP, task=kind, random_state=0).fit, task.X, task.y)
        )
        models = [
            None if task.is_regression else task.fit(peer(task, count))
            for peer in (down_sampled, uncertain)
        ]
        models.append(task.fit(sample.sample_indices_, sample.sample_weight_))
        worths = (model and f"{curve.size_for(task.loss(model)) / count:.1f}" for model in models)
        row(label(name), *(cell or "" for cell in worths), f"{seconds / curve.seconds:.2f}")


def cost_under_scikit_learn(*names: str) -> None:
    """In fits of its histogram boosting, with the same 200 trees."""
    header("task", "cost", "at 35,000 rows")
    costs = []
    for name, rows in product(names or LARGE, (None, 35_000)):
        task = load(name, rows)
        kind = (
            HistGradientBoostingRegressor if task.is_regression else HistGradientBoostingClassifier
        )
        model = kind(max_iter=200, learning_rate=0.07, l2_regularization=1, early_stopping=False)
        with threadpool_limits(1):
            whole = timed(partial(model.fit, task.X, task.y))[1]
        costs.append(
            timed(partial(auto(task).set_params(estimator=model).fit, task.X, task.y))[1] / whole
        )
        if rows:
            row(label(name), *(f"{cost:.2f}" for cost in costs[-2:]))
    row("geometric mean", *(f"**{gmean(costs[nth::2]):.2f}**" for nth in (0, 1)))


def worth(*names: str) -> None:
    worth_table(None, names)


def worth_at_35000(*names: str) -> None:
    worth_table(35_000, names)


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
        (rounds, "START_SHARE", (0.25,)),
        (rounds, "MEMORY", (0,)),
        (goals, "PULL", (1,)),
        (goals, "SHARPENING", (0,)),
        (goals, "HARD_OFFERS", (0,)),
        (families.Booster, "most_rounds", (14,)),
        (families, "STUDENT_TREES", (60,)),
        (teaching, "MOST_LEAVES", (31,)),
        (teaching, "LEAST_LEAVES", (127,)),
        (teaching, "TREES", (200,)),
        (teaching, "SEEN_SHARE", (0, 1)),
    ]:
        for value in values:
            yield f"`{name} = {value}`", patch.object(module, name, value)


def settings(*names: str) -> None:
    """`TeacherSample`'s constants, one at a time, on inner splits with two seeds."""
    header("setting", "worth at 35,000 rows", "cost", "worth on all rows", "cost")
    # On all its rows, cover would take longer than the others together.
    chosen = [(name, 35_000) for name in names or DEVELOPED] + [
        (name, None) for name in names or DEVELOPED[:4]
    ]
    tasks = [load(name, rows, inner=True) for name, rows in chosen]
    curves = [Curve.of(task, round(KEEP * len(task.y))) for task in tasks]
    for title, changed in variants():
        figures = {35_000: [], None: []}
        for ((_, rows), task, curve), seed in product(
            zip(chosen, tasks, curves, strict=True), range(2)
        ):
            selector = TeacherSample(
                task.model(), keep=KEEP, scoring=task.scoring, random_state=seed
            )
            with changed:
                kept, seconds = timed(partial(selector.fit, task.X, task.y))
            size = curve.size_for(task.loss(task.fit(kept.sample_indices_)))
            figures[rows].append((size / len(kept.sample_indices_), seconds / curve.seconds))
        row(title, *(f"{mean:.2f}" for part in figures.values() for mean in gmean(part)))


if __name__ == "__main__":
    common.run_sections(
        worth,
        worth_at_35000,
        peers,
        cost_under_scikit_learn,
        flipped,
        growth,
        settings,
    )
