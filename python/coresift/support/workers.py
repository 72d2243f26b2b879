"""Independent jobs on local processes or threads, or on a Dask cluster, one thread each."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, NamedTuple

import psutil
from joblib import Parallel, delayed

from coresift.support.extras import require
from coresift.support.silence import no_warnings
from coresift.support.threads import count_threads, is_child_process, limited_libraries
from coresift.support.wording import in_terms_of_options, is_command_line

CONNECT_SECONDS = 10
# A cluster that loses all its workers has this long to replace them.
REPLACE_SECONDS = 60
WATCH_SECONDS = 0.2


class Job(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class Failure(NamedTuple):
    """Stands for an exception, which might not survive pickling."""

    kind: str
    message: str


class Workers(ABC):
    def share(self, value: Any) -> Any:
        """A stand-in for a large argument of many jobs, so that it is sent once."""
        # joblib maps large arrays into its workers' memory by itself.
        return value

    @abstractmethod
    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        """Each job's position and its result or `Failure`, as they finish."""


@contextmanager
def open_workers(
    scheduler: str | None, n_jobs: int | None, in_threads: bool = False
) -> Iterator[Workers]:
    """Local jobs that release Python's lock can run `in_threads`, and so share their memory."""
    if scheduler is None:
        yield _Local(count_threads(n_jobs), in_threads)
    else:
        with _connected(scheduler) as client:
            yield _Cluster(client)


def on_each_worker(scheduler: str, job: Job) -> dict[str, Any]:
    """Its result, by the Dask worker's address."""
    with _connected(scheduler) as client:
        return client.run(job.function, *job.arguments)


@contextmanager
def _connected(scheduler: str) -> Iterator[Any]:
    """A client of a cluster that has workers, and this version of coresift everywhere."""
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        _wait_for_a_worker(client, CONNECT_SECONDS)
        # A function of the standard library, which they can load even if they lack coresift.
        found = client.run(version, "coresift", on_error="return")
        found = {f"worker at {address}": own for address, own in found.items()}
        try:
            found[f"scheduler at {scheduler}"] = client.run_on_scheduler(version, "coresift")
        except ImportError as error:
            found[f"scheduler at {scheduler}"] = error
        for place, own in found.items():
            if own != (wanted := version("coresift")) and not isinstance(own, OSError):
                has = f"coresift {own}" if isinstance(own, str) else "no coresift"
                raise OSError(f"the Dask {place} has {has}; install coresift {wanted} there")
        yield client


def _wait_for_a_worker(client: Any, seconds: float) -> None:
    end = time.monotonic() + seconds
    while not client.nthreads():
        if time.monotonic() > end:
            raise OSError(
                f"the Dask scheduler at {client.scheduler.address} has had no workers for "
                f"{seconds:g} s; start some with `dask worker {client.scheduler.address}`"
            )
        time.sleep(WATCH_SECONDS)


def process_options() -> dict[str, Any]:
    """For joblib's `Parallel`: workers that end when this process does, however it ends."""
    if is_child_process():
        return {"backend": "threading"}
    return {"initializer": _end_with, "initargs": (os.getpid(),)}


def _end_with(owner: int) -> None:
    parent = os.getppid()

    def watch() -> None:
        # An orphan gets a new parent, except on Windows.
        while os.getppid() == parent and psutil.pid_exists(owner):
            time.sleep(WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _attempt(
    position: int, names_options: bool, function: Callable[..., Any], *arguments: Any
) -> tuple[int, Any]:
    is_set = names_options == is_command_line()
    try:
        with limited_libraries(), nullcontext() if is_set else in_terms_of_options(names_options):
            return position, function(*arguments)
    except Exception as error:
        return position, Failure(type(error).__name__, str(error))


@dataclass
class _Local(Workers):
    processes: int
    in_threads: bool

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        waiting = dict(enumerate(jobs))
        while waiting:
            try:
                yield from self._drain(waiting, list(waiting))
            except BrokenExecutor:
                # A process died, and took the pool with it. The first jobs waiting were running.
                for suspect in list(waiting)[: self.processes]:
                    try:
                        yield from self._drain(waiting, [suspect])
                    except BrokenExecutor:
                        del waiting[suspect]
                        yield suspect, Failure("Crash", "its process died, perhaps out of memory")

    def _drain(self, waiting: dict[int, Job], positions: list[int]) -> Iterator[tuple[int, Any]]:
        jobs, names_options = ((nth, waiting[nth]) for nth in positions), is_command_line()
        attempt = delayed(_attempt)
        calls = [attempt(nth, names_options, job.function, *job.arguments) for nth, job in jobs]
        options = {"backend": "threading"} if self.in_threads else process_options()
        pool = Parallel(self.processes, return_as="generator_unordered", batch_size=1, **options)
        for position, result in pool(calls):
            del waiting[position]
            yield position, result


@dataclass
class _Cluster(Workers):
    client: Any

    def share(self, value: Any) -> Any:
        # A task rather than `scatter`: the scheduler can then restore it when a worker dies.
        with no_warnings():
            return self.client.submit(_same, value, pure=False)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        killed = require("distributed", "dask").KilledWorker
        executor = self.client.get_executor(pure=False)
        with no_warnings():
            waiting = {
                executor.submit(_attempt, nth, is_command_line(), job.function, *job.arguments): nth
                for nth, job in enumerate(jobs)
            }
        while waiting:
            _wait_for_a_worker(self.client, REPLACE_SECONDS)
            with suppress(TimeoutError):
                for future in as_completed(waiting, timeout=1):
                    position = waiting.pop(future)
                    if isinstance(error := future.exception(), killed):
                        yield position, Failure("Crash", "it killed several Dask workers")
                    elif error:
                        raise OSError(f"the Dask cluster failed: {error!r}") from error
                    else:
                        yield future.result()


def _same(value: Any) -> Any:
    return value
