"""`coresift select` on tables in Parquet parts."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from distributed import LocalCluster

import common
from common import header, row


def select(*arguments: object) -> tuple[float, float, str, str]:
    """Seconds, the peak gigabytes of all child processes together, and the verdict's scores."""
    command = [sys.executable, "-m", "coresift", "select", *map(str, arguments)]
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(
                    peak,
                    sum(
                        child.memory_info().rss
                        for child in psutil.Process().children(recursive=True)
                    ),
                )
            time.sleep(0.1)
        log.seek(0)
        said = log.read()
    if not (scores := re.search(r"kept rows +(\d\S*).*\n.*samples of \S+ +(\S+ ± \S+)", said)):
        sys.exit(said)
    return time.perf_counter() - start, peak / 1e9, scores[1], scores[2]


def scale() -> None:
    """Ten million rows of ten features and three classes, in 40 files, down to 10,000."""
    header("run", "seconds", "peak GB", "F1", "random samples' F1")
    with tempfile.TemporaryDirectory() as folder:
        for part in range(40):
            rng = np.random.default_rng(part)
            X = rng.normal(size=(250_000, 4)) @ np.random.default_rng(0).normal(size=(4, 10))
            y = np.digitize(np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 4, [-0.5, 0.5])
            X += rng.normal(0, 0.05, X.shape)
            pl.DataFrame(X).with_columns(target=y).write_parquet(f"{folder}/part-{part:02}.parquet")
        outputs = []
        for label in ("local", "two Dask workers"):
            options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
            with (
                nullcontext()
                if label == "local"
                else LocalCluster(n_workers=2, **options) as cluster
            ):
                outputs.append(Path(folder) / f"{label}.csv")
                where = ["--scheduler", cluster.scheduler_address] if cluster else []
                seconds, peak, *scores = select(folder, "--keep", 10_000, "-o", outputs[-1], *where)
            row(label, f"{seconds:.0f}", f"{peak:.1f}", *scores)
        print("\nThe same rows:", outputs[0].read_bytes() == outputs[1].read_bytes())


def cost() -> None:
    """covertype down to 5,000 rows, with the default model."""
    covertype = common.dataset("covertype")
    table = (
        pl.DataFrame(covertype.X)
        .with_columns(target=covertype.y)
        .sort("target", maintain_order=True)
    )
    header("covertype, sorted by class", "seconds", "F1", "random samples' F1")
    with tempfile.TemporaryDirectory() as folder:
        table.write_parquet(f"{folder}/whole.parquet")
        for nth, part in enumerate(table.iter_slices(50_000)):
            part.write_parquet(f"{folder}/part-{nth:02}.parquet")
        for label, name in (("one file", "whole"), ("12 parts", "part-*")):
            seconds, _, *scores = select(f"{folder}/{name}.parquet", "--keep", 5000)
            row(label, f"{seconds:.0f}", *scores)


if __name__ == "__main__":
    common.run_sections(scale, cost)
