"""What kept rows are worth, in plain numbers."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
from scipy.special import stdtrit

from coresift.support.naming import top_level

# A random sample's score strays further down than up, so "worse" takes a wider bound.
CONFIDENCE, CONFIDENCE_IN_WORSE = 0.95, 0.985
# A model may fail on some samples, which widens their spread downward only. Given this many, the
# kept rows also win if they lead the median by this multiple of the best sample's lead.
MANY_SAMPLES, BEST_LEADS = 8, 2.5
# A 95% interval reaches this many standard errors either way.
INTERVAL = 2.1


def chance_margin(scores: list[float], confidence: float) -> float:
    """How far one more random sample may score from their mean, by Student's prediction bound."""
    count = len(scores)
    return stdtrit(count - 1, confidence) * np.sqrt(1 + 1 / count) * np.std(scores, ddof=1)


@top_level
@dataclass(frozen=True)
class Measurement:
    """One fit, scored on the held-out rows. A higher score is better."""

    size: int
    score: float
    error: float = math.nan
    """The score's standard error, from the held-out rows' noise."""
    fit_seconds: float = math.nan
    """Processor time, on one thread."""
    predict_seconds: float = math.nan
    """For the held-out rows. Only measured for nearest neighbours, which spend their time there."""

    @property
    def interval(self) -> tuple[float, float]:
        return self.score - INTERVAL * self.error, self.score + INTERVAL * self.error


@top_level
@dataclass(frozen=True)
class GroupScore:
    """One value of a categorical column.

    Its losses are means over its held-out rows: of the absolute error, of the log loss under a
    metric of probabilities, or else of 1 for a wrong class.
    """

    column: str
    value: str | None
    rows: int
    kept: int
    held_out: int
    loss: float
    reference_loss: float
    suffers: bool
    """Whether its loss rose by clearly more than the other rows' did."""
    is_reported: bool
    """Whether every value of its column was asked for."""

    @property
    def rise(self) -> float:
        """Of the loss, as a share of the reference's."""
        if self.reference_loss == 0:
            return math.inf if self.loss else 0
        return self.loss / self.reference_loss - 1


@dataclass(frozen=True)
class Measurements:
    """All of a `Verdict` but its words."""

    metric: str
    sign: int
    """-1 where the score is a negated error."""
    model: str
    held_out: int
    kept: Measurement
    samples: list[Measurement]
    larger: list[Measurement] = field(default_factory=list)
    """Ever larger random samples, up to the reference."""
    is_whole: bool = False
    why_not_whole: str = ""
    lead_error: float = 0.0
    """The standard error of the kept rows' lead over the samples, from the held-out rows' noise."""
    select_seconds: float = math.nan
    """Processor time."""
    recalls: list[tuple[Any, float, float]] = field(default_factory=list)
    """The classes whose recall fell, with the reference's and the kept rows'."""
    is_earlier: bool = False
    """Whether it measured a selection without the held-out rows, rather than the one delivered."""
    # Older pickles lack the fields from here on, and get these defaults from the class.
    baseline: Measurement | None = None
    beat_baseline: tuple[bool, bool] = (True, True)
    """Whether the reference did so beyond the noise, and whether the kept rows did."""
    worth_range: tuple[int, int] | None = None
    gap_error: float = math.nan
    """The standard error of the kept rows' gap to the reference."""
    is_in_time: bool = False
    groups: tuple[GroupScore, ...] = ()
    teacher: Measurement | None = None
    is_teacher_better: bool = False
    """Whether it beat the reference beyond the noise."""
    giveaways: tuple[str, ...] = ()
    weighted: Measurement | None = None
    suits_regions: bool = False
    """Whether the model takes few rows, and one coreset leaves it far from the reference."""

    @property
    def random(self) -> Measurement:
        means = np.mean([astuple(sample)[1:] for sample in self.samples], axis=0)
        return Measurement(self.kept.size, *map(float, means))

    @property
    def reference(self) -> Measurement:
        return self.curve[-1]

    @property
    def curve(self) -> list[Measurement]:
        """The random samples, by size."""
        return [self.random, *self.larger]

    @property
    def spread(self) -> float:
        return float(np.std([sample.score for sample in self.samples], ddof=1))

    @property
    def outcome(self) -> str:
        lead, scores = self.kept.score - self.random.score, [one.score for one in self.samples]
        if -lead > chance_margin(scores, CONFIDENCE_IN_WORSE) and not -lead <= 2 * self.lead_error:
            return "worse"
        median = np.median(scores)
        is_clear = lead > chance_margin(scores, CONFIDENCE) or (
            len(scores) >= MANY_SAMPLES
            and self.kept.score - median > BEST_LEADS * (max(scores) - median) + self.lead_error
        )
        if not (is_clear or lead > self.spread) or not any(self.beat_baseline):
            return "level"
        return "better" if is_clear and not lead <= 1.5 * self.lead_error else "ahead"

    @property
    def worth(self) -> int:
        return self._worth_of(self.kept)

    @property
    def weighted_worth(self) -> int | None:
        return None if self.weighted is None else self._worth_of(self.weighted)

    def _worth_of(self, rows: Measurement) -> int:
        if not self.beat_baseline[0]:
            return rows.size
        curve = self.curve
        return size_for(rows.score, [one.size for one in curve], [one.score for one in curve])

    @property
    def rival_seconds(self) -> float:
        """Of a fit on a random sample of `worth` rows."""
        timed = [(one.size, one.fit_seconds) for one in self.curve if one.fit_seconds > 0]
        if not timed:
            return math.nan
        return float(np.exp(np.interp(np.log(self.worth), *np.log(timed).T)))

    @property
    def payback_fits(self) -> int | None:
        return self._fits_to_repay(self.reference.fit_seconds)

    @property
    def payback_fits_against_random(self) -> int | None:
        return self._fits_to_repay(self.rival_seconds) if self.worth > self.kept.size else None

    def _fits_to_repay(self, other_seconds: float) -> int | None:
        saving = other_seconds - self.kept.fit_seconds
        is_known = self.larger and saving > 0 and self.select_seconds >= 0
        return max(math.ceil(self.select_seconds / saving), 1) if is_known else None


def size_for(score: float, sizes: Sequence[int], scores: Sequence[float]) -> int:
    """Where a curve that is made monotone reaches `score`, within its ends."""
    best = np.maximum.accumulate(scores)
    return sizes[-1] if score >= best[-1] else round(np.exp(np.interp(score, best, np.log(sizes))))
