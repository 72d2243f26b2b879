"""What `audit` finds in real tables, with and without planted faults, and beside cleanlab."""

import contextlib
import io
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict

import common
from common import header, row
from coresift import audit
from coresift.problem import Problem
from coresift.problem.scaling import standardise
from large_tasks import read

FINAL = (
    *("diabetes130", "santander_satisfaction", "connect4", "kddcup99"),
    *("fremtpl2", "nyc_green_taxi", "skin"),
)
NUMBERS = ("nyc_green_taxi", "fremtpl2", "sgemm", "walmart_sales")
SEEDS, ROWS, PEER_ROWS = range(3), 32_000, 30_000
COPIED, OVERLAPPING, CHANGED, JITTER = 0.005, 0.02, 0.05, 0.01


def load(name: str, rows: int, seed: int, is_distinct: bool = False) -> pl.DataFrame:
    """Random rows, with the target as `y`."""
    table = read(f"{'large' if name == 'insurance' else 'varied'}/{name}")
    if is_distinct:
        table = table.unique(table.columns[:-1], keep="first", maintain_order=True)
    table = table[np.random.default_rng(seed).permutation(len(table))[:rows]]
    y = pl.last().cast(pl.Float64) if name in NUMBERS else pl.last().rank("dense") - 1
    return table.select(*table.columns[:-1], y=y)


def run(name: str, table: pl.DataFrame, **options: Any) -> Any:
    task = "regression" if name in NUMBERS else "classification"
    return audit(table, target="y", task=task, **options)


def changed(y: pl.Series, rng: np.random.Generator, share: float = CHANGED) -> pl.Series:
    """A class becomes any other, and a number becomes another row's."""
    values, is_changed = y.to_numpy(), rng.random(len(y)) < share
    if y.dtype.is_float():
        return pl.Series(np.where(is_changed, rng.permutation(values), values))
    classes = int(values.max()) + 1
    return pl.Series((values + is_changed * rng.integers(1, classes, len(y))) % classes)


def shifted(column: pl.Series, rng: np.random.Generator) -> pl.Series:
    """By a third of a standard deviation: for text, that of its commonest value's indicator."""
    if column.dtype.is_numeric():
        return column + column.std() / 3
    commonest = column.mode().sort()[0]
    share = (column == commonest).mean()
    is_moved = rng.random(len(column)) < np.sqrt((1 - share) / share) / 3
    others = column.filter(column != commonest).sample(len(column), with_replacement=True, seed=0)
    return others.zip_with((column == commonest) & pl.Series(is_moved), column)


def faults(*names: str) -> None:
    """Sums over the seeds."""
    titles = ("copies listed", "counted", "overlap listed", "counted", "leak", "shift")
    header("table", *titles, "other column alarms", "alarms when untouched", "true constants")
    for name in names or FINAL:
        sums, planted = np.zeros(9, int), np.zeros(6, int)
        for seed in SEEDS:
            table, rng = load(name, ROWS, seed), np.random.default_rng(seed)
            size = len(table) * 3 // 4
            calm = run(name, table[:size], test=table[size:]).columns
            constants = [own for own in calm["column"] if table[own][:size].n_unique() == 1]
            table = table.with_columns(planted=changed(table["y"], rng))
            train, test = table[:size], table[size:]
            # Not a column in which nearly every row has one value, and which so has no spread.
            usable = [
                own
                for own in table[:, :-2]
                if own.unique_counts().max() < 0.9 * len(own) and not own.dtype.is_temporal()
            ]
            column = rng.choice(
                [own.name for own in usable if own.dtype.is_numeric()]
                or [own.name for own in usable]
            )
            copies, overlap = np.split(
                rng.permutation(size)[: int(COPIED * size + OVERLAPPING * len(test))],
                [int(COPIED * size)],
            )
            test = test.with_columns(shifted(test[column], rng))
            found = run(
                name,
                pl.concat([train, train[copies]]),
                test=pl.concat([test, train[overlap]], how="vertical_relaxed"),
            )
            alarms = set(found.columns.filter(pl.col("finding") != "constant")[:, :2].rows())
            own = [
                len(
                    found.rows.filter(
                        pl.col("position") >= start, pl.col("score") > least, finding=kind
                    )
                )
                for kind, start in (("copy", size), ("overlap", len(test)))
                for least in (0, 0.5)
            ]
            wanted = [("planted", "leak"), (column, "drift")]
            own += [*(one in alarms for one in wanted), len(alarms - set(wanted))]
            sums += [*own, len(calm) - len(constants), len(constants)]
            planted += [*[len(copies)] * 2, *[len(overlap)] * 2, 1, 1]
        row(name, *map("{} of {}".format, sums, planted), *sums[6:])


def datalab(*names: str) -> None:
    """Ours / theirs: the planted faults among as many of the top rows, and among the flagged."""
    from cleanlab import Datalab

    measures = ("labels, ranked", "labels, flagged", "near copies, ranked", "near copies, flagged")
    header("table", "rows", *measures, "processor seconds", "Datalab's (its model's)", "ratio")
    for name in names or [own for own in FINAL if own != "nyc_green_taxi"]:
        table, rng = load(name, PEER_ROWS, 0, is_distinct=True), np.random.default_rng(0)
        if name in NUMBERS:
            table = table.with_columns(y=(pl.col("y") > 0).cast(int))
        # Datalab needs each class in every fold.
        table = table.filter(pl.len().over("y") >= 50).with_columns(y=pl.col("y").rank("dense") - 1)
        is_wrong = (table["y"] != (y := changed(table["y"], rng))).to_numpy()
        table = table.with_columns(pl.selectors.numeric().cast(pl.Float64)).with_columns(y=y)
        numeric = [own for own in table[:, :-1] if own.dtype.is_numeric()]
        sources = rng.permutation(np.flatnonzero(~is_wrong))[: len(table) // 100 * bool(numeric)]
        near = table[sources].with_columns(
            pl.col(own.name) + rng.normal(0, JITTER * own.std(), len(sources)) for own in numeric
        )
        is_near = np.r_[np.isin(np.arange(len(table)), sources), np.ones(len(near), bool)]
        table, is_wrong = pl.concat([table, near]), np.r_[is_wrong, np.zeros(len(near), bool)]

        start = time.process_time()
        rows = audit(table, task="classification").rows
        seconds, ours = time.process_time() - start, np.zeros((2, len(table)))
        for scores, finding in zip(ours, ("label", "copy"), strict=True):
            own = rows.filter(finding=finding)
            scores[own["position"]] = own["score"]
        # Datalab flags both rows of a pair.
        np.maximum.at(ours[1], own["other"].to_numpy(), own["score"].to_numpy())

        X, y = standardise(Problem.of(table[:, :-1], None).features), table["y"].to_numpy()
        start, folds = time.process_time(), KFold(5, shuffle=True, random_state=0)
        model = HistGradientBoostingClassifier(random_state=0)
        chances = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
        model_seconds = time.process_time() - start
        with contextlib.redirect_stdout(io.StringIO()):
            (lab := Datalab({"y": y}, label_name="y")).find_issues(features=X, pred_probs=chances)
        their_seconds, theirs, cells = time.process_time() - start, lab.get_issues(), []
        for truth, scores, least, kind in (
            (is_wrong, ours[0], 0.8, "label"),
            (is_near, ours[1], 0.5, "near_duplicate"),
        ):
            both = scores, -theirs[f"{kind}_score"].to_numpy()
            ranked = [truth[np.argsort(-own, kind="stable")[: truth.sum()]] for own in both]
            flagged = [truth[scores > least], truth[theirs[f"is_{kind}_issue"]]]
            cells += [
                " / ".join(f"{own.mean():.3f}" for own in ranked) if truth.any() else "",
                " / ".join(f"{own.sum():,} of {len(own):,}" for own in flagged),
            ]
        times = f"{seconds:.1f}", f"{their_seconds:.0f} ({model_seconds:.0f})"
        row(name, f"{len(table):,}", *cells, *times, f"{their_seconds / seconds:.0f}×")


def _timed(rows: int) -> tuple[float, float, float]:
    table = read("varied/nyc_green_taxi").sample(rows, seed=0)
    start = time.process_time()
    _, seconds, megabytes = common.measured(lambda: len(audit(table).rows))
    return seconds, time.process_time() - start, megabytes


def growth() -> None:
    header("rows of nyc_green_taxi", "seconds", "processor seconds", "MB beyond the table")
    for rows in (1_229_389 // 16, 1_229_389 // 4, 1_229_389):
        seconds, processor, megabytes = common.in_fresh_process(_timed, rows)
        row(f"{rows:,}", f"{seconds:.1f}", f"{processor:.1f}", f"{megabytes:,.0f}")


def _loss(name: str, train: pl.DataFrame, test: pl.DataFrame) -> float:
    """LightGBM's RMSE or log loss. Its leaves are bounded, or rare classes make it diverge."""
    settings = {"n_estimators": 60, "reg_lambda": 1, "n_jobs": 1, "verbose": -1}
    X, y, X_test = train[:, :-1].to_numpy(), train["y"].to_numpy(), test[:, :-1].to_numpy()
    if name in NUMBERS:
        model = LGBMRegressor(**settings).fit(X, y)
        return root_mean_squared_error(test["y"], model.predict(X_test))
    model = LGBMClassifier(**settings, max_delta_step=2).fit(X, y)
    chances = np.full((len(test), int(max(y.max(), test["y"].max())) + 1), 1e-6)
    chances[:, model.classes_] = model.predict_proba(X_test)
    chances /= chances.sum(axis=1, keepdims=True)
    return log_loss(test["y"], chances, labels=range(chances.shape[1]))


def cleaning(*names: str) -> None:
    """The change of the loss on true labels for each seed. Equal rows stay on one side."""
    titles = [
        f"{own}: {what}" for own in ("5% changed", "untouched") for what in ("dropped", "loss")
    ]
    header("table", *titles)
    for name in names or FINAL:
        cells = []
        for share in (CHANGED, 0):
            dropped, changes = [], []
            for seed in SEEDS:
                table, rng = load(name, ROWS, seed), np.random.default_rng(seed)
                kinds = (
                    table.select(pl.struct(pl.exclude("y")).rank("dense")).to_series().to_numpy()
                )
                is_test = pl.Series(rng.random(len(table) + 1)[kinds] < 0.25)
                table = table.with_columns(
                    y=table["y"].zip_with(is_test, changed(table["y"], rng, share))
                )
                kept = run(name, table.filter(~is_test)).clean_positions()
                codes = table.with_columns(pl.col(pl.String, pl.Date, pl.Datetime).rank("dense"))
                train, test = codes.filter(~is_test), codes.filter(is_test)
                dropped.append(1 - len(kept) / len(train))
                is_same = len(kept) == len(train)
                changes.append(
                    0 if is_same else _loss(name, train[kept], test) / _loss(name, train, test) - 1
                )
            cells += [f"{np.mean(dropped):.2%}", ", ".join(f"{own:+.1%}" for own in changes)]
        row(name, *cells)


def as_they_are(*names: str) -> None:
    for name in names or ("hotel_bookings", "kddcup99", "skin"):
        found = audit(Path(os.environ["CORESIFT_DATA"], "varied", f"{name}.parquet"))
        print(f"\n{name}\n{found}", flush=True)


if __name__ == "__main__":
    common.run_sections(faults, datalab, growth, cleaning, as_they_are)
