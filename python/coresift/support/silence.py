"""Silencing the warnings of trial fits, which say nothing about the result.

Python's warning filters belong to the process, and scikit-learn saves and restores them in every
fit. With several threads, a filter of ours can thus be put back after we removed it. So ours only
matches in a thread that is inside `no_warnings`.
"""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar


class _SavedFilters:
    """The first thread in saves the filters, and the last one out restores them."""

    def __init__(self) -> None:
        self._undo, self._users = ExitStack(), 0
        self._renew_lock()
        if hasattr(os, "register_at_fork"):
            # The thread that holds the lock at a fork does not exist in the child.
            os.register_at_fork(after_in_child=self._renew_lock)

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(warnings.catch_warnings())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()


_saved_filters = _SavedFilters()
_is_silent = ContextVar("is_silent", default=False)


class _MatchesWhileSilent(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_silent.get()


class _Silenced(Warning, metaclass=_MatchesWhileSilent):
    pass


@contextmanager
def no_warnings() -> Iterator[None]:
    token = _is_silent.set(True)
    try:
        with _saved_filters:
            warnings.simplefilter("ignore", _Silenced)
            yield
    finally:
        _is_silent.reset(token)
