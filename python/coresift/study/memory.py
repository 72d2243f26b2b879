"""What the studies of one table remember, so that nothing is fitted twice."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.learners.fits import Fit, Scores
from coresift.learners.teaching import Lesson, Teacher
from coresift.problem import Problem
from coresift.support.tasks import Task, Tasks

Value = TypeVar("Value")


class Taught(NamedTuple):
    teacher: Teacher
    known: Indices
    """The rows whose targets it learnt."""
    lesson: Lesson


class Memory:
    """Rows are positions in `problem`. A model lives only as long as someone holds its `Fit`."""

    def __init__(self, problem: Problem, threads: int) -> None:
        self.problem, self.tasks, self.lock = problem, Tasks(threads), threading.RLock()
        self.fits: WeakValueDictionary[bytes, Fit] = WeakValueDictionary()
        self.trials: dict[bytes, Task[Scores]] = {}
        self.offered: Fit | None = None
        self.lessons: list[Taught] = []
        self._values: dict[Hashable, Any] = {}
        self._places = np.empty(problem.positions.max() + 1, np.intp)
        self._places[problem.positions] = np.arange(len(problem))

    def rows_of(self, part: Problem) -> Indices:
        return self._places[part.positions]

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Two threads may both make it, and then get the same."""
        if key not in self._values:
            self._values.setdefault(key, make())
        return self._values[key]
