"""Limits on BLAS and OpenMP that hold while several threads set and lift them."""

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from threadpoolctl import OpenBLASController, get_cached_controller

ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
BLAS_THREADING_SINGLE_THREADED = 1


def _is_shared(library: Any) -> bool:
    """Whether threadpoolctl sets its limit for the process, rather than for the calling thread."""
    if library.user_api == "openmp":
        return library.prefix == "vcomp"
    if library.internal_api == "openblas":
        return library.threading_layer != "openmp"
    return library.internal_api != "mkl"


class _SharedLimit:
    """The lowest limit that any thread wants holds, and the last thread out restores the old."""

    def __init__(self) -> None:
        self._wanted: list[int] = []
        self._before: dict[str, tuple[Any, int]] = {}
        self._renew_lock()
        if hasattr(os, "register_at_fork"):
            # The thread that holds the lock at a fork does not exist in the child.
            os.register_at_fork(after_in_child=self._renew_lock)

    @contextmanager
    def __call__(self, libraries: list[Any], threads: int) -> Iterator[None]:
        with self._lock:
            for library in libraries:
                self._before.setdefault(library.filepath, (library, library.num_threads))
            self._wanted.append(threads)
            self._apply()
        try:
            yield
        finally:
            with self._lock:
                self._wanted.remove(threads)
                self._apply()

    def _apply(self) -> None:
        for library, before in self._before.values():
            if library.num_threads != (threads := min(self._wanted, default=before)):
                library.set_num_threads(threads)
        # threadpoolctl would otherwise ignore every other thread for as long as this one lives.
        OpenBLASController.clear_controlling_thread()
        if not self._wanted:
            self._before.clear()

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()


_shared_limit = _SharedLimit()


@functools.cache
def _accelerate() -> Any:
    """Apple's BLAS, which threadpoolctl does not know. Its threads can be set from macOS 15."""
    library = ctypes.CDLL(ACCELERATE) if sys.platform == "darwin" else None
    return library if hasattr(library, "BLASSetThreading") else None


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    libraries = get_cached_controller().lib_controllers
    with ExitStack() as undo:
        undo.enter_context(_shared_limit([own for own in libraries if _is_shared(own)], threads))
        for library in libraries:
            if not _is_shared(library):
                undo.callback(library.set_num_threads, library.num_threads)
                library.set_num_threads(threads)
        # It takes only one thread or its own choice, and for the calling thread.
        if threads == 1 and (accelerate := _accelerate()):
            undo.callback(accelerate.BLASSetThreading, accelerate.BLASGetThreading())
            accelerate.BLASSetThreading(BLAS_THREADING_SINGLE_THREADED)
        yield
