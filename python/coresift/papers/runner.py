"""Runs the cells that a folder lacks."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from tqdm import tqdm

from coresift.papers.folder import Folder, Stage
from coresift.support.silence import no_warnings
from coresift.support.workers import Failure, Job, Workers

Key = tuple[Any, ...]


def seed_of(*identity: object) -> int:
    """A seed that depends on nothing else, such as the order of the cells or their worker."""
    return int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()[:4]) >> 1


@dataclass(frozen=True)
class Runner:
    folder: Folder
    workers: Workers
    verbose: bool

    def run(self, stage: Stage, cells: Mapping[Key, Job | Failure]) -> dict[Key, dict[str, Any]]:
        """All the stage's stored cells. A job returns its cell's values. Failures are retried."""
        stored = self.folder.read(stage).filter(pl.col("error").is_null())
        done = set(stored.select(list(stage.keys)).iter_rows())
        missing = {key: job for key, job in cells.items() if key not in done}
        keys = [key for key, job in missing.items() if isinstance(job, Job)]
        jobs = [
            Job(_timed, (job.function, *job.arguments))
            for job in missing.values()
            if isinstance(job, Job)
        ]
        for key, job in missing.items():
            if isinstance(job, Failure):
                self._record(stage, key, job)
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
