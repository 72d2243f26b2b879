"""Who reads a table's parts: a Dask scheduler's workers, or else threads."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from tqdm import tqdm

from coresift.files.lake.addresses import is_remote, reading, without_secrets
from coresift.files.lake.storage import File
from coresift.support.workers import Failure, Job, on_each_worker, open_workers


class Readers(NamedTuple):
    scheduler: str | None = None
    n_jobs: int | None = None
    shows_progress: bool = False

    def each(self, label: str, work: Callable[..., Any], items: Sequence[Any], *more: Any) -> Any:
        """A list of ``work(item, *more)``, in the items' order."""
        results: list[Any] = [None] * len(items)
        with open_workers(self.scheduler, self.n_jobs, in_threads=True) as workers:
            outcomes = workers.run([Job(work, (item, *more)) for item in items])
            for nth, outcome in tqdm(
                outcomes, label, len(items), False, unit="part", disable=not self.shows_progress
            ):
                if isinstance(outcome, Failure):
                    kind = "" if outcome.kind == "ValueError" else f"{outcome.kind} in a part: "
                    raise ValueError(without_secrets(kind + outcome.message))
                results[nth] = outcome
        # Arrow's allocator would hold on to the partitions' memory while the pool is worked on.
        pa.default_memory_pool().release_unused()
        return results

    def check_visible(self, addresses: list[str]) -> None:
        if not self.scheduler:
            return
        for worker, problem in on_each_worker(self.scheduler, Job(_unseen, (addresses,))).items():
            if problem:
                raise ValueError(
                    f"the Dask worker at {worker} {problem}; every worker needs the same paths, "
                    "and its own credentials for an object store"
                )


def _unseen(addresses: list[str]) -> str | None:
    for address in addresses:
        if not is_remote(address) and not os.access(address, os.R_OK):
            return f"cannot see {address}"
    try:
        for address in [own for own in addresses if is_remote(own)][:1]:
            with reading(address):
                File.at(address)
    except ValueError as error:
        return str(error)
    return None
