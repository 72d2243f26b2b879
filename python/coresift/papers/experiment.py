"""One experiment, which runs the cells that its folder lacks."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl
from tqdm import tqdm

from coresift.papers.datasets.dataset import Dataset
from coresift.papers.folder import Folder, Stage
from coresift.support.silence import no_warnings
from coresift.support.workers import Failure, Job, Workers

Key = tuple[Any, ...]
Jobs = dict[Key, Job | Failure]
Outcomes = dict[Key, dict[str, Any]]


def seed_of(*identity: object) -> int:
    """A seed that depends on nothing else, such as the order of the cells or their worker."""
    return int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()[:4]) >> 1


@dataclass(frozen=True)
class Experiment:
    datasets: list[Dataset]
    selectors: dict[str, Any]
    runs: int
    seed: int
    removed: list[int]
    max_time: float | None
    folder: Folder
    workers: Workers
    verbose: bool

    def run(self, stage: Stage, cells: Jobs) -> Outcomes:
        """All the stage's stored cells. A job returns its cell's values. Failures are retried."""
        stored = self.folder.read(stage).filter(pl.col("error").is_null())
        done, keys, jobs = set(stored.select(list(stage.keys)).iter_rows()), [], []
        for key in (key for key in cells if key not in done):
            if isinstance(job := cells[key], Failure):
                self._record(stage, key, job)
            else:
                keys.append(key)
                jobs.append(Job(_timed, (job.function, *job.arguments)))
        with tqdm(
            desc=stage.name,
            total=len(cells),
            initial=len(cells) - len(jobs),
            unit="cell",
            disable=not (self.verbose and cells),
            smoothing=0,
        ) as bar:
            for position, outcome in self.workers.run(jobs):
                self._record(stage, keys[position], outcome)
                bar.update()
        rows = self.folder.merge(stage).iter_rows(named=True)
        return {tuple(row[name] for name in stage.keys): row for row in rows}

    def _record(self, stage: Stage, key: Key, outcome: dict[str, Any] | Failure) -> None:
        values = {"error": ": ".join(outcome)} if isinstance(outcome, Failure) else outcome
        self.folder.add(stage, {**dict(zip(stage.keys, key, strict=True)), **values})


def _timed(function: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    # A cell has one thread, and its processor time does not depend on what else is running.
    start = time.thread_time()
    with no_warnings():
        values = function(*arguments)
    return {"seconds": time.thread_time() - start, **values}
