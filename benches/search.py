"""`CoresetSearchCV` against a random search on everything, and against other quick searches."""

import json
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingRandomSearchCV, ParameterSampler

import common
from common import header, row
from coresift import CoresetSearchCV, tuning
from coresift.support.threads import limited_libraries
from large_tasks import timed
from search_tasks import Search

TRIALS, SEEDS, SAMPLE_SHARE = 50, 3, 0.2
TASKS = {
    "lightgbm": (None, ("delay", "ozone", "cancelled", "pine")),
    "forest": (50_000, ("smog", "aspen")),
    "svm": (15_000, ("delay", "electricity")),
}
STORED = Path(__file__).parent / "stored/search-peers.json"
PICTURE = Path(__file__).parents[1] / "docs/search.png"
warnings.simplefilter("ignore")


def ours(search: Search, seed: int) -> dict[str, Any]:
    options = {"scoring": search.scoring, "cv": [search.split], "refit": False, "n_jobs": 1}
    model = CoresetSearchCV(
        search.model, search.space, n_iter=search.trials, random_state=seed, **options
    )
    return model.fit(search.task.X, search.task.y).best_params_


def outcome(search: Search, find: Callable[[], dict[str, Any]]) -> list[float]:
    """The test loss and the seconds with the last fit, over the full search's; and the seconds."""
    whole_loss, whole_seconds = search.on_everything()
    setting, seconds = timed(find)
    loss, last = search.finish(setting)
    return [loss / whole_loss, (seconds + last) / whole_seconds, seconds]


def against_everything(*learners: str) -> None:
    """Selection and the last fit included. Where rows are selected, also with random ones."""
    header("learner", "task", "excess loss", "time", "on random rows", "time")
    for learner in learners or TASKS:
        (rows, names), figures = TASKS[learner], []
        for name in names:
            search, cells = Search.of(learner, name, rows, TRIALS), []
            for kinds in (tuning.SELECTED_FOR, set())[: 1 + (learner == "svm")]:
                with patch.object(tuning, "SELECTED_FOR", kinds):
                    runs = [outcome(search, partial(ours, search, seed)) for seed in range(SEEDS)]
                cells.append(gmean(runs))
                if learner == "lightgbm":
                    _store(name, "CoresetSearchCV", runs)
            figures.append(cells)
            row(learner, name, *_shown(cells))
        row(learner, "geometric mean", *(f"**{cell}**" for cell in _shown(gmean(figures))))


def _shown(cells: Any) -> list[str]:
    return [text for loss, share, _ in cells for text in (f"{loss - 1:+.1%}", f"{share:.2f}")]


def _store(task: str, method: str, runs: list[list[float]]) -> None:
    stored = json.loads(STORED.read_bytes()) if STORED.exists() else {}
    stored.setdefault(method, {})[task] = np.round(runs, 4).tolist()
    STORED.write_text(json.dumps(stored, sort_keys=True) + "\n")


def halving(search: Search, seed: int, seconds: float) -> dict[str, Any]:
    """It cannot be given a time, so it gets as many settings as the full search."""
    model = HalvingRandomSearchCV(
        search.model,
        search.space,
        n_candidates=TRIALS,
        min_resources="exhaust",
        scoring=search.scoring,
        cv=[search.split],
        refit=False,
        return_train_score=False,
        random_state=seed,
    )
    return model.fit(search.task.X, search.task.y).best_params_


def on_a_sample(search: Search, seed: int, seconds: float) -> dict[str, Any]:
    (training, validation), task = search.split, search.task
    rows = np.random.default_rng(seed).permutation(training)[: int(SAMPLE_SHARE * len(training))]
    end, losses = time.process_time() + seconds, []
    for setting in ParameterSampler(search.space, 1000, random_state=seed):
        model = clone(search.model).set_params(**setting).fit(task.X[rows], task.y[rows])
        losses.append((search.loss(model, task.X[validation], task.y[validation]), setting))
        if time.process_time() > end:
            break
    return min(losses, key=lambda pair: pair[0])[1]


def with_optuna(search: Search, seed: int, seconds: float) -> dict[str, Any]:
    """Its median pruner sees the validation loss after every tree."""
    import optuna

    (training, validation), task = search.split, search.task

    def objective(trial: optuna.Trial) -> float:
        def report(state: Any) -> None:
            trial.report(state.evaluation_result_list[0][2], state.iteration)
            if trial.should_prune():
                raise optuna.TrialPruned

        setting = {
            name: trial.suggest_int(name, values[0], values[-1], log=True)
            if isinstance(values, list)
            else trial.suggest_float(name, *values.support(), log=values.dist.name != "uniform")
            for name, values in search.space.items()
        }
        held = task.X[validation], task.y[validation]
        model = clone(search.model).set_params(**setting)
        model.fit(task.X[training], task.y[training], eval_set=[held], callbacks=[report])
        return search.loss(model, *held)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, pruner = optuna.samplers.TPESampler(seed=seed), optuna.pruners.MedianPruner(2, 20, 10)
    study = optuna.create_study(sampler=sampler, pruner=pruner)
    study.optimize(objective, timeout=seconds)
    return study.best_params


def with_flaml(search: Search, seed: int, seconds: float) -> dict[str, Any]:
    """In the same space."""
    from flaml import AutoML, tune

    (training, validation), task = search.split, search.task
    space: dict[str, Any] = {"reg_alpha": {"domain": 0}}
    space["log_max_bin"] = {"domain": 8}
    for name, values in search.space.items():
        if isinstance(values, list):
            space[name] = {"domain": tune.lograndint(values[0], values[-1] + 1)}
            if name != "min_child_samples":
                space[name] |= dict.fromkeys(("init_value", "low_cost_init_value"), values[0])
        else:
            draw = tune.uniform if values.dist.name == "uniform" else tune.loguniform
            space[name] = {"domain": draw(*values.support())}
    automl = AutoML(estimator_list=["lgbm"], n_jobs=1, verbose=0, retrain_full=False, seed=seed)
    automl.fit(
        task.X[training],
        task.y[training],
        X_val=task.X[validation],
        y_val=task.y[validation],
        task="regression" if task.is_regression else "classification",
        metric="rmse" if task.is_regression else "log_loss",
        time_budget=seconds,
        custom_hp={"lgbm": space},
    )
    return {name: automl.best_config[name] for name in search.space}


PEERS = {
    "halving": halving,
    "Optuna": with_optuna,
    "a random fifth": on_a_sample,
    "FLAML": with_flaml,
}


def peers() -> None:
    """Each searches for as long as ours did, and then fits its best setting on all rows."""
    spent = json.loads(STORED.read_bytes())["CoresetSearchCV"]
    for name in TASKS["lightgbm"][1]:
        search, seconds = Search.of("lightgbm", name, None, TRIALS), np.mean(spent[name], 0)[2]
        for method, find in PEERS.items():
            runs = [outcome(search, partial(find, search, seed, seconds)) for seed in range(2)]
            _store(name, method, runs)
    picture()


def picture() -> None:
    stored, names = json.loads(STORED.read_bytes()), TASKS["lightgbm"][1]
    header("search", *names, "excess loss", "time")
    figure = Figure((6.4, 3.6), layout="constrained")
    ax = figure.subplots()
    for nth, method in enumerate(["CoresetSearchCV", *PEERS]):
        points = np.array([gmean(stored[method][name]) for name in names])
        mean = gmean(points)
        row(method, *(f"{loss - 1:+.1%}" for loss in points[:, 0]), *_shown([mean]))
        ax.scatter(points[:, 1], 100 * points[:, 0] - 100, 12, f"C{nth}", alpha=0.4)
        ax.scatter(mean[1], 100 * mean[0] - 100, 80, f"C{nth}", label=method)
    ax.scatter(1, 0, 80, "black", label="random search on everything")
    ax.set(xlabel="processor time, as a share of the full search's", ylabel="excess test loss, %")
    ax.set_xlim(0)
    ax.legend(frameon=False)
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    with limited_libraries():
        common.run_sections(against_everything, peers, picture)
