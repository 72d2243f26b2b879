"""What a column seems to be worth on kept rows, beside its worth on the whole table."""

import warnings
from typing import Any

import numpy as np

import common
from common import header, row
from coresift import AutoSelector, ImportanceSample, RandomSample
from coresift.support.threads import limited_libraries
from league_tasks import Contest

TABLES = ("nyc_green_taxi", "fremtpl2", "diabetes130")
ROWS, KEEP, SEEDS = 50_000, 0.1, 3
warnings.simplefilter("ignore")


def without(contest: Contest, column: int) -> Contest:
    X, stopping, test = (
        np.delete(own, column, axis=1) for own in (contest.X, contest.stopping[0], contest.test[0])
    )
    return contest._replace(
        X=X, stopping=(stopping, contest.stopping[1]), test=(test, contest.test[1])
    )


def rise(both: tuple[Contest, Contest], *rows: Any) -> float:
    """Of the test loss without the column, as a share of that with it."""
    full, reduced = (own.losses(own.fit(*rows))[0] for own in both)
    return reduced / full - 1


def rises(both: tuple[Contest, Contest], seed: int) -> list[float]:
    full, reduced = both
    task = "regression" if full.is_regression else "classification"
    shared: dict[str, Any] = {"keep": KEEP, "task": task, "random_state": seed}
    chooser = AutoSelector(full.model, scoring=full.scoring, n_jobs=1, **shared)
    ways = [
        (RandomSample(**shared), full),
        (ImportanceSample(n_jobs=1, **shared), full),
        (chooser, full),
        (chooser, reduced),
    ]
    fitted = (selector.fit(seen.X, seen.y) for selector, seen in ways)
    return [rise(both, own.sample_indices_, own.sample_weight_) for own in fitted]


def dropping(*names: str) -> None:
    """The column that gains the strong booster most. Each cell is a mean, with the seeds' range."""
    header("table", "all rows", "random", "weighted draws", "chosen with it", "chosen without it")
    for full in (Contest.of("booster", name, ROWS) for name in names or TABLES):
        both = full, without(full, full.fit().booster_.feature_importance("gain").argmax())
        found = np.transpose([rises(both, seed) for seed in range(SEEDS)])
        cells = (f"{own.mean():.1%} ({own.min():.1%} to {own.max():.1%})" for own in found)
        row(full.table, f"{rise(both):.1%}", *cells)


if __name__ == "__main__":
    with limited_libraries():
        common.run_sections(dropping)
