"""The teacher under a small LightGBM on the large tasks: wrong labels, memory and its constants."""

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

import common
from common import header, row
from coresift import AutoSelector, RandomSample, TeacherSample
from coresift.learners import families, teaching
from coresift.selectors.teacher import goals, rounds
from large_tasks import DEVELOPED, Curve, Task, load, timed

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


def label(name: str) -> str:
    return name + " †" * (name in DEVELOPED)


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
        (families.Booster, "pull", (0.8,)),
        (goals, "SHARPENING", (0,)),
        (goals, "HARD_OFFERS", (0,)),
        (families.Booster, "most_rounds", (14,)),
        (families, "STUDENT_TREES", (60,)),
        (teaching, "USUAL_MOST_LEAVES", (31,)),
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
    common.run_sections(flipped, growth, settings)
