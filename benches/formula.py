"""`FormulaRegressor` beside Operon, on physics, and on a large table: one thread, processor time.

The section `peer` adds the runs of Operon that are not stored yet, which takes hours. The others
only read the store.
"""

import math
from functools import partial

import numpy as np
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import common
import large_tasks
import operon
import physics
from common import header, row
from coresift import FormulaRegressor, GSGPRegressor, ImportanceSample
from large_tasks import timed

ours = partial(FormulaRegressor, random_state=0, n_jobs=1)
# A search of all the rows of a large table would take a quarter of an hour at the default.
LARGE_EFFORT = 0.1
TRIAL_EVALUATIONS = 20_000


def measure(model: FormulaRegressor, fold: common.Fold) -> tuple[float, float]:
    return timed(lambda: common.error(model, fold))


def beside(kind: str, most_nodes: int, tables: tuple[str, ...]) -> None:
    header(
        *("table", "nodes", "RMSE", "seconds", "Operon's nodes", "RMSE", "seconds"),
        *("of its RMSE", "as fast", "of ridge's RMSE", "of boosting's"),
    )
    ratios = []
    for name in tables or common.REGRESSION_TABLES:
        peer, fold = operon.stored().get(name + kind), common.regression_fold(name, 0)
        model = ours(min(most_nodes, peer["nodes"]) if peer else most_nodes)
        error, seconds = measure(model, fold)
        compared = ["not run", "", "", "", ""]
        if peer:
            ratios.append((error / peer["rmse"], peer["seconds"] / seconds))
            compared = [peer["nodes"], f"{peer['rmse']:.4g}", f"{peer['seconds']:.0f}"]
            compared += [f"{ratios[-1][0]:.2f}", f"{ratios[-1][1]:.0f}×"]
        ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 4, 7)))
        others = [common.error(own, fold) for own in (ridge, HistGradientBoostingRegressor())]
        row(
            *(name, model.n_nodes_, f"{error:.4g}", f"{seconds:.1f}", *compared),
            *(f"{error / other:.2f}" for other in others),
        )
    if ratios:
        error, speed = gmean(ratios)
        row("geometric mean", *[""] * 6, f"{error:.2f}", f"{speed:.0f}×", "", "")


def accuracy(*tables: str) -> None:
    """Beside Operon's default budget."""
    beside("", 90, tables)


def short(*tables: str) -> None:
    beside(", short", 30, tables)


def equal_time(*tables: str) -> None:
    """Beside Operon with its budget cut toward our time. Its later generations cost more."""
    beside(", equal time", 90, tables)


def laws(*names: str) -> None:
    """Exact means right on wider ranges, with at most five nodes more than the textbook's."""
    header("law", "exact", "seconds", "formula", "Operon, a tenth of its budget", "all of it")
    for name in names or physics.LAWS:
        X, y = physics.sample(name, seed=0)
        model, seconds = timed(partial(ours().fit, X, y))
        is_exact = physics.miss(model, name) < 1e-6 and model.n_nodes_ <= physics.nodes(name) + 5
        runs = (operon.stored().get(key, {}) for key in (f"{name}, a tenth", name))
        peer = (run.get("is_exact", "not run") for run in runs)
        row(name, is_exact, f"{seconds:.1f}", model if model.n_nodes_ < 40 else "long", *peer)


def extrapolation() -> None:
    header("keijzer-6", "test RMSE")
    for model in (
        ours(),
        GSGPRegressor(random_state=0),
        GSGPRegressor(variant="paper", random_state=0),
    ):
        row(repr(model), f"{common.error(model, common.regression_fold('keijzer-6', 0)):.2g}")


def large() -> None:
    task = large_tasks.load("delay")
    header(f"delay, {len(task.y):,} rows", "effort", "seconds", "nodes", "test RMSE")
    selected = {"selector": ImportanceSample(n_jobs=1)}
    for label, effort, settings in [
        ("selected rows", LARGE_EFFORT, selected),
        ("random rows", LARGE_EFFORT, {}),
        ("all rows", LARGE_EFFORT, {"max_rows": None}),
        ("selected rows", 1, selected),
        ("random rows", 1, {}),
    ]:
        model = ours(effort=effort, **settings)
        error, seconds = measure(model, (task.X, task.y, task.X_test, task.y_test))
        row(label, effort, f"{seconds:.1f}", model.n_nodes_, f"{error:.3f}")


def peer(*tables: str) -> None:
    def in_our_time(name: str) -> operon.Run:
        _, seconds = measure(ours(), common.regression_fold(name, 0))
        # Its own limit is by the clock, which other work would disturb.
        share = seconds / operon.on_table(name, max_evaluations=TRIAL_EVALUATIONS)["seconds"]
        return operon.on_table(name, max_evaluations=math.ceil(share * TRIAL_EVALUATIONS))

    for name in tables or common.REGRESSION_TABLES:
        operon.store(name, partial(operon.on_table, name))
        operon.store(f"{name}, equal time", partial(in_our_time, name))
        operon.store(
            f"{name}, short", partial(operon.on_table, name, max_length=operon.SHORT_LENGTH)
        )
    for name in () if tables else physics.LAWS:
        tenth = partial(operon.on_law, name, operon.EVALUATIONS // 10)
        if not operon.store(f"{name}, a tenth", tenth)["is_exact"]:
            operon.store(name, partial(operon.on_law, name, operon.EVALUATIONS))


if __name__ == "__main__":
    common.run_sections(peer, accuracy, short, equal_time, laws, extrapolation, large)
