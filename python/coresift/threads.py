"""Keeps other libraries' threads out of our way."""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_blas_limit = ExitStack()
_users = 0


@functools.lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is only repeated after an import."""
    return ThreadpoolController()


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread.

    Their idle threads spin and slow ours down, and their sums can depend on the thread count.
    BLAS's limit is shared by the whole process, so the last Python thread to leave restores it.
    """
    global _users
    libraries = _libraries(len(sys.modules))
    with _lock:
        if not _users:
            _blas_limit.enter_context(libraries.select(user_api="blas").limit(limits=1))
        _users += 1
    try:
        with libraries.select(user_api="openmp").limit(limits=1):
            yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _blas_limit.close()
