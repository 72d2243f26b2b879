"""The progress bar, and the budget that drives it in a search."""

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


class Budget:
    """Counts evaluations against a limit, and optionally seconds too."""

    def __init__(self, evaluations: int, seconds: float | None, progress: Progress) -> None:
        self.limit = evaluations
        self.spent = 0
        self.timed_out = False
        self._seconds = seconds
        self._progress = progress
        self._start = time.monotonic()

    @property
    def share(self) -> float:
        """How much of the nearer limit is used.

        The clock only counts after a quarter of the time, so a generous limit changes no result.
        """
        elapsed = self._time_share()
        return max(self.spent / self.limit, elapsed if elapsed > 0.25 else 0)

    @property
    def left(self) -> int:
        """Evaluations that may still start. The first batch always may."""
        return 0 if self.timed_out else max(0, self.limit - self.spent)

    def spend(self, evaluations: int) -> None:
        self.spent += evaluations
        self.timed_out = self.spent < self.limit and self.is_late()
        self._progress(self.share)

    def is_late(self, share: float = 1) -> bool:
        return self._time_share() >= share

    def seconds_left(self) -> float | None:
        return None if self._seconds is None else self._seconds * (1 - self._time_share())

    def batch(self, most: int) -> int:
        """Up to `most` evaluations, and few enough to end near the time limit."""
        if self._seconds is not None:
            elapsed = max(time.monotonic() - self._start, 1e-9)
            in_time = self.spent / elapsed * (self._seconds - elapsed) / 2
            most = min(most, 4 + int(min(max(in_time, 0), self.spent)))
        return min(most, self.left)

    def _time_share(self) -> float:
        return (time.monotonic() - self._start) / self._seconds if self._seconds else 0.0
