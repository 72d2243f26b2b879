"""`CoresetSearchCV` against a random search on everything, and against other quick searches.

Each run is stored. Delete the method's entries in `stored/search-runs.json` to make them again.
"""

import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from matplotlib.figure import Figure
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV

import common
from common import header, row
from coresift import CoresetSearchCV
from coresift.support.threads import limited_libraries
from large_tasks import timed
from search_tasks import DEVELOPMENT, FINAL, ROWS, TRIALS, Task

SEEDS, PEER_SEEDS = 3, 1
STORED = Path(__file__).parent / "stored/search-runs.json"
PICTURE = Path(__file__).parents[1] / "docs/search.png"
warnings.simplefilter("ignore")


def ours(task: Task, seed: int) -> Any:
    search = CoresetSearchCV(
        task.model, task.space, scoring=task.scoring, cv=[task.split], random_state=seed
    )
    return search.fit(task.X, task.y).best_estimator_


def halving(task: Task, seed: int) -> Any:
    """It cannot be given a time, so it gets the number of settings that takes about as long."""
    count = {"forest": 27, "svm": 80}.get(task.learner, TRIALS)
    options = {"n_candidates": count, "min_resources": "exhaust", "random_state": seed}
    return task.run(HalvingRandomSearchCV, **options)


def with_optuna(task: Task, seed: int) -> Any:
    """Its median pruner sees a booster's loss after each tree, and others' on ever more rows.

    It starts trials until our time is up, less that of one more trial for the last fit.
    """
    (training, validation), X, y = task.split, task.X, task.y

    def objective(trial: optuna.Trial) -> float:
        def report(loss: float, step: int) -> None:
            trial.report(loss, step)
            if trial.should_prune():
                raise optuna.TrialPruned

        setting = {name: suggested(trial, name, values) for name, values in task.space.items()}
        trial.set_user_attr("setting", setting)
        model, params = clone(task.model).set_params(**setting), task.stopping
        if params:
            params["callbacks"] = [lambda at: report(at.evaluation_result_list[0][2], at.iteration)]
        for step in () if params else (9, 3):
            model.fit(X[training[::step]], y[training[::step]])
            report(task.loss(model, X[validation], y[validation]), 9 // step)
        _, seconds = timed(lambda: model.fit(X[training], y[training], **params))
        trial.set_user_attr("fit", (getattr(model, "best_iteration_", None), seconds))
        return task.loss(model, X[validation], y[validation])

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, pruner = optuna.samplers.TPESampler(seed=seed), optuna.pruners.MedianPruner(2)
    study = optuna.create_study(sampler=sampler, pruner=pruner)
    end = time.process_time() + measured(ours, task, SEEDS)[1] * task.on_everything()[1]
    while not study.trials or time.process_time() + study.best_trial.user_attrs["fit"][1] < end:
        study.optimize(objective, 1)
    best = study.best_trial.user_attrs
    return task.last_fit(best["setting"], best["fit"][0])


def suggested(trial: optuna.Trial, name: str, values: Any) -> Any:
    if isinstance(values, list):
        return values[trial.suggest_int(name, 0, len(values) - 1)]
    return trial.suggest_float(name, *values.support(), log=values.dist.name != "uniform")


METHODS = {"CoresetSearchCV": ours, "halving": halving, "Optuna": with_optuna}


def measured(method: Callable[[Task, int], Any], task: Task, seeds: int) -> np.ndarray:
    """The test loss and the time over the full search's, as geometric means over the seeds."""
    (whole_loss, whole_seconds, _), stored = task.on_everything(), _stored()
    runs = stored.setdefault(method.__name__, {}).setdefault(task.name, [])
    for seed in range(len(runs), seeds):
        model, seconds = timed(lambda seed=seed: method(task, seed))
        runs.append(
            [round(task.test_loss(model) / whole_loss, 4), round(seconds / whole_seconds, 4)]
        )
        STORED.write_text(json.dumps(stored, sort_keys=True) + "\n")
    return gmean(runs)


def _stored() -> dict[str, Any]:
    return json.loads(STORED.read_bytes()) if STORED.exists() else {}


def _table(method: Callable[[Task, int], Any], seeds: int, names: tuple[str, ...]) -> None:
    """`names` may narrow the learners or the tables."""
    tables = [name for name in names if name not in ROWS] or FINAL
    header(method.__name__, *tables, "mean")
    for learner in [name for name in names if name in ROWS] or ROWS:
        figures = [measured(method, Task.of(learner, table), seeds) for table in tables]
        cells = (f"{loss - 1:+.1%} in {share:.2f}" for loss, share in [*figures, gmean(figures)])
        row(learner, *cells)


def against_everything(*names: str) -> None:
    _table(ours, SEEDS, names)


def peers(*names: str) -> None:
    for method in (halving, with_optuna):
        _table(method, PEER_SEEDS, names)


def starts() -> None:
    """The full searches' winners on the development tables, from which `coresift tune` starts."""
    for learner in ROWS:
        for task in (Task.of(learner, table) for table in DEVELOPMENT):
            row(task.name, task.on_everything()[2])


def picture() -> None:
    figure, stored = Figure((8, 3), layout="constrained"), _stored()
    learners = [learner for learner in ROWS if f"{learner}, {FINAL[0]}" in stored["ours"]]
    for ax, learner in zip(figure.subplots(1, len(learners)), learners, strict=True):
        for nth, (name, method) in enumerate(METHODS.items()):
            runs = [stored[method.__name__].get(f"{learner}, {table}") for table in FINAL]
            if not all(runs):
                continue
            points = np.array([gmean(own) for own in runs])
            ax.scatter(points[:, 1], 100 * points[:, 0] - 100, 12, f"C{nth}", alpha=0.4)
            ax.scatter(gmean(points)[1], 100 * gmean(points)[0] - 100, 80, f"C{nth}", label=name)
        ax.axhline(0, color="black", linewidth=0.5)
        ax.set_xlim(0)
        ax.set_title(learner)
    figure.supxlabel("processor time, as a share of the full search's", size="medium")
    figure.supylabel("excess test loss, %", size="medium")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    with limited_libraries():
        common.run_sections(against_everything, peers, starts, picture)
