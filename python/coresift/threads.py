"""Process-wide settings that we change while we work, and then restore."""

import functools
import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_IMPORTING_PROCESS = os.getpid()


_blas_owner, _silence_owner = threading.Lock(), threading.Lock()


@contextmanager
def _unless_held(
    owner: "threading.Lock", context: Callable[[], AbstractContextManager[object]]
) -> Iterator[None]:
    """One thread at a time changes a setting, or a later one would restore the changed value."""
    with ExitStack() as stack:
        if owner.acquire(blocking=False):
            stack.callback(owner.release)
            stack.enter_context(context())
        yield


@functools.lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is only repeated after an import."""
    return ThreadpoolController()


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread.

    Their idle threads spin and slow ours down, their sums can depend on the thread count, and
    OpenMP's threads hang in a forked child.
    """
    libraries = _libraries(len(sys.modules))
    with (
        _unless_held(_blas_owner, lambda: libraries.select(user_api="blas").limit(limits=1)),
        libraries.select(user_api="openmp").limit(limits=1),
    ):
        yield


def is_child_process() -> bool:
    """A forked child inherits joblib's pool without the threads that serve it, and would hang."""
    return os.getpid() != _IMPORTING_PROCESS or multiprocessing.parent_process() is not None


def no_warnings() -> AbstractContextManager[None]:
    """For trial fits, whose warnings say nothing about the result."""
    return _unless_held(_silence_owner, lambda: warnings.catch_warnings(action="ignore"))
