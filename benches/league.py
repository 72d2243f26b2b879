"""The standing benchmark: kept rows beside a random sample, under four learners, at three sizes.

Each run is stored under the release that made it. Delete its entries in `stored/league.json` to
make it again. A section takes the names of learners, receivers and tables to narrow it.
"""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import gmean, t

import common
import coresift
from common import header, row
from coresift import AutoSelector, RandomSample, SelectThenFit
from coresift.support.threads import limited_libraries
from large_tasks import timed
from league_tasks import (
    DEVELOPMENT,
    FINAL,
    PARTS,
    ROWS,
    STORED,
    VARIED,
    Contest,
    read_stored,
    store,
)

RUNS = STORED.with_name("league.json")
PICTURE = STORED.parents[2] / "docs/curve.png"
SIZES, CURVE = (0.04, 0.15, 0.4), (0.04, 0.15, 0.4, 0.7, 1.0)
RECEIVERS = ("SelectThenFit", "plain", "weighted")
REPEATING = ("kddcup99", "skin")
WHOLE_TABLES = ("nyc_green_taxi", "fremtpl2", "kddcup99")
warnings.simplefilter("ignore")


class TimedSelector(AutoSelector):
    def choose(self, problem: Any, context: Any) -> Any:
        selection, self.seconds = timed(partial(super().choose, problem, context))
        return selection


def delivered(contest: Contest, receiver: str, keep: Any, seed: int) -> tuple[Any, TimedSelector]:
    """The model that the receiver ends with."""
    selector = TimedSelector(
        contest.model, keep=keep, scoring=contest.scoring, random_state=seed, n_jobs=1
    )
    if receiver == "SelectThenFit":
        # Release 0.3 only corrected when it was asked to.
        asked = {"calibrate": True} if coresift.__version__ < "0.4" else {}
        model = SelectThenFit(selector, contest.model, **asked)
        return model.fit(contest.X, contest.y, **contest.params), model.selector_
    selector.set_params(weighted=receiver == "weighted").fit(contest.X, contest.y)
    return contest.fit(selector.sample_indices_, selector.sample_weight_), selector


def run(contest: Contest, receiver: str, keep: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The losses; and the share that is kept, and the seconds of selecting and of everything."""
    key = f"{coresift.__version__}, {contest.learner}, {contest.table}, {len(contest.y)} rows"
    if (key := f"{key}, {receiver}, keep {keep}, seed {seed}") not in read_stored(RUNS):
        (model, selector), seconds = timed(partial(delivered, contest, receiver, keep, seed))
        share = len(selector.sample_indices_) / len(contest.y)
        store(RUNS, key, [*contest.losses(model), share, selector.seconds, seconds])
    losses, others = np.split(read_stored(RUNS)[key], [1 + PARTS])
    return losses, others


def _among(
    names: Sequence[str], choices: Sequence[str], usual: Sequence[str] = ()
) -> Sequence[str]:
    return [name for name in names if name in choices] or usual or choices


def _mean_log(losses: Callable[[int], np.ndarray], seeds: int) -> np.ndarray:
    return np.mean([np.log(losses(seed) + 1e-6) for seed in range(seeds)], axis=0)


def _logs(contest: Contest, receiver: str, keep: float, seeds: int) -> np.ndarray:
    """Of the losses of a random sample, and of the kept rows."""
    random = _mean_log(lambda seed: contest.random(keep, seed)[0], seeds)
    return np.array([random, _mean_log(lambda seed: run(contest, receiver, keep, seed)[0], seeds)])


def gaps(*names: str) -> None:
    """The strong booster through `SelectThenFit`: losses over the whole table's, and costs."""
    seeds = 1 if "once" in names else 2
    for tables in (FINAL, DEVELOPMENT[:8]):
        tables = [table for table in tables if table in _among(names, FINAL + DEVELOPMENT)]
        titles = product(SIZES, ("random", "kept"))
        header("table", *(f"{keep:.0%} {title}" for keep, title in titles))
        logs, costs = [], []
        for contest in (Contest.of("booster", table) for table in tables):
            whole = np.log(contest.random(1.0)[0][0] + 1e-6)
            logs.append([_logs(contest, RECEIVERS[0], keep, seeds)[:, 0] - whole for keep in SIZES])
            runs = [
                [run(contest, RECEIVERS[0], keep, n)[1] for n in range(seeds)] for keep in SIZES
            ]
            costs.append(np.mean(runs, axis=1)[:, 1:] / contest.random(1.0)[1])
            row(contest.table, *(f"{ratio:.3f}" for ratio in np.exp(logs[-1]).flat))
        if tables:
            random, kept = np.clip(logs, 0, None).sum(axis=0).T
            titles = "gap share", "cost of selecting", "with the fit and the correction"
            for title, figures in zip(titles, (kept / random, *gmean(costs).T), strict=True):
                row(title, *(cell for own in figures for cell in ("", f"**{own:.2f}**")))


def never_worse(*names: str) -> None:
    """The kept rows' loss over a random sample's. A star marks one that is surely higher."""
    for learner, receiver in product(_among(names, [*ROWS]), _among(names, RECEIVERS, ["plain"])):
        header(f"{learner}, {receiver}", *(f"{keep:.0%}" for keep in SIZES))
        ratios = []
        for table in _among(names, FINAL + DEVELOPMENT, VARIED):
            contest = Contest.of(learner, table)
            logs = np.array([np.diff(_logs(contest, receiver, k, 1), axis=0)[0] for k in SIZES])
            errors = logs[:, 1:].std(axis=1, ddof=1) / np.sqrt(PARTS)
            stars = np.where(logs[:, 0] > t.ppf(0.99, PARTS - 1) * errors, " *", "")
            ratios.append(np.exp(logs[:, 0]))
            row(table, *(f"{own:.3f}{star}" for own, star in zip(ratios[-1], stars, strict=True)))
        row("geometric mean", *(f"**{own:.3f}**" for own in gmean(ratios)))


def _random_match(contest: Contest, loss: float) -> float:
    """The share of random rows that reach `loss`, at most all."""
    losses = np.minimum.accumulate([contest.random(keep)[0][0] for keep in CURVE])
    return float(np.exp(np.interp(-loss, -losses, np.log(CURVE))))


def auto(*names: str) -> None:
    """`keep="auto"` at the default tolerance, through `SelectThenFit`."""
    header("table", "kept", "loss over the whole table's", "a random sample needs", "cost")
    shares = []
    for contest in (Contest.of("booster", table) for table in _among(names, VARIED)):
        (losses, (share, seconds, _)), (whole, fit) = (
            run(contest, RECEIVERS[0], "auto", 0),
            contest.random(1.0),
        )
        shares.append((share, _random_match(contest, whole[0] * (1 + AutoSelector().tolerance))))
        cells = f"{share:.1%}", f"{losses[0] / whole[0] - 1:+.1%}", f"{shares[-1][1]:.0%}"
        row(contest.table, *cells, f"{seconds / fit:.1f}")
    kept, random = gmean(shares)
    row("geometric mean", f"**{kept:.1%}**", "", f"**{random:.0%}**", "")


def whole_tables(*names: str) -> None:
    """By the clock, on one thread: selecting 4% and fitting, beside a random sample as good.

    Both are timed anew in each run, which for kddcup99's 23 classes takes over two minutes.
    """
    header("table", "rows", "loss over the whole table's", "seconds", "random rows", "speed-up")
    for table in _among(names, WHOLE_TABLES):
        contest, start = Contest.of("booster", table, rows=10**9), time.perf_counter()
        model = delivered(contest, RECEIVERS[0], SIZES[0], 0)[0]
        seconds, loss = time.perf_counter() - start, contest.losses(model)[0]
        share, task = _random_match(contest, loss), model.selector_.task_
        start = time.perf_counter()
        sample = RandomSample(keep=share, task=task, random_state=0).fit(contest.X, contest.y)
        contest.fit(sample.sample_indices_)
        speed_up, whole = (time.perf_counter() - start) / seconds, contest.random(1.0)[0][0]
        cells = f"{loss / whole:.3f}", f"{seconds:.1f}", f"{share:.0%}", f"{speed_up:.1f}"
        row(table, f"{len(contest.y):,}", *cells)


def picture() -> None:
    """The final tables' losses under the strong booster, against the rows and against the time.

    The two tables whose rows mostly repeat are left out, since their gains would hide the others'.
    """
    figure, points = Figure((8, 3.2), layout="constrained"), {"coresift": [], "a random sample": []}
    for contest in (Contest.of("booster", table) for table in FINAL if table not in REPEATING):
        whole = contest.random(1.0)
        kept = [run(contest, RECEIVERS[0], keep, 0) for keep in SIZES]
        kept = [(losses, others[-1]) for losses, others in kept]
        for own, runs in zip(points.values(), (kept, map(contest.random, CURVE)), strict=True):
            own.append([(losses[0] / whole[0][0], seconds / whole[1]) for losses, seconds in runs])
    by_rows, by_time = figure.subplots(1, 2, sharey=True)
    for (name, own), sizes, colour in zip(
        points.items(), (SIZES, CURVE), ("C0", "grey"), strict=True
    ):
        losses, seconds = gmean(own).T
        by_rows.plot(np.multiply(sizes, 100), losses, "o-", color=colour, label=name)
        by_time.plot(seconds, losses, "o" if sizes is SIZES else "o-", color=colour)
        for size, *place in zip(sizes, seconds, losses, strict=True):
            by_time.annotate(f"{size:.0%}", place, (4, 4), textcoords="offset points", color=colour)
    by_rows.set(xlabel="rows trained on, %", ylabel="test loss over the whole table's")
    by_time.set(xlabel="time to select and fit once, in fits of the whole table")
    by_time.margins(0.1)
    by_rows.legend()
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    with limited_libraries():
        common.run_sections(gaps, never_worse, auto, whole_tables, picture)
