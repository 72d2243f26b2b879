"""Independent pieces of work, side by side on threads, within the free memory."""

import contextvars
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from sklearn import config_context, get_config

from coresift.support.memory import free_bytes

Value = TypeVar("Value")


class Task(Generic[Value]):
    """It runs under the settings of the thread that made it.

    `size` is the memory that it needs in bytes, and larger tasks start first. One that `is_aside`
    waits for all others, since nothing is held up by it yet.
    """

    value: Value

    def __init__(self, work: Callable[[], Value], size: float = 0, is_aside: bool = False) -> None:
        self.size, self.is_aside, self.is_done = size, is_aside, False
        self.error: BaseException | None = None
        self._work: Any = work
        self._context, self._settings = contextvars.copy_context(), get_config()

    def run(self) -> None:
        with config_context(**self._settings):
            self.value = self._context.run(self._work)

    def end(self, error: BaseException | None) -> None:
        # The work may refer to large objects.
        self.error, self.is_done, self._work = error, True, None


class Tasks:
    """A thread that waits for tasks runs them too, so `threads` counts the caller's.

    The other threads only live while there is work, so none outlives a job or meets a fork.
    """

    def __init__(self, threads: int) -> None:
        self.threads, self._helpers, self._is_ending = threads, 0, False
        self._waiting: list[Task[Any]] = []
        self._running: list[Task[Any]] = []
        self._changed, self._thread = threading.Condition(), threading.local()
        self._aside: list[tuple[float, float, float]] = []
        # The other half is for the caller's own work, and for errors in the tasks' sizes.
        self._room = free_bytes() / 2 if threads > 1 else 0

    @property
    def spare_threads(self) -> int:
        """For work of the caller's own."""
        return self.threads - self._helpers

    def start(self, tasks: Sequence[Task[Any]]) -> None:
        with self._changed:
            self._waiting += tasks
            if self._is_ending:
                self._cancel()
                return
            self._waiting.sort(key=lambda task: (task.is_aside, -task.size))
            for _ in range(min(len(tasks), self.spare_threads - 1)):
                self._helpers += 1
                threading.Thread(target=self._help, daemon=True).start()
            self._changed.notify_all()

    def results(self, tasks: Sequence[Task[Value]]) -> list[Value]:
        """Of tasks that were started."""
        self._work_until(lambda: all(task.is_done for task in tasks), tasks)
        for task in tasks:
            if task.error:
                raise task.error
        return [task.value for task in tasks]

    def finish(self) -> None:
        """Return when no task is left."""
        self._work_until(lambda: not (self._waiting or self._running), ())

    @contextmanager
    def ending(self) -> Iterator[None]:
        """Afterwards, tasks that have not begun are dropped. Only Ctrl-C waits for no others."""
        try:
            yield
        finally:
            self._is_ending = True
            self._cancel()
            if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
                self.finish()
                self._is_ending = False

    def seconds_aside(self, until: float) -> float:
        """The processor time that finished tasks aside had used by this `time.monotonic`."""
        return sum(
            used * min(max(until - start, 0) / (end - start or 1), 1)
            for start, end, used in self._aside
        )

    def _cancel(self) -> None:
        with self._changed:
            for task in self._waiting:
                task.end(CancelledError())
            self._waiting.clear()
            self._changed.notify_all()

    def _work_until(self, is_over: Callable[[], bool], own: Sequence[Task[Any]]) -> None:
        """Its `own` tasks come first. Of any others it takes only small ones, to be back soon."""
        while True:
            with self._changed:
                if is_over():
                    return
                wanted = [task for task in self._waiting if task in own]
                # A task without a size starts others, and may wait for this thread's.
                most = max((task.size for task in own if not task.is_done), default=0) / 2
                others = [one for one in reversed(self._waiting) if not own or 0 < one.size <= most]
                if (task := self._take(wanted or others)) is None:
                    self._changed.wait(0.1)
                    continue
            self._run(task)

    def _help(self) -> None:
        while True:
            with self._changed:
                while (task := self._take(self._waiting)) is None and self._waiting:
                    self._changed.wait()
                if task is None:
                    self._helpers -= 1
                    return
            self._run(task)

    def _take(self, tasks: list[Task[Any]]) -> Task[Any] | None:
        used = sum(task.size for task in self._running)
        task = next((task for task in tasks if not used or used + task.size <= self._room), None)
        if task:
            self._waiting.remove(task)
            self._running.append(task)
        return task

    def _run(self, task: Task[Any]) -> None:
        was_aside, start = getattr(self._thread, "is_aside", False), time.monotonic()
        self._thread.is_aside, used = was_aside or task.is_aside, time.thread_time()
        failure = None
        try:
            task.run()
        except BaseException as error:
            failure = error
            if not isinstance(error, Exception):
                self._cancel()
                raise
        finally:
            self._thread.is_aside = was_aside
            with self._changed:
                if task.is_aside and not was_aside:
                    self._aside.append((start, time.monotonic(), time.thread_time() - used))
                self._running.remove(task)
                task.end(failure)
                self._changed.notify_all()
