"""Process-wide settings that we change while we work, and restore however many threads do."""

import functools
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from threadpoolctl import ThreadpoolController


class _Shared:
    """A context that the first thread enters and the last one leaves."""

    def __init__(self) -> None:
        self._lock, self._stack, self._users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def hold(self, context: Callable[[], AbstractContextManager[object]]) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._stack.enter_context(context())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._stack.close()


_blas_limit, _silence = _Shared(), _Shared()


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
        _blas_limit.hold(lambda: libraries.select(user_api="blas").limit(limits=1)),
        libraries.select(user_api="openmp").limit(limits=1),
    ):
        yield


def no_warnings() -> AbstractContextManager[None]:
    """For trial fits, whose warnings say nothing about the result."""
    return _silence.hold(lambda: warnings.catch_warnings(action="ignore"))
