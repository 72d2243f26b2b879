"""The strategy: which settings to try next, and on which level. A setting is its position."""

import math
from collections.abc import Callable, Iterable, Iterator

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
# Shares of a parameter's range: between settings that are tried side by side, and its top.
APART, TOP = 0.2, 0.05
# Real losses that are closer than this share do not contradict the cheap ones.
TOLERANCE = 0.005

# Tries settings on a level, and gives the level that each turned out to be on, and its loss.
Evaluate = Callable[[list[int], int], Iterator[tuple[int, float]]]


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
        spared = has_present and not (self._plan.doubted or self._plan.strengths)
        is_trusted = self._real > 0
        audit = [(nth, side) for nth in self._plan.doubted for side in (-1, 1)]
        for settings, fewer, moves in ((FIRST_ROUND * count, spared, audit), (count, 0, [])):
            while (left := settings - np.sum(self.steps >= 0)) > 0 and not self._limit.is_late():
                self._try(self._proposed(0, math.ceil(min(left, BATCH * count))), 0)
                progress(0.8 * np.sum(self.steps >= 0) / count)
            self._limit = deadline
            if is_trusted and self._real > 1:
                self._try(self._proposed(1, math.ceil(MIDDLE * count)), 1)
            if is_trusted:
                self._compare({}, math.ceil(FINALISTS * count) - fewer)
                self._compare(self._rivals(moves), 0)
            if settings < count and any(map(self._pays_at_top, self._plan.strengths)):
                # The cheap trials had in effect a lower C, so they misjudge the others too.
                is_trusted = False
                for nth in range(len(self._space.names)):
                    if nth not in self._plan.strengths and not self._follow(nth, 1):
                        self._follow(nth, -1)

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
        cheap, real, places = self._losses[0], self._losses[-1], self._space.places
        while due := [*rivals, *self._proposed(self._real, finalists)]:
            best, moves = self._best(), []
            self._try(due, self._real)
            for rival in (own for own in due if np.isfinite(real[[own, best]]).all()):
                winner, loser = sorted([best, rival], key=real.__getitem__)
                if _beats(real[winner], real[loser]) and cheap[winner] >= cheap[loser]:
                    gaps = self._space.squared_gaps([winner], [loser])
                    weights = forecast(self._space, self._losses).weights
                    nth = rivals.get(rival, int(np.argmax(gaps * weights)))
                    moves.append((nth, 1 if places[winner, nth] > places[loser, nth] else -1))
            # A long move may overshoot, so from the second on, the forecast gets a trial too.
            finalists = 1 if rivals and moves else 0
            rivals = self._rivals(moves)

    def _pays_at_top(self, nth: int) -> bool:
        """After a real trial at the top of its range: does a high value beat all else so far?"""
        places, real = self._space.places[:, nth], self._losses[-1]
        is_top, is_high = (places >= places.max() - share for share in (TOP, APART))
        if np.isnan(real[is_top]).all():
            self._try_least(forecast(self._space, self._losses).losses, is_top)
        return _beats(real[is_high], np.append(self._losses[:-1], real[~is_high]))

    def _follow(self, nth: int, side: int, last_gain: float = 0) -> bool:
        """Repeat a move in real trials for as long as it gains, and say whether it did."""
        space, best, before = self._space, self._best(), (real := self._losses[-1]).copy()
        lengths = side * (space.places[:, nth] - space.places[best, nth])
        gaps = space.squared_gaps(slice(None), [best])[:, 0]
        gaps[:, nth] = (lengths - APART) ** 2
        self._try_least(gaps.sum(axis=1), lengths > APART / 2)
        has_gained, gain = _beats(real, before), before[best] - real[self._best()]
        # On a parabola, a gain that has halved is the last, and the next fit may be very slow.
        if has_gained and gain > last_gain / 2:
            self._follow(nth, side, gain)
        return has_gained

    def _try_least(self, costs: Floats, among: np.ndarray) -> None:
        """A real trial, which is only of a new setting while fewer than `n_iter` were tried."""
        is_tried = self.steps >= 0
        due = np.flatnonzero(among & (is_tried | (is_tried.sum() < self._space.count)))
        self._try(due[costs[due].argsort()[:1]], self._real)

    def _rivals(self, moves: Iterable[tuple[int, int]]) -> dict[int, int]:
        """For each parameter and side (1 or -1), the tried setting otherwise nearest the best."""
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


def _beats(losses: Floats, others: Floats) -> bool:
    """Whether the least of them is clearly below the least of the others."""
    own, other = (np.nanmin(each, initial=np.finfo(float).max) for each in (losses, others))
    return bool(other - own > TOLERANCE * _size(np.asarray(own)))


def _size(losses: Floats) -> Floats:
    """Of a score from 0 to 1, what counts is how far it falls short."""
    return np.where((losses >= -1) & (losses < 0), 1 + losses, np.nan_to_num(abs(losses), posinf=0))
