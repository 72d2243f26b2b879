"""The progress bar, and the limits on time and evaluations that drive it in a search."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

Progress = Callable[[float], None]


@contextmanager
def progress_bar(label: str, verbose: bool) -> Iterator[Progress]:
    """Yield a function to call with the finished share of the work."""
    layout = "{desc} {percentage:3.0f}%|{bar:30}| {elapsed}, {remaining} left"
    with tqdm(desc=label, total=1.0, bar_format=layout, disable=not verbose, smoothing=0) as bar:

        def show(share: float) -> None:
            bar.update(max(0.0, min(share, 1.0) - bar.n))

        yield show
        show(1.0)


def part_of(progress: Progress, start: float, end: float) -> Progress:
    return lambda share: progress(start + share * (end - start))


class Deadline:
    """A time limit that starts now. `was_missed` tells whether anyone was told to hurry."""

    def __init__(self, seconds: float | None = None, whole: "Deadline | None" = None) -> None:
        self.seconds = math.inf if seconds is None else seconds
        self.was_missed = False
        self._start, self._whole = time.monotonic(), whole

    @property
    def is_set(self) -> bool:
        return self.seconds < math.inf

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def seconds_left(self) -> float:
        return self.seconds - self.elapsed

    def is_late(self, needed: float = 0) -> bool:
        """Whether a step of `needed` seconds would end too late. The caller then skips it."""
        if is_late := self.seconds_left <= needed:
            self.miss()
        return is_late

    def part(self, share: float) -> "Deadline":
        """A limit for one stage, with this share of the time that is left."""
        return Deadline(max(self.seconds_left * share, 1e-9), self)

    def miss(self) -> None:
        self.was_missed = True
        if self._whole:
            self._whole.miss()


class Budget:
    """Counts evaluations against a limit, and heeds a deadline too."""

    def __init__(self, evaluations: int, deadline: Deadline, progress: Progress) -> None:
        self.limit, self.deadline, self.progress = evaluations, deadline, progress
        self.spent = 0
        self._timed_out = False

    @property
    def share(self) -> float:
        """How much of the nearer limit is used.

        The clock only counts after a quarter of the time, so a generous limit changes no result.
        """
        elapsed = self.deadline.elapsed / self.deadline.seconds
        return max(self.spent / self.limit, elapsed if elapsed > 0.25 else 0)

    @property
    def left(self) -> int:
        """Evaluations that may still start. The first batch always may."""
        return 0 if self._timed_out else max(0, self.limit - self.spent)

    def spend(self, evaluations: int, next_seconds: float = 0) -> None:
        self.spent += evaluations
        self._timed_out = self.spent < self.limit and self.deadline.is_late(next_seconds)
        self.progress(self.share)

    def batch(self, most: int) -> int:
        """Up to `most` evaluations, and few enough to end near the deadline."""
        if self.deadline.is_set:
            rate = self.spent / max(self.deadline.elapsed, 1e-9)
            in_time = rate * self.deadline.seconds_left / 2
            most = min(most, 4 + int(min(max(in_time, 0), self.spent)))
        return min(most, self.left)
