"""A 50-trial LightGBM search on kept rows, beside the same search on everything.

The search on everything takes about an hour, so its trials are stored. Delete a file in
`stored/` to run it again. Times are processor seconds, on one thread.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import loguniform, spearmanr, uniform
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import ParameterSampler

import common
from common import header, row
from coresift import AutoSelector, RandomSample
from large_tasks import Task, load, timed

SPACE = {
    "n_estimators": loguniform(50, 250),
    "learning_rate": loguniform(0.02, 0.3),
    "num_leaves": loguniform(8, 256),
    "min_child_samples": loguniform(5, 200),
    "reg_lambda": loguniform(0.1, 30),
    "colsample_bytree": uniform(0.5, 0.5),
}
WHOLE_NUMBERS = ("n_estimators", "num_leaves", "min_child_samples")
TRIALS = [
    {name: round(value) if name in WHOLE_NUMBERS else float(value) for name, value in trial.items()}
    for trial in ParameterSampler(SPACE, 50, random_state=0)
]
HELD_OUT_ROWS, KEEP = 10_000, 0.04


def inner(task: Task) -> Task:
    """The training rows, with random ones held out to score the trials."""
    held, rest = np.split(np.random.default_rng(2).permutation(len(task.y)), [HELD_OUT_ROWS])
    rest = np.sort(rest)
    return Task(task.name, task.X[rest], task.y[rest], task.X[held], task.y[held])


def plain_loss(task: Task, model: Any) -> float:
    if task.is_regression:
        return root_mean_squared_error(task.y_test, model.predict(task.X_test))
    return log_loss(task.y_test, model.predict_proba(task.X_test))


def on_everything(name: str) -> list[dict[str, float]]:
    """Each trial's held-out loss and seconds."""
    path = Path(__file__).parent / f"stored/search-{name}.json"
    results, task = json.loads(path.read_text()) if path.exists() else [], inner(load(name))
    for trial in TRIALS[len(results) :]:
        loss, seconds = timed(
            lambda own=trial: plain_loss(task, task.model(**own).fit(task.X, task.y))
        )
        results.append({"loss": round(loss, 6), "seconds": round(seconds, 2)})
        path.write_text("[\n" + ",\n".join(map(json.dumps, results)) + "\n]\n")
    return results


def on_kept_rows(name: str, selector: Any) -> tuple[list[float], float]:
    """Each trial's held-out loss, and the seconds of selecting and searching."""
    task, losses = inner(load(name)), []
    kept, seconds = timed(lambda: selector.fit_resample(task.X, task.y))
    for trial in TRIALS:
        model = task.model(**trial)
        loss, spent = timed(lambda own=model: task.loss(own.fit(*kept)))
        losses.append(loss)
        seconds += spent
    return losses, seconds


def search(*names: str) -> None:
    """Both searches end with one fit on all training rows, which the test loss is of."""
    header(
        "task",
        "searched on",
        "seconds",
        "share of the time",
        "test loss",
        "over the best",
        "rank correlation",
    )
    effects = {}
    for name in names or ("delay", "cover"):
        task, full = load(name), on_everything(name)
        full_losses = [trial["loss"] for trial in full]

        @cache
        def final(nth: int, task: Task = task) -> tuple[float, float]:
            model, seconds = timed(lambda: task.model(**TRIALS[nth]).fit(task.X, task.y))
            return plain_loss(task, model), seconds

        ours = AutoSelector(task.model(), keep=KEEP, scoring=task.scoring, random_state=0)
        kind = "regression" if task.is_regression else "classification"
        random = RandomSample(keep=KEEP, task=kind, random_state=0)
        searches = {
            "everything": (full_losses, sum(trial["seconds"] for trial in full)),
            "kept rows": on_kept_rows(name, ours),
            "random rows": on_kept_rows(name, random),
        }
        best, seconds_of_best = final(int(np.argmin(full_losses)))
        for title, (losses, seconds) in searches.items():
            loss, final_seconds = final(int(np.argmin(losses)))
            share = (seconds + final_seconds) / (searches["everything"][1] + seconds_of_best)
            row(
                *(name, title, f"{seconds + final_seconds:.0f}", f"{share:.0%}", f"{loss:.4g}"),
                *(f"{loss / best - 1:+.1%}", f"{spearmanr(losses, full_losses).statistic:.2f}"),
            )
        effects[name] = {
            title: [spearmanr([trial[own] for trial in TRIALS], losses).statistic for own in SPACE]
            for title, (losses, _) in searches.items()
        }
    header("task", "rank correlation with the loss on", *(f"`{own}`" for own in SPACE))
    for name, by_search in effects.items():
        for title, correlations in by_search.items():
            row(name, title, *(f"{own:+.2f}" for own in correlations))


if __name__ == "__main__":
    common.run_sections(search)
