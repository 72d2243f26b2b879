"""Rounds for a number, whose aim shifts until the model's mean prediction is the table's.

The rounds pass over large errors as noise, and where those are mostly on one side, as with amounts
and delays, the mean would move to the other.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.selectors.teacher.centred import STEERING_ROWS, CentredRounds

# The share of the student's miss, beyond the tolerance, by which the aim moves in a round.
STEERING, MOST_SHIFT = 0.5, 0.5
# The mean may be off by this share of it, or of the target's spread if that is more.
TOLERANCE, LEAST_TOLERANCE = 0.017, 0.0015
# A student's mean tells the model's to within these shares of the target's spread. A slow model's
# fits are only spent on the usual error.
USUAL_ERROR, MOST_ERROR = 0.008, 0.03
# A target of both signs whose mean is under this share of its spread has no mean to be a share of.
CENTRED_SHARE = 0.05
# A check swaps at most this share of the rows, each for the best of so many.
MOST_SWAPPED, SWAP_CHOICES, MOST_CHECKS = 0.1, 10, 6


class Swaps(NamedTuple):
    """Pairs of rows, of which the first few are exchanged."""

    kept: Indices
    leaving: Indices
    entering: Indices


class MeanRounds(CentredRounds):
    """Misses are in the goal's scale."""

    _shift, _leverage, _made = 0.0, 1.0, 0

    @property
    def checks(self) -> int:
        targets = self._goal.gain.targets
        is_slow = self._is_steered and self._learner.family.has_close_student(targets)
        doubt = (USUAL_ERROR if is_slow else MOST_ERROR) * targets.std()
        return MOST_CHECKS * (self._tolerance < doubt)

    def aim_at(self, count: int) -> None:
        super().aim_at(count)
        (self._teacher, targets, _), scale = self._goal.gain, self._goal.scale
        self._teacher_miss = np.average(targets - self._teacher, weights=self._masses)
        mean = np.average(self._problem.target.values, weights=self._masses) / scale.spread
        spread = targets.std()
        is_centred = self._problem.target.values.min() < 0 and abs(mean) < CENTRED_SHARE * spread
        least = USUAL_ERROR if is_centred else LEAST_TOLERANCE
        self._tolerance = max(TOLERANCE * abs(mean), least * spread, 1e-300)
        # A model strays from the teacher by less than the targets do, and the rows must show a
        # miss of the tolerance as two standard errors.
        noise = min(2 * np.std(targets - self._teacher), 1e3 * self._tolerance) / self._tolerance
        self._typical = self._typical[: max(round(noise**2), STEERING_ROWS)]

    def check(self, fits: int) -> None:
        self._swaps: Swaps | None = None
        self._misses: dict[int, float] = {}
        """By the number of swaps that were made."""
        super().check(fits)

    def _add_best(self, size: int) -> None:
        pool = self._draw(added := size - len(self.kept))
        outputs, typical = self._outputs(pool)
        miss = 0 if typical is None else self._miss(typical)
        excess = miss - np.clip(miss, -self._tolerance, self._tolerance)
        # A shift that has gone too far must not take as many rounds to come back.
        earlier = self._shift / 2 if self._shift * excess < 0 else self._shift
        self._shift = np.clip(earlier + STEERING * excess, -MOST_SHIFT, MOST_SHIFT)
        self._aim(self._shift)
        self._choose(pool, outputs, added)

    def _aim(self, shift: float) -> None:
        along = self._teacher if self._goal.loss.has_log_link else 1
        aims = self._teacher + shift * along
        self._goal = self._goal._replace(gain=self._goal.gain._replace(teacher=aims))

    def _swap(self, miss: Any, outputs_for: Any) -> None:
        """After a swap that went too far, only a part of it is made."""
        if self._swaps:
            self._misses[self._made] = miss
        ends = sorted(self._misses.items())
        around = [pair for pair in pairwise(ends) if pair[0][1] * pair[1][1] < 0]
        if around:
            (few, before), (many, after) = around[0]
            self._made = few + round((many - few) * before / (before - after))
        else:
            self._plan_swaps(miss, outputs_for)
        assert self._swaps
        kept, leaving, entering = self._swaps
        entering = entering[: self._made]
        self.kept = np.append(kept[~np.isin(kept, leaving[: len(entering)])], entering)
        self._offer()

    def _plan_swaps(self, miss: float, outputs_for: Any) -> None:
        """A row moves the mean by about its own distance from the model, over the kept rows."""
        if self._misses:
            self._leverage *= np.clip(1 - miss / self._misses[0], 0.3, 3)
        kept, targets, side = self.kept, self._goal.gain.targets, np.sign(miss)
        pool = self._candidates.draw(SWAP_CHOICES * (most := int(MOST_SWAPPED * len(kept)) + 1))
        outputs, pulls = outputs_for(rows := np.append(pool, kept)), np.zeros(len(targets))
        pulls[rows] = side * (targets[rows] - self._goal.scale(outputs))
        # The latest rows leave first, among those that pull back more than most do.
        is_leaving = pulls[kept] < min(np.quantile(pulls[kept], 2 * MOST_SWAPPED), 0)
        leaving = kept[is_leaving & ~self._problem.always_keep[kept]][::-1]
        self._aim(side * (max(side * self._shift, 0) + pulls[rows].std()))
        self._choose(pool, outputs[: len(pool)], min(most, len(pool)))
        entering = (offered := self.kept[len(kept) :])[pulls[offered] > 0][: len(leaving)]
        moves = np.cumsum(pulls[entering] - pulls[leaving[: len(entering)]]) / len(kept)
        self._made = min(int(np.searchsorted(moves * self._leverage, abs(miss))) + 1, len(entering))
        self._swaps, self._misses = Swaps(kept, leaving, entering), {0: miss}

    def _miss(self, outputs: Floats) -> float:
        teacher = self._teacher[self._typical[: len(outputs)]]
        return float(
            np.nan_to_num(np.mean(teacher - self._goal.scale(outputs)) + self._teacher_miss)
        )

    def _excess(self, miss: float) -> float:
        return abs(miss) / self._tolerance
