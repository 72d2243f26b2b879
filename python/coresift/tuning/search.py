"""The strategy: which settings to try next, and on which level. A setting is its position."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.support.progress import Deadline, Progress
from coresift.tuning.levels import Plan
from coresift.tuning.proposals import forecast
from coresift.tuning.space import Space

# Shares of the settings: those taken at random, those of the first round, and a batch.
RANDOM, FIRST_ROUND, BATCH = 0.36, 0.72, 0.1
# And in each of the two rounds, the trials on the middle level and the real ones.
MIDDLE, FINALISTS = 0.06, 0.02
# Settings that are tried side by side differ by this share of a parameter's range.
APART = 0.2
# Real losses that are closer than this share do not contradict the cheap ones.
TOLERANCE = 0.005

# A parameter's position, and 1 to raise it or -1 to lower it.
Move: TypeAlias = tuple[int, int]
# Tries settings on a level, and gives the level that each turned out to be on, and its loss.
Evaluate: TypeAlias = Callable[[list[int], int], Iterator[tuple[int, float]]]


class Search:
    """`steps` holds the highest level that each setting has reached, or else -1."""

    def __init__(self, space: Space, plan: Plan, evaluate: Evaluate) -> None:
        self._space, self._plan, self._evaluate = space, plan, evaluate
        self._real, self._limit = len(plan.levels) - 1, Deadline()
        self._losses = np.full((len(plan.levels), len(space.settings)), np.nan)
        self.steps = np.full(len(space.settings), -1)

    def run(self, deadline: Deadline, progress: Progress) -> None:
        count, has_present = self._space.count, self._space.has_present
        self._try([0], 0)
        if has_present:
            self._try([0], self._real)
        # Real trials take most of the time, so the first cheap ones may only have a part of it.
        self._limit = deadline.part(0.4 if self._real else 1)
        self._try(range(math.ceil(RANDOM * count)), 0)
        # The present setting takes a finalist's place, unless moves are to start from that one.
        spared = has_present and not self._plan.doubted
        audit = [(nth, side) for nth in self._plan.doubted for side in (-1, 1)]
        for settings, fewer, moves in ((FIRST_ROUND * count, spared, audit), (count, 0, [])):
            while (left := settings - np.sum(self.steps >= 0)) > 0 and not self._limit.is_late():
                self._try(self._proposed(0, math.ceil(min(left, BATCH * count))), 0)
                progress(0.8 * np.sum(self.steps >= 0) / count)
            self._limit = deadline
            if self._real > 1:
                self._try(self._proposed(1, math.ceil(MIDDLE * count)), 1)
            if self._real:
                self._compare({}, math.ceil(FINALISTS * count) - fewer)
                self._compare(self._rivals(moves), 0)

    def finish(self) -> None:
        """However the search ended, the likeliest winner gets a real trial if none has had one."""
        self._limit = Deadline()
        while not np.isfinite(self._losses[-1, int(self._space.has_present) :]).any():
            if not (self._real and (finalists := self._proposed(self._real, 1))):
                return
            self._try(finalists, self._real)

    def _compare(self, rivals: dict[int, int], finalists: int) -> None:
        """Real trials of the forecast's favourites, and of rivals that each test one parameter.

        Where they overturn the cheap trials' order, more follow along that parameter.
        """
        cheap, real = self._losses[0], self._losses[-1]
        while due := [*rivals, *self._proposed(self._real, finalists)]:
            best, moves = self._best(), []
            self._try(due, self._real)
            for rival in (own for own in due if np.isfinite(real[[own, best]]).all()):
                winner, loser = sorted([best, rival], key=real.__getitem__)
                is_clear = real[loser] - real[winner] > TOLERANCE * _size(real[winner])
                if is_clear and cheap[winner] >= cheap[loser]:
                    gaps = self._space.squared_gaps([winner], [loser])
                    weights = forecast(self._space, self._losses).weights
                    nth = rivals.get(rival, int(np.argmax(gaps * weights)))
                    places = self._space.places[:, nth]
                    moves.append((nth, 1 if places[winner] > places[loser] else -1))
            # A long move may overshoot, so from the second on, the forecast gets a trial too.
            finalists = 1 if rivals and moves else 0
            rivals = self._rivals(moves)

    def _rivals(self, moves: Iterable[Move]) -> dict[int, int]:
        """For each move, the tried setting that is otherwise most like the best one."""
        space, best, rivals = self._space, self._best(), {}
        waiting = np.flatnonzero((self.steps >= 0) & (self.steps < self._real))
        for nth, side in moves:
            lengths = side * (space.places[waiting, nth] - space.places[best, nth])
            far = waiting[(lengths > 0) & (lengths >= min(APART, lengths.max(initial=0)))]
            if len(far):
                rivals[int(far[space.squared_gaps(far, [best]).sum(axis=2).argmin()])] = nth
        return rivals

    def _proposed(self, step: int, count: int) -> list[int]:
        """New settings for the first level, and for another those that got nearest to it."""
        below = self.steps[self.steps < step].max(initial=0 if step else -1)
        if not count or not len(due := np.flatnonzero(self.steps == below)):
            return []
        priced = self._losses + self._plan.prices * _size(self._losses)
        losses, doubts, weights = forecast(self._space, priced)
        losses = (losses + self._plan.dislikes - (0 if step else doubts))[due]
        rivals = np.flatnonzero(self.steps == step).tolist() if step else []
        chosen: list[int] = []
        for _ in range(min(count, len(due))):
            gaps = self._space.squared_gaps(due, rivals + chosen) @ weights
            is_near = (gaps < APART**2).any(axis=1)
            chosen.append(int(due[np.lexsort((losses, is_near, np.isin(due, chosen)))[0]]))
        return chosen

    def _try(self, settings: Iterable[int], step: int) -> None:
        due = [own for own in dict.fromkeys(settings) if self.steps[own] < step]
        results = self._evaluate(due, step)
        for own in due:
            if self.steps.max() >= 0 and self._limit.is_late():
                return
            self.steps[own], loss = next(results)
            if np.isfinite(loss):
                self._losses[self.steps[own], own] = loss
            elif self.steps[own] == self._real:
                self._losses[0, own] = np.inf
        # A cheap trial may fail for its few rows, which says nothing of the setting.
        if step < self._real and due:
            self._try([own for own in due if np.isnan(self._losses[step, own])], step + 1)

    def _best(self) -> int:
        return int(np.nan_to_num(self._losses[-1], nan=np.inf).argmin())


def _size(losses: Floats) -> Floats:
    """Of a score from 0 to 1, what counts is how far it falls short."""
    return np.where((losses >= -1) & (losses < 0), 1 + losses, np.nan_to_num(abs(losses), posinf=0))
