"""Quantile, count and ranking models under LightGBM, with no `scoring` given."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from lightgbm import LGBMRanker
from scipy.stats import gmean
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

import common
from common import header, row
from coresift import AutoSelector, RandomSample, SelectThenFit
from coresift.learners.ranking import ndcg_by_query
from large import KEEP, SEEDS, label
from large_tasks import FLIGHT, FLIGHTS, Curve, Task, load, read

warnings.simplefilter("ignore")


def random_curve(rows: int, loss_of: Callable[[np.ndarray], float]) -> Curve:
    sizes, rng = [int(KEEP * rows * 2**power) for power in range(5)], np.random.default_rng(1)
    losses = [
        np.mean(
            [
                loss_of(np.sort(rng.permutation(rows)[:size]))
                for _ in range(3 if size < 15_000 else 1)
            ]
        )
        for size in sizes
    ]
    whole = loss_of(np.arange(rows))
    return Curve(np.array([*sizes, rows]), np.minimum.accumulate([*losses, whole]), 0, whole)


def pinball(task: Task, quantile: float, rows: np.ndarray) -> float:
    model = task.model(objective="quantile", alpha=quantile).fit(task.X[rows], task.y[rows])
    return mean_pinball_loss(task.y_test, model.predict(task.X_test), alpha=quantile)


def quantiles(*names: str) -> None:
    header("task", "quantile", "worth", "coverage as trained", "calibrated")
    worths = []
    for name, quantile in product(names or ("delay", "ozone"), (0.1, 0.9)):
        task = load(name)
        curve = random_curve(len(task.y), partial(pinball, task, quantile))
        model, runs = task.model(objective="quantile", alpha=quantile), []
        for seed in SEEDS:
            selector = AutoSelector(model, keep=KEEP, random_state=seed)
            fitted = SelectThenFit(selector, model, calibrate=True).fit(task.X, task.y)
            plain, size = fitted.estimator_.predict(task.X_test), KEEP * len(task.y)
            worth = curve.size_for(mean_pinball_loss(task.y_test, plain, alpha=quantile)) / size
            runs.append(
                [
                    worth,
                    *(
                        np.mean(task.y_test <= each)
                        for each in (plain, fitted.predict(task.X_test))
                    ),
                ]
            )
        worth, *covered = np.mean(runs, axis=0)
        row(label(name), quantile, f"{worth:.1f}", *(f"{share:.1%}" for share in covered))
        worths.append(worth)
    row("geometric mean", "", f"**{gmean(worths):.1f}**", "", "")


def claim_rates(inner: bool = False) -> tuple[Task, np.ndarray, np.ndarray]:
    """Claims a year, and the training and test rows' years of exposure."""
    task = load("claim", inner=inner)
    at = [name for name in read("large/insurance").columns if name != "claim"].index("expo")
    (X, years), (X_test, test_years) = (
        (np.delete(part, at, 1), part[:, at]) for part in (task.X, task.X_test)
    )
    return Task("delay", X, task.y / years, X_test, task.y_test / test_years), years, test_years


def counts() -> None:
    task, years, test_years = claim_rates()
    model, rows, rng = task.model(objective="poisson"), len(task.y), np.random.default_rng(0)

    def deviance(fitted: Any) -> float:
        return mean_poisson_deviance(
            task.y_test, fitted.predict(task.X_test), sample_weight=test_years
        )

    def fit(kept: np.ndarray, factors: Any = 1) -> Any:
        return model.fit(task.X[kept], task.y[kept], sample_weight=years[kept] * factors)

    def down_sampled(seed: int) -> Any:
        """Half claims and half others, weighted back."""
        groups = [np.flatnonzero(task.y > 0), np.flatnonzero(task.y == 0)]
        half = round(KEEP * rows / 2)
        kept = np.concatenate([rng.choice(group, half, replace=False) for group in groups])
        return fit(kept, np.repeat([len(group) / half for group in groups], half))

    def selected(seed: int, calibrate: bool) -> Any:
        selector = AutoSelector(model, keep=KEEP, random_state=seed)
        return SelectThenFit(selector, model, calibrate=calibrate).fit(
            task.X, task.y, sample_weight=years
        )

    curve = random_curve(rows, lambda kept: deviance(fit(kept)))
    header("rows", "deviance", "worth", "lowest prediction", "predicted over true claims")
    for title, make in {
        "AutoSelector": partial(selected, calibrate=False),
        "calibrated": partial(selected, calibrate=True),
        "weighted down-sampling": down_sampled,
    }.items():
        runs = []
        for seed in SEEDS:
            loss, rates = deviance(fitted := make(seed)), fitted.predict(task.X_test)
            runs.append(
                (
                    loss,
                    curve.size_for(loss) / (KEEP * rows),
                    rates.min(),
                    rates @ test_years / (task.y_test @ test_years),
                )
            )
        row(title, *map(format, np.mean(runs, axis=0), (".4f", ".1f", ".3f", ".3f")))
    row("whole table", f"{curve.whole_loss:.4f}", "", "", "")


def delayed_flights(test_quarter: int = 0) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each airport and hour is a query. A flight's relevance is its delay on arrival, in grades."""
    table = read(FLIGHTS).drop_nulls("arr_delay").sort("origin", "month", "day", "hour")
    queries = (
        table.select(pl.struct("origin", "month", "day", "hour").rle_id()).to_series().to_numpy()
    )
    X = table.select(FLIGHT).with_columns(
        pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).rank("dense")
    )
    X, y = X.cast(pl.Float64).to_numpy(), np.digitize(table["arr_delay"], [15, 45, 120])
    quarters = np.random.default_rng(0).permutation(queries.max() + 1)[queries] % 4
    return [
        (X[part], y[part], queries[part].astype(int))
        for part in (quarters > test_quarter, quarters == test_quarter)
    ]


def ranking(test_quarter: int = 0) -> None:
    (X, y, queries), (X_test, y_test, test_queries) = delayed_flights(test_quarter)
    model = LGBMRanker(n_estimators=200, learning_rate=0.07, n_jobs=1, verbose=-1)
    header("queries", "share of the rows", "NDCG at 10", "lowest seed", "highest")
    for title, kind, share, seeds in [
        ("AutoSelector", partial(AutoSelector, model), KEEP, SEEDS),
        ("random", RandomSample, KEEP, SEEDS),
        ("random", RandomSample, 2 * KEEP, SEEDS),
        ("all", RandomSample, 1.0, [0]),
    ]:
        fits = (
            SelectThenFit(kind(keep=share, random_state=seed), model).fit(X, y, groups=queries)
            for seed in seeds
        )
        scores = [
            np.nanmean(ndcg_by_query(y_test, fit.predict(X_test), test_queries)) for fit in fits
        ]
        row(
            title,
            f"{share:.0%}",
            *(f"{score:.4f}" for score in (np.mean(scores), min(scores), max(scores))),
        )


if __name__ == "__main__":
    common.run_sections(quantiles, counts, ranking)
