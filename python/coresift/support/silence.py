"""Silencing the warnings and the printing of trial fits, which say nothing about the result.

Python's warning filters and its standard output belong to the process, and scikit-learn saves and
restores the filters in every fit. With several threads, a hook of ours can thus be put back after
we removed it. So ours only act in a thread that asked for them.
"""

import ctypes
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from contextvars import ContextVar
from functools import partial
from typing import Any

_is_silent = ContextVar("is_silent", default=False)
_is_muted = ContextVar("is_muted", default=False)
_shown: ContextVar[set[str] | None] = ContextVar("shown", default=None)


class _Output:
    """Stands for standard output, and drops what a muted thread writes."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return len(text) if _is_muted.get() or self._stream is None else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _show_once(show: Any, message: Warning | str, *details: Any, **more: Any) -> None:
    if (shown := _shown.get()) is None or str(message) not in shown:
        show(message, *details, **more)
    if shown is not None:
        shown.add(str(message))


class _Hooks:
    """The first thread in installs the hooks, and the last one out removes them."""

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
                self._undo.enter_context(redirect_stdout(_Output(sys.stdout)))
                warnings.showwarning = partial(_show_once, warnings.showwarning)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()


_hooks = _Hooks()


class _MatchesWhileSilent(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _is_silent.get()


class _Silenced(Warning, metaclass=_MatchesWhileSilent):
    pass


@contextmanager
def _hooked(switch: ContextVar[Any], value: Any) -> Iterator[None]:
    token = switch.set(value)
    try:
        with _hooks:
            yield
    finally:
        switch.reset(token)


@contextmanager
def restored_filters() -> Iterator[None]:
    """For calls into scikit-learn. Its threads restore each other's filters, in any order."""
    with _hooks:
        yield


@contextmanager
def no_warnings() -> Iterator[None]:
    with _hooked(_is_silent, True):
        warnings.simplefilter("ignore", _Silenced)
        yield


def no_repeated_warnings() -> AbstractContextManager[None]:
    """Python shows a warning once too, but forgets whenever scikit-learn touches the filters."""
    shown = _shown.get()
    return _hooked(_shown, set() if shown is None else shown)


def no_printing() -> AbstractContextManager[None]:
    """Drop what this thread prints through Python."""
    return _hooked(_is_muted, True)


@contextmanager
def no_standard_output() -> Iterator[None]:
    """Drop all that the process prints, also from C, and all that its new workers print."""
    sys.stdout.flush()
    saved = os.dup(1)
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            # C would otherwise empty its own buffer later, into the real output.
            ctypes.CDLL("ucrtbase" if os.name == "nt" else None).fflush(None)
            os.dup2(saved, 1)
            os.close(saved)
