"""How many threads we use, and how many other libraries may use meanwhile."""

import functools
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from coresift.support.silence import restored_filters
from coresift.support.thread_limits import thread_limit

MOST_THREADS = 256
_IMPORTING_PROCESS = os.getpid()


def count_threads(n_jobs: int | None) -> int:
    """`None` is every core, capped by OMP_NUM_THREADS. Negative values count as in joblib."""
    if n_jobs is None:
        cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
        return min(_usable_cores(), int(cap) if cap.isdecimal() and int(cap) else sys.maxsize)
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, got {n_jobs!r}")
    return min(int(n_jobs), MOST_THREADS) if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)


@functools.cache
def _usable_cores() -> int:
    # joblib knows about affinity masks and container quotas, but is slow to import and to ask.
    import joblib

    return joblib.cpu_count()


@contextmanager
def limited_libraries(threads: int = 1) -> Iterator[None]:
    """Limit BLAS and OpenMP, by default to one thread.

    Their idle threads spin and slow ours down, their sums can depend on the thread count, and
    OpenMP's threads hang in a forked child. The warning filters that libraries change meanwhile
    are restored too.
    """
    with thread_limit(threads), restored_filters():
        yield


def threads_for_libraries(n_jobs: int | None) -> int:
    """OpenMP's threads hang in a forked child, so an estimator only gets one there."""
    return 1 if is_child_process() else count_threads(n_jobs)


def in_threads(work: Callable[[Any], Any], items: Sequence[Any], n_jobs: int | None) -> list[Any]:
    """For work that releases Python's lock. Unlike OpenMP's threads, these never spin."""
    # Imported here because they are slow to import.
    from joblib import Parallel, delayed
    from sklearn import config_context, get_config

    if (threads := min(count_threads(n_jobs), len(items))) == 1:
        return [work(item) for item in items]
    settings = get_config()

    # scikit-learn's own `Parallel` would empty the process's warning filters for each item.
    def run(item: Any) -> Any:
        with config_context(**settings), limited_libraries():
            return work(item)

    return Parallel(threads, backend="threading")(map(delayed(run), items))


def is_child_process() -> bool:
    """A forked child inherits joblib's pool without the threads that serve it, and would hang."""
    return os.getpid() != _IMPORTING_PROCESS or multiprocessing.parent_process() is not None
