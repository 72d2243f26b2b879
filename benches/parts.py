"""`coresift select` on lakes: tables in many files."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
import psutil
import pyarrow.parquet as pq
from distributed import LocalCluster
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from scipy.stats import gmean
from sklearn.metrics import average_precision_score, root_mean_squared_error

import common
from common import header, row
from coresift import AutoSelector, select
from coresift.jobs import lake
from coresift.learners.models import NATIVE_BOOSTING, make_model
from large_tasks import LARGE, Curve, Task, load

KEEP, KEPT_ROWS, FILE_ROWS, FILES = 0.04, 20_000, 500_000, 40
WEEK_ROWS = 200_000
# The generated lake is kept between runs.
FOLDER = Path(tempfile.gettempdir()) / "coresift-lake"
warnings.simplefilter("ignore")


def generated(seed: int, rows: int) -> pl.DataFrame:
    """Ten columns, of which the last is a label that about one row in a hundred has."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 9))
    odds = 2.5 * np.sin(2 * X[:, 0]) * X[:, 1] + 1.5 * X[:, 2] * X[:, 3] - 2 * (X[:, 4] ** 2 - 1)
    odds += 2 * (X[:, 5] > 1) * X[:, 6] - 9
    table = pl.DataFrame(X, [f"x{nth}" for nth in range(9)])
    return table.with_columns(label=(rng.random(rows) < expit(odds)).astype(np.int8))


def hive_lake(copies: int) -> Path:
    """Twenty million rows, or links to that many copies of them."""
    for nth in range(FILES * copies):
        own = nth % FILES
        path = FOLDER / f"{copies}/year={2000 + nth // 4}/quarter={nth % 4 + 1}/part.0.parquet"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            if copies == 1:
                generated(nth, FILE_ROWS).write_parquet(path)
            else:
                os.link(
                    FOLDER / f"1/year={2000 + own // 4}/quarter={own % 4 + 1}" / path.name, path
                )
    return FOLDER / str(copies)


def run_command(*arguments: object) -> tuple[float, float, float]:
    """Seconds, processor seconds, and the peak gigabytes of all its processes together."""
    command = [sys.executable, "-m", "coresift", "select", "--quiet", *map(str, arguments)]
    start, before, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    process = subprocess.Popen(command)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process().children(recursive=True)
            peak = max(peak, sum(own.memory_info().rss for own in family))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - start, sum(os.times()[2:4]) - before, peak / 1e9


def precision(kept: pl.DataFrame) -> str:
    """The average precision on fresh rows, of `--model boosting` and of `--model lightgbm`."""
    fresh = generated(FILES, 400_000)
    features = fresh.columns[:-1]
    scores = []
    for model in (
        make_model("boosting", "classification"),
        LGBMClassifier(**NATIVE_BOOSTING, verbose=-1),
    ):
        model.set_params(random_state=0).fit(kept[features].to_numpy(), kept["label"].to_numpy())
        chances = model.predict_proba(fresh[features].to_numpy())[:, 1]
        scores.append(average_precision_score(fresh["label"].to_numpy(), chances))
    return " / ".join(f"{own:.3f}" for own in scores)


def scale(*copies: str) -> None:
    """`--model boosting --keep 20000`, with the verdict."""
    header("rows", "seconds", "processor seconds", "rows a second", "peak GB", "average precision")
    hive_lake(1)
    for own in map(int, copies or (1, 5)):
        out, rows = FOLDER / "kept.parquet", own * FILES * FILE_ROWS
        options = "--model", "boosting", "--keep", KEPT_ROWS, "-o", out
        seconds, processor, peak = run_command(hive_lake(own), *options)
        row(
            *(f"{rows:,}", f"{seconds:.1f}", f"{processor:.1f}", f"{rows / seconds:,.0f}"),
            *(f"{peak:.2f}", precision(pl.read_parquet(out))),
        )


def random_samples() -> None:
    header("random rows", "average precision")
    for factor in (1, 5, 25):
        row(f"{factor * KEPT_ROWS:,}", precision(generated(0, factor * KEPT_ROWS)))


def small_parts() -> None:
    """2,000 files of 200 rows, from which `--method random` keeps 1,000."""
    header("format", "seconds")
    for kind in ("parquet", "csv", "ndjson"):
        with tempfile.TemporaryDirectory() as folder:
            for nth in range(2000):
                getattr(generated(nth, 200), f"write_{kind}")(f"{folder}/{nth}.{kind}")
            options = "--method", "random", "--holdout", 0, "--keep", 1000
            row(kind, f"{run_command(folder, *options, '-o', f'{folder}/_kept.csv')[0]:.0f}")


def as_table(task: Task) -> pl.DataFrame:
    return pl.DataFrame(task.X).with_columns(target=task.y).with_row_index("row")


def kept_rows(task: Task, table: Any, count: int, **more: Any) -> pl.DataFrame:
    kind = "regression" if task.is_regression else "classification"
    options = {"model": task.model(), "scoring": task.scoring, "task": kind, "ignore": "row"}
    return select(table, keep=count, holdout=0, **options, **more).rows


def loss_of(task: Task, kept: pl.DataFrame) -> float:
    return task.loss(task.fit(np.sort(kept["row"].to_numpy())))


def in_memory(task: Task, count: int) -> tuple[Curve, float]:
    """Random samples' losses, and the loss of a selection from the whole table."""
    selector = AutoSelector(task.model(), keep=count, scoring=task.scoring, random_state=0)
    return Curve.of(task, count), task.loss(task.fit(selector.fit(task.X, task.y).sample_indices_))


def worth(*names: str) -> None:
    """These tables would be loaded whole, so the pool is held to 12 rows for each that is kept."""
    header("task", "worth in memory", "20 parts, shuffled", "20 parts, sorted by target")
    figures = []
    for name in names or LARGE:
        table, count = as_table(task := load(name)), round(KEEP * len(task.y))
        curve, *losses = in_memory(task, count)
        for ordered in (table.sample(fraction=1, shuffle=True, seed=0), table.sort("target")):
            with (
                tempfile.TemporaryDirectory() as folder,
                patch.object(lake, "MOST_ROWS", lake.CHOICE * count),
            ):
                for nth, part in enumerate(ordered.iter_slices(-(-len(table) // 20))):
                    part.write_parquet(f"{folder}/part.{nth}.parquet")
                losses.append(loss_of(task, kept_rows(task, folder, count)))
        figures.append([curve.size_for(loss) / count for loss in losses])
        row(name, *(f"{own:.1f}" for own in figures[-1]))
    row("geometric mean", *(f"**{own:.1f}**" for own in gmean(figures)))


def growing(*names: str) -> None:
    """Ten batches, keeping 4% of all rows. Without `previous`, the kept rows join each batch."""
    header("task", "loss, all at once", "with previous", "over", "rows stored", "without previous")
    for name in names or ("late", "delay"):
        table, count = as_table(task := load(name)), round(KEEP * len(task.y))
        at_once, batches = in_memory(task, count)[1], list(table.iter_slices(-(-len(table) // 10)))
        with tempfile.TemporaryDirectory() as folder:
            history = Path(folder) / "history.parquet"
            for batch in batches:
                carried = kept_rows(task, batch, count, previous=history)
            stored = len(pl.read_parquet(history))
        plain = table[:0]
        for batch in batches:
            plain = kept_rows(task, pl.concat([plain, batch]), count)
        loss = loss_of(task, carried)
        row(
            *(name, f"{at_once:.4g}", f"{loss:.4g}", f"{loss / at_once - 1:+.1%}"),
            *(f"{stored / len(table):.0%}", f"{loss_of(task, plain) / at_once - 1:+.1%}"),
        )


def weeks(folder: Path, table: pl.DataFrame, time: str) -> list[Path]:
    parts = table.sort(time, maintain_order=True).partition_by(time)
    for nth, part in enumerate(parts):
        part.write_parquet(folder / f"{nth}.parquet")
    return [folder / f"{nth}.parquet" for nth in range(len(parts))]


def window_loss(keep: str = "6000", seeds: str = "5") -> None:
    """walmart_sales a week at a time, with a window of a year. A fifth of its rows test."""
    header("seed", "RMSE, fresh", "in weekly batches", "over", "random rows", "rows stored")
    table = pl.read_parquet(Path(os.environ["CORESIFT_DATA"]) / "varied/walmart_sales.parquet")
    table = table.cast({"Type": pl.Enum(["A", "B", "C"])})
    is_test = pl.Series(np.random.default_rng(0).random(len(table)) < 0.2)
    is_recent = pl.col("Date") > pl.col("Date").max().dt.offset_by("-1y")
    table, test, target = (
        table.filter(~is_test),
        table.filter(is_test, is_recent),
        table.columns[-1],
    )

    def loss(kept: pl.DataFrame) -> float:
        X, X_test = (
            own.drop(target).select(pl.all().to_physical().cast(float)) for own in (kept, test)
        )
        model = LGBMRegressor(**NATIVE_BOOSTING, verbose=-1).fit(X.to_numpy(), kept[target])
        return root_mean_squared_error(test[target], model.predict(X_test.to_numpy()))

    figures = []
    options = {"keep": int(keep), "model": "lightgbm", "holdout": 0, "time": "Date", "window": "1y"}
    with tempfile.TemporaryDirectory() as folder:
        *earlier, last = weeks(Path(folder), table, "Date")
        history = Path(folder) / "history"
        for path in earlier:
            # A year of this table is stored whole, so only the last week's method matters.
            size = min(int(keep), pq.read_metadata(path).num_rows * (earlier.index(path) + 1))
            select(path, previous=history, **options | {"keep": size, "method": "random"})
        for seed in range(int(seeds)):
            own = shutil.copy(history, f"{folder}/{seed}")
            carried = loss(select(last, previous=own, random_state=seed, **options).rows)
            fresh = loss(select(table, random_state=seed, **options).rows)
            random = loss(table.filter(is_recent).sample(int(keep), seed=seed))
            figures.append((fresh, carried))
            stored = f"{pq.read_metadata(own).num_rows:,}"
            row(
                seed,
                f"{fresh:.0f}",
                f"{carried:.0f}",
                f"{carried / fresh - 1:+.1%}",
                f"{random:.0f}",
                stored,
            )
    fresh, carried = np.mean(figures, axis=0)
    row("mean", f"{fresh:.0f}", f"{carried:.0f}", f"{carried / fresh - 1:+.1%}", "", "")


def window_speed(*sizes: str) -> None:
    """A 53rd week of 200,000 rows with a window of 52, beside a fresh selection from them all."""
    header("kept", "processor seconds, fresh", "a week's run", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        for week in range(53):
            moments = (week + np.random.default_rng(week).random(WEEK_ROWS)) * 7 * 86400
            batch = generated(week, WEEK_ROWS).insert_column(
                0, pl.from_epoch(pl.Series("at", moments).sort().cast(int), "s")
            )
            (Path(folder) / "lake").mkdir(exist_ok=True)
            batch.write_parquet(f"{folder}/lake/{week}.parquet")
        *earlier, last = (f"{folder}/lake/{week}.parquet" for week in range(53))
        for keep in sizes or (2000, KEPT_ROWS):
            options = "--model", "boosting", "--keep", keep, "--time", "at", "--window", "52w"
            options += "-o", f"{folder}/kept.parquet"
            history = "--previous", f"{folder}/history-{keep}"
            run_command(*earlier, *options, *history, "--holdout", 0)
            week, fresh = (
                run_command(last, *options, *history)[1],
                run_command(f"{folder}/lake", *options)[1],
            )
            row(keep, f"{fresh:.1f}", f"{week:.1f}", f"{week / fresh:.2f}")


def dask() -> None:
    """Two workers on loopback, of which one is killed while it reads."""
    options = "--model", "boosting", "--keep", KEPT_ROWS, "--holdout", 0, "-o"
    run_command(hive_lake(1), *options, FOLDER / "local.parquet")
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **where) as cluster:

        def kill_one() -> None:
            # Opening and counting take a task for each file.
            while (
                cluster.scheduler.n_tasks < 2 * FILES + 1
                or len(cluster.scheduler.tasks) > FILES / 2
            ):
                time.sleep(0.05)
            psutil.Process(cluster.workers[0].pid).kill()
            print("Killed a worker.")

        threading.Thread(target=kill_one, daemon=True).start()
        address = cluster.scheduler_address
        run_command(hive_lake(1), *options, FOLDER / "dask.parquet", "--scheduler", address)
    local, remote = (pl.read_parquet(FOLDER / f"{own}.parquet") for own in ("local", "dask"))
    print("The same rows:", local.equals(remote))


if __name__ == "__main__":
    common.run_sections(
        scale, random_samples, small_parts, dask, worth, growing, window_loss, window_speed
    )
