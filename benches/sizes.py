"""`keep="auto"`, the verdict and the doubt score, on the large tasks."""

import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from lightgbm import LGBMRegressor
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

import common
from common import header, row
from coresift import score_rows, select
from large import KEEP, SEEDS, label
from large_tasks import LARGE, Curve, load, timed

TOLERANCE = 0.03
warnings.simplefilter("ignore")


def whole_job(*names: str, rows: int | None = None) -> None:
    """The cost of `select`, verdict included, and what the report and the explanation add."""
    header("task", "at 4%", 'with `keep="auto"`', "report and explanation")
    costs = []
    for name in names or LARGE:
        task = load(name, rows)
        run = partial(select, task.X, target=task.y, model=task.model(), scoring=task.scoring)
        run = partial(run, time=np.arange(len(task.y))) if name == "smog" else run
        result, fixed = timed(partial(run, keep=KEEP))
        with tempfile.TemporaryDirectory() as folder:
            extras = (
                timed(result.explain)[1]
                + timed(partial(result.write_report, f"{folder}/a.html"))[1]
            )
        sized = timed(partial(run, keep="auto", tolerance=TOLERANCE))[1]
        costs.append(np.divide([fixed, sized, extras], timed(task.fit)[1]))
        row(label(name), *(f"{cost:.1f}" for cost in costs[-1]))
    row("geometric mean", *(f"**{cost:.1f}**" for cost in gmean(costs)))


def whole_job_at_35000(*names: str) -> None:
    whole_job(*names, rows=35_000)


def threads(*names: str) -> None:
    """How much faster all of `select` is on two threads than on one, by the clock."""
    header("task", "at 4%: seconds", "speed-up", 'with `keep="auto"`: seconds', "speed-up")
    ratios = []
    for name in names or ("delay", "ozone", "late", "claim"):
        task, cells = load(name), []
        select(task.X[:15_000], target=task.y[:15_000], model=task.model(n_estimators=5))
        run = partial(select, task.X, target=task.y, model=task.model(), scoring=task.scoring)
        for size in ({"keep": KEEP}, {"keep": "auto", "tolerance": TOLERANCE}):
            one, two = (common.measured(partial(run, n_jobs=n, **size))[1] for n in (1, 2))
            cells += [one, one / two]
        row(name, *(f"{cell:.2f}" for cell in cells))
        ratios.append(cells[1::2])
    row("geometric mean", *(cell for mean in gmean(ratios) for cell in ("", f"**{mean:.2f}**")))


def measure_memory(is_frame: bool, keep: float | str) -> float:
    X = np.random.default_rng(0).normal(size=(1_000_000, 40))
    y = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 3] + np.random.default_rng(1).normal(size=len(X))
    table = pd.DataFrame(X) if is_frame else X
    options = {"model": LGBMRegressor(n_estimators=20), "keep": keep}
    options |= {"tolerance": 0.1} if keep == "auto" else {}
    select(table[:20_000], target=y[:20_000], **options)
    return common.measured(partial(select, table, target=y, **options))[2] * 1e6 / X.nbytes


def memory() -> None:
    """What `select` adds at its peak to a million rows of 40 numbers, in copies of the table."""
    header("table", "at 4%", 'with `keep="auto"`')
    for name, is_frame in (("array", False), ("pandas", True)):
        sizes = (common.in_fresh_process(measure_memory, is_frame, keep) for keep in (KEEP, "auto"))
        row(name, *(f"{size:.1f}" for size in sizes))


def honesty() -> None:
    """What the verdict says of a random sample, in 200 seeds on 3,000 rows."""
    header("task", "model", '"better"', '"worse"', "a weak group among 20 alike")
    for name, model in [("ozone", "ridge"), ("electricity", "knn"), ("late", "logistic")]:
        task = load(name, 3000)
        table = pl.DataFrame(task.X).with_columns(y=task.y)
        verdicts = []
        for seed in range(200):
            groups = pl.Series("group", np.random.default_rng(seed).integers(20, size=3000))
            options = {"model": model, "method": "random", "by": "group", "ignore": "group"}
            verdicts.append(
                select(table.with_columns(groups), target="y", random_state=seed, **options).verdict
            )
        counts = [
            sum(verdict.outcome == claim for verdict in verdicts) for claim in ("better", "worse")
        ]
        row(
            name,
            model,
            *counts,
            sum(any(group.suffers for group in verdict.groups) for verdict in verdicts),
        )


def copies() -> None:
    """On 40,000 flights, each three times: the whole table's stated and true loss."""
    header("task", "copies found", "stated loss", "its interval", "on fresh rows")
    for name in ("delay", "late"):
        task = load(name, 40_000)
        task = task._replace(X=np.tile(task.X, (3, 1)), y=np.tile(task.y, 3))
        result = select(task.X, target=task.y, model=task.model(), scoring=task.scoring, keep=KEEP)
        whole = result.verdict.reference
        interval = " to ".join(f"{-end:.4g}" for end in whole.interval[::-1])
        row(
            name,
            f"{result.to_dict()['copies']:,}",
            f"{-whole.score:.4g}",
            interval,
            f"{task.loss(task.fit()):.4g}",
        )


def stated_worth(*names: str) -> None:
    """The verdict's worth, from its own held-out rows, beside that of the same rows on the test."""
    header("task", "stated worth", "its range", "measured worth", "ratio", "each seed's ratio")
    for name in names or LARGE:
        task = load(name, 100_000)
        count = round(KEEP * len(task.y))
        table = pl.DataFrame(task.X).with_columns(position=np.arange(len(task.y)), y=task.y)
        options = {"time": "position"} if name == "smog" else {"ignore": ["position"]}
        options |= {"model": task.model(), "scoring": task.scoring, "reselect": False}
        curve, runs = Curve.of(task, count), []
        for seed in SEEDS:
            result = select(table, keep=count, random_state=seed, **options)
            measured = curve.size_for(task.loss(task.fit(result.positions)))
            runs.append((result.verdict.worth, *result.verdict.worth_range, measured))
        stated, low, high, measured = gmean(runs) / count
        row(
            label(name),
            f"{stated:.1f}",
            f"{low:.1f} to {high:.1f}",
            f"{measured:.1f}",
            f"{stated / measured:.2f}",
            ", ".join(f"{run[0] / run[-1]:.2f}" for run in runs),
        )


def doubt(*names: str) -> None:
    """Average precision at finding the 5% of the labels that were changed."""
    from cleanlab.rank import get_label_quality_scores

    methods = ("self_confidence", "normalized_margin")
    header(
        "task", "`score_rows`", "with the same estimator", *(f"cleanlab's {own}" for own in methods)
    )
    for name in names or ("letter", "electricity"):
        task, rng = load(name), np.random.default_rng(3)
        is_flipped, classes = rng.random(len(task.y)) < 0.05, task.y.max() + 1
        y = (task.y + is_flipped * rng.integers(1, classes, len(task.y))) % classes
        model, order = HistGradientBoostingClassifier(random_state=0), rng.permutation(len(y))
        X, y, is_flipped = task.X[order], y[order], is_flipped[order]
        chances = cross_val_predict(model, X, y, method="predict_proba")
        scores = [
            score_rows(X, y, estimator=own, task="classification")["doubt"] for own in (None, model)
        ]
        scores += [-get_label_quality_scores(y, chances, method=own) for own in methods]
        row(name, *(f"{average_precision_score(is_flipped, own):.3f}" for own in scores))


if __name__ == "__main__":
    common.run_sections(
        whole_job,
        whole_job_at_35000,
        threads,
        memory,
        honesty,
        copies,
        stated_worth,
        doubt,
    )
