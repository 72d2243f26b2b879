"""Our booster beside LightGBM, with the same settings and threads."""

import time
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
from large_tasks import LARGE, Task, load

ROWS, TREES, RATE, LEAVES, PENALTY = 200_000, 80, 0.2, 63, 20.0


def fit_ours(task: Task, classes: int, threads: int) -> boosting.Booster:
    """Binning included. Many classes share their trees, so they get three times as many."""
    trees, rows = TREES * (3 if classes > 2 else 1), np.arange(len(task.y))
    settings = boosting.Settings(
        trees, RATE, LEAVES, PENALTY, drawn_rows=max(len(rows) // 4, 20_000)
    )
    bins = boosting.bin_table(task.X, n_jobs=threads)
    tasks = [boosting.Task(boosting.Examples(rows, task.y), None, 0)]
    return boosting.fit_boosters(bins, tasks, loss_for(classes), settings, threads)[0]


def fit_lightgbm(task: Task, classes: int) -> lightgbm.Booster:
    settings = {
        "objective": {0: "regression", 2: "binary"}.get(classes, "multiclass"),
        "num_class": classes if classes > 2 else 1,
        "learning_rate": RATE,
        "num_leaves": LEAVES,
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


def speed(*names: str) -> None:
    """On one thread. We predict rows that are binned already, as every round does."""
    header("task", "fits as fast", "predicts as fast", "test loss over LightGBM's")
    results = []
    for name in names or [*LARGE, "letter"]:
        task = load(name, ROWS)
        classes = 0 if task.is_regression else task.y.max() + 1
        ours, our_seconds, _ = common.measured(partial(fit_ours, task, classes, 1))
        theirs, their_seconds, _ = common.measured(partial(fit_lightgbm, task, classes))
        bins, rows = boosting.bin_table(task.X_test, like=ours), np.arange(len(task.y_test))
        predict = partial(boosting.predict_scores, ours, bins, rows, 1)
        raw, seconds, _ = common.measured(
            partial(theirs.predict, task.X_test, raw_score=True, num_threads=1)
        )
        results.append(
            (
                their_seconds / our_seconds,
                seconds / common.best_seconds(predict)[0],
                loss(task, predict()) / loss(task, raw),
            )
        )
        row(label(name), f"{results[-1][0]:.1f}", f"{results[-1][1]:.0f}", f"{results[-1][2]:.3f}")
    fit, predict, ratio = gmean(results)
    row("geometric mean", f"**{fit:.1f}**", f"**{predict:.0f}**", f"**{ratio:.3f}**")


def threads() -> None:
    """How many times as fast two threads are as one, on cover."""
    from coresift.learners.teaching import Teacher
    from coresift.problem import Problem

    task = load("cover")
    problem, rows = Problem.of(task.X, task.y), np.arange(len(task.y))
    teachers = [partial(Teacher(0, jobs, len(rows) // 25).teach, problem, rows) for jobs in (1, 2)]
    header("work", "two threads are as fast")
    for title, works in (
        ("the teacher", teachers),
        ("one booster", [partial(fit_ours, task, 7, jobs) for jobs in (1, 2)]),
    ):
        one, two = common.best_seconds(*works, rounds=2)
        row(title, f"{one / two:.2f}")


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
    common.run_sections(speed, threads, classes)
