"""Our booster beside LightGBM, with the same settings and threads."""

import time
from collections.abc import Callable
from functools import partial

import lightgbm
import numpy as np
from scipy.special import softmax
from scipy.stats import gmean
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss, root_mean_squared_error

import common
from common import header, row
from coresift import AutoSelector, TeacherSample
from coresift.kernels import boosting
from coresift.learners.trees import as_class_scores, loss_for
from large import label
from large_tasks import DEVELOPED, LARGE, Task, load, timed

ROWS, TREES, RATE, PENALTY = 200_000, 80, 0.2, 20.0
LEAVES = (63, 255, 1000)


def fit_ours(
    task: Task, classes: int, leaves: int, threads: int = 1, draws: bool = True
) -> boosting.Booster:
    """Binning included. Many classes share their trees, so they get three times as many.

    With `draws`, each tree sees a quarter of the rows, and at least 20,000.
    """
    trees, rows = TREES * (3 if classes > 2 else 1), np.arange(len(task.y))
    drawn = max(len(rows) // 4, 20_000) if draws else len(rows)
    settings = boosting.Settings(trees, RATE, leaves, PENALTY, drawn_rows=drawn)
    bins = boosting.bin_table(task.X, n_jobs=threads)
    tasks = [boosting.Task(boosting.Examples(rows, task.y), None, 0)]
    return boosting.fit_boosters(bins, tasks, loss_for(classes), settings, threads)[0]


def count_classes(task: Task) -> int:
    return 0 if task.is_regression else task.y.max() + 1


def fit_lightgbm(task: Task, classes: int, leaves: int) -> lightgbm.Booster:
    settings = {
        "objective": {0: "regression", 2: "binary"}.get(classes, "multiclass"),
        "num_class": classes if classes > 2 else 1,
        "learning_rate": RATE,
        "num_leaves": leaves,
        "lambda_l2": PENALTY,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    return lightgbm.train(settings, lightgbm.Dataset(task.X, task.y, params=settings), TREES)


def loss(task: Task, scores: np.ndarray) -> float:
    if task.is_regression:
        return root_mean_squared_error(task.y_test, scores)
    return log_loss(task.y_test, softmax(as_class_scores(scores), axis=1))


def compared(task: Task, leaves: int) -> list[float]:
    """Our speed and loss over LightGBM's, on all rows and on drawn ones, and then in predicting."""
    classes, rows, ratios = count_classes(task), np.arange(len(task.y_test)), []
    theirs, their_seconds = timed(partial(fit_lightgbm, task, classes, leaves))
    raw, predicting = timed(partial(theirs.predict, task.X_test, raw_score=True, num_threads=1))
    for draws in (False, True):
        ours, seconds = timed(partial(fit_ours, task, classes, leaves, draws=draws))
        bins = boosting.bin_table(task.X_test, like=ours, n_jobs=1)
        scores, predicted = timed(partial(boosting.predict_scores, ours, bins, rows, 1))
        ratios += [their_seconds / seconds, loss(task, scores) / loss(task, raw)]
    return [*ratios, predicting / predicted]


def speed(*names: str) -> None:
    """Processor time on one thread. We predict rows that are binned already, as each round does."""
    tasks, digits = [load(name, ROWS) for name in names or [*LARGE, "letter"]], (1, 3, 1, 3, 0)
    for leaves in LEAVES:
        header(
            f"{leaves:,} leaves",
            *("all rows: fits as fast", "loss", "drawn rows: fits as fast", "loss"),
            "predicts as fast",
        )
        results = []
        for task in tasks:
            results.append(compared(task, leaves))
            row(label(task.name), *(f"{x:.{n}f}" for x, n in zip(results[-1], digits, strict=True)))
        means = zip(gmean(results), digits, strict=True)
        row("geometric mean", *(f"**{x:.{n}f}**" for x, n in means))


def threads(*names: str) -> None:
    """How many times as fast two threads are as one, by the clock, for one booster."""
    header("task", *(f"{leaves:,} leaves" for leaves in LEAVES))
    results = []
    for name in names or DEVELOPED:
        task = load(name, ROWS)
        fit = partial(fit_ours, task, count_classes(task))
        results.append([gain(partial(fit, leaves)) for leaves in LEAVES])
        row(label(name), *(f"{ratio:.2f}" for ratio in results[-1]))
    row("geometric mean", *(f"**{ratio:.2f}**" for ratio in gmean(results)))


def teacher() -> None:
    """The same for the teacher, on cover."""
    from coresift.learners.teaching import Teacher
    from coresift.problem import Problem

    task = load("cover")
    problem, rows = Problem.of(task.X, task.y), np.arange(len(task.y))
    ratio = gain(lambda jobs: Teacher(0, jobs, len(rows) // 25).teach(problem, rows))
    header("work", "two threads are as fast")
    row("the teacher", f"{ratio:.2f}")


def gain(work: Callable[[int], object]) -> float:
    one, two = common.best_seconds(partial(work, 1), partial(work, 2), rounds=2)
    return one / two


def classes() -> None:
    """Seconds by the clock, on all cores."""
    header("job", "seconds")
    for count in (10, 100, 500):
        X, y = make_classification(13_000, 20, n_informative=14, n_classes=count, random_state=0)
        start = time.perf_counter()
        TeacherSample(keep=0.1, random_state=0).fit(X, y)
        row(
            f"`TeacherSample` on 13,000 rows of {count} classes",
            f"{time.perf_counter() - start:.1f}",
        )
    task, start = load("letter"), time.perf_counter()
    AutoSelector(
        task.model(), keep="auto", tolerance=0.03, scoring=task.scoring, random_state=0
    ).fit(task.X, task.y)
    row('`keep="auto"` on letter, under LightGBM', f"{time.perf_counter() - start:.1f}")


if __name__ == "__main__":
    common.run_sections(speed, threads, teacher, classes)
