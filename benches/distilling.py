"""What new targets gain: test losses over the whole table's, under LightGBM unless named."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import TimeSeriesSplit

import common
from common import header, row
from coresift import (
    DistilledSample,
    FormulaRegressor,
    GSGPRegressor,
    RandomSample,
    Selection,
    SelectThenFit,
    TeacherSample,
)
from coresift.problem import Problem
from coresift.selectors.base import Context
from large import KEEP, auto, label
from large_tasks import DEVELOPED, LARGE, Task, load, timed
from slow_learners import Case

warnings.simplefilter("ignore")


class RandomWithTaughtTargets(DistilledSample):
    def choose(self, problem: Problem, context: Context) -> Selection:
        study, everything = replace(context.study, distils=True), np.arange(len(problem))
        taught = study.teach(problem, everything, context.count, context.deadline)
        rows = RandomSample().choose(problem, context).rows
        return Selection(rows, targets=taught[rows])


def loss_and_seconds(task: Task, selector: Any) -> tuple[float, float]:
    """The time includes the last fit."""
    model, seconds = timed(partial(SelectThenFit(selector, task.model()).fit, task.X, task.y))
    return task.loss(model), seconds


def table(names: tuple[str, ...], rows: int | None) -> None:
    header(
        "task",
        "own targets",
        "random rows, taught targets",
        "distilled",
        "its cost",
        "distilled 1%",
    )
    results = {}
    for name in names or LARGE:
        task = load(name, rows)
        whole, seconds = timed(task.fit)
        selectors = [
            auto(task),
            *(
                kind(task.model(), keep=keep, random_state=0)
                for kind, keep in (
                    (RandomWithTaughtTargets, KEEP),
                    (DistilledSample, KEEP),
                    (DistilledSample, 0.01),
                )
            ),
        ]
        losses, times = np.transpose([loss_and_seconds(task, selector) for selector in selectors])
        results[name] = np.insert(losses / task.loss(whole), 3, times[2] / seconds)
        row(label(name), *(f"{figure:.3f}" for figure in results[name]))
    unseen = [figures for name, figures in results.items() if name not in DEVELOPED]
    for title, part in (("without †", unseen), ("geometric mean", list(results.values()))):
        if part:
            row(title, *(f"**{mean:.3f}**" for mean in gmean(part)))


def losses(*names: str) -> None:
    table(names, None)


def losses_at_35000(*names: str) -> None:
    table(names, 35_000)


def sizes(*names: str) -> None:
    header("task", "kept", "test loss over the whole table's")
    runs = []
    for name in names or LARGE:
        task = load(name)
        cv = TimeSeriesSplit(4) if name == "smog" else None
        selector = auto(task).set_params(keep="auto", tolerance=0.01, distil=True, cv=cv)
        model = SelectThenFit(selector, task.model()).fit(task.X, task.y)
        runs.append(
            (
                len(model.selector_.sample_indices_) / len(task.y),
                task.loss(model) / task.loss(task.fit()) - 1,
            )
        )
        row(label(name), f"{runs[-1][0]:.1%}", f"{runs[-1][1]:+.1%}")
    shares, gaps = np.transpose(runs)
    row(
        "geometric mean",
        f"**{gmean(shares):.1%}**",
        f"**{np.sum(gaps <= 0.02)} of {len(gaps)} within 2%**",
    )


def other_models(*names: str, inner: bool = False) -> None:
    """On 1,000 of 32,000 rows: the loss with new targets over that with `TeacherSample`'s rows."""
    kinds, ratios = ("svm", "forest", "knn", "gp"), []
    header("task", *kinds)
    for name in names or ("nitrogen", "delay", "ozone"):
        ratios.append([])
        for case in (Case(name, kind, inner=inner) for kind in kinds):
            fits = (
                SelectThenFit(kind(case.model, keep=1000, random_state=0), case.model).fit(
                    *case.task[1:3]
                )
                for kind in (DistilledSample, TeacherSample)
            )
            ratios[-1].append(np.divide(*(case.loss(fit) for fit in fits)))
        row(label(name), *(f"{ratio:.3f}" for ratio in ratios[-1]))
    row(
        f"mean: **{np.mean(ratios):.3f}**", *(f"**{mean:.3f}**" for mean in np.mean(ratios, axis=0))
    )


def symbolic(*names: str) -> None:
    """Test RMSE on 500 of 32,000 rows, over that on as many random rows. Each is of three seeds."""
    header("task", "formula", "GSGP")
    for name in names or ("nitrogen", "delay", "ozone"):
        task, cells = Case(name, "").task, []
        for make in (
            partial(FormulaRegressor, effort=0.1),
            partial(GSGPRegressor, generations=100),
        ):
            errors = np.zeros(2)
            for seed in range(3):
                selectors = (
                    DistilledSample(keep=500, random_state=seed),
                    RandomSample(keep=500, random_state=seed),
                )
                fits = (
                    SelectThenFit(selector, make(random_state=seed)).fit(task.X, task.y)
                    for selector in selectors
                )
                errors += [
                    root_mean_squared_error(task.y_test, fit.predict(task.X_test)) for fit in fits
                ]
            cells.append(f"{errors[0] / errors[1]:.3f}")
        row(label(name), *cells)


if __name__ == "__main__":
    common.run_sections(losses, losses_at_35000, sizes, other_models, symbolic)
