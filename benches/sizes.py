"""`keep="auto"`, the verdict and the doubt score, on the large tasks."""

import warnings
from functools import partial

import numpy as np
import polars as pl
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import TimeSeriesSplit, cross_val_predict

import common
from common import header, row
from coresift import AutoSelector, score_rows, select
from large import KEEP, label
from large_tasks import FURTHER, LARGE, Curve, load, timed

TOLERANCE, PROMISE = 0.03, 0.045
warnings.simplefilter("ignore")


def auto(*names: str, rows: int | None = None) -> None:
    header(
        "task", "rows", "kept", "test loss over the whole table's", "a random sample needs", "cost"
    )
    runs = []
    for name in names or LARGE:
        task = load(name, rows)
        curve = Curve.of(task, round(KEEP * len(task.y)))
        cv = TimeSeriesSplit(4) if name == "smog" else None
        selector = AutoSelector(
            task.model(),
            keep="auto",
            tolerance=TOLERANCE,
            scoring=task.scoring,
            cv=cv,
            random_state=0,
        )
        _, seconds = timed(partial(selector.fit, task.X, task.y))
        share, cost = len(selector.sample_indices_) / len(task.y), seconds / curve.seconds
        gap = task.loss(task.fit(selector.sample_indices_)) / curve.whole_loss - 1
        needed = curve.size_for(curve.whole_loss * (1 + TOLERANCE)) / len(task.y)
        row(
            label(name),
            f"{len(task.y):,}",
            f"{share:.1%}",
            f"{gap:+.1%}",
            f"{needed:.0%}",
            f"{cost:.1f}",
        )
        runs.append((share, gap, cost, needed))
    shares, gaps, costs, needed = np.transpose(runs)
    within = f"{np.sum(gaps <= PROMISE)} of {len(gaps)} within {PROMISE:.1%}"
    row(
        "geometric mean",
        "",
        f"**{gmean(shares):.1%}**",
        f"**{within}**",
        f"**{gmean(needed):.0%}**",
        f"**{gmean(costs):.1f}**",
    )


def auto_on_further_tasks(*names: str) -> None:
    auto(*(names or FURTHER), rows=60_000)


def honesty(*names: str) -> None:
    """How often the verdict claims a gain for a random sample, in 100 seeds on 3,000 rows."""
    header("task", "model", "claimed gains")
    for name, model in [("ozone", "ridge"), ("electricity", "knn"), ("late", "logistic")]:
        task = load(name, 3000)
        run = partial(select, task.X, target=task.y, model=model, method="random", n_jobs=1)
        row(
            name,
            model,
            sum(run(random_state=seed).verdict.outcome == "better" for seed in range(100)),
        )


def stated_worth(*names: str) -> None:
    """The verdict's worth, from its own held-out rows, beside that of the same rows on the test."""
    header("task", "stated worth", "measured worth", "ratio", "the verdict's cost")
    for name in names or LARGE:
        task = load(name, 100_000)
        count = round(KEEP * len(task.y))
        table = pl.DataFrame(task.X).with_columns(position=np.arange(len(task.y)), y=task.y)
        roles = {"time": "position"} if name == "smog" else {"ignore": ["position"]}
        result = select(
            table,
            keep=count,
            model=task.model(),
            scoring=task.scoring,
            reselect=False,
            n_jobs=1,
            **roles,
        )
        curve, verdict = Curve.of(task, count), result.verdict
        measured = curve.size_for(task.loss(task.fit(result.positions)))
        cost = result.to_dict()["seconds"]["verdict"] / curve.seconds
        row(
            label(name),
            f"{verdict.worth / count:.1f}",
            f"{measured / count:.1f}",
            f"{verdict.worth / measured:.2f}",
            f"{cost:.1f}",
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
    common.run_sections(auto, auto_on_further_tasks, honesty, stated_worth, doubt)
