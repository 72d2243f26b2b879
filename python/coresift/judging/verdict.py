"""What kept rows are worth, in plain numbers and in words."""

import math
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from scipy.special import stdtrit

from coresift.learners.scoring import Metric, show_number
from coresift.support.naming import top_level

CONFIDENCE = 0.95
# A 95% interval reaches this many standard errors either way.
INTERVAL = 2.1
HEADLINES = {
    "better": "the kept rows beat a random sample",
    "ahead": "the kept rows are ahead of a random sample, but by a gap that could be chance",
    "level": "the kept rows did not beat a random sample: the gap is within its spread",
    "worse": "the kept rows did not beat a random sample: they are worse",
}
MOST_SHOWN_CLASSES = 5
Wording: TypeAlias = tuple[str, list[tuple[str, str, str]], list[str]]


@top_level
@dataclass(frozen=True)
class Measurement:
    """One fit, scored on the held-out rows. A higher score is better."""

    size: int
    score: float
    error: float = math.nan
    """The score's standard error, from the held-out rows' noise."""
    fit_seconds: float = math.nan

    @property
    def interval(self) -> tuple[float, float]:
        return self.score - INTERVAL * self.error, self.score + INTERVAL * self.error


@top_level
@dataclass(frozen=True)
class Verdict:
    """The kept rows beside random samples and the whole table, on rows that none of them saw.

    Attributes
    ----------
    kept, random, reference : Measurement
        Each has `size`, `score`, `interval` and `fit_seconds`. `random` is the mean of `samples`.
        `reference` is the whole table if `is_whole`, or else the largest sample that was fitted.
    outcome : {"better", "ahead", "level", "worse"}
        The kept rows against the random samples. Only "better" is beyond chance.
    worth : int
        About how many random rows score as the kept ones do, at most the reference's size.
    payback_fits : int or None
        After how many fits the selection has saved its own time, if ever.
    advice : str
    """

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
    recalls: list[tuple[Any, float, float]] = field(default_factory=list)
    """The classes whose recall fell, with the reference's and the kept rows'."""
    is_earlier: bool = False
    """Whether it measured a selection without the held-out rows, rather than the one delivered."""

    @property
    def random(self) -> Measurement:
        means = np.mean([(own.score, own.error, own.fit_seconds) for own in self.samples], axis=0)
        return Measurement(self.kept.size, *map(float, means))

    @property
    def reference(self) -> Measurement:
        return self.larger[-1] if self.larger else self.random

    @property
    def spread(self) -> float:
        return float(np.std([own.score for own in self.samples], ddof=1))

    @property
    def outcome(self) -> str:
        lead, samples = self.kept.score - self.random.score, len(self.samples)
        # Student's prediction bound for one more random sample.
        bound = stdtrit(samples - 1, CONFIDENCE) * np.sqrt(1 + 1 / samples) * self.spread
        if lead > bound and not lead <= self.lead_error:
            return "better"
        return "ahead" if lead > self.spread else "level" if lead >= -self.spread else "worse"

    @property
    def worth(self) -> int:
        curve = [self.random, *self.larger]
        scores = np.maximum.accumulate([own.score for own in curve])
        if self.kept.score >= scores[-1]:
            return curve[-1].size
        return round(
            np.exp(np.interp(self.kept.score, scores, np.log([own.size for own in curve])))
        )

    @property
    def payback_fits(self) -> int | None:
        saving = self.reference.fit_seconds - self.kept.fit_seconds
        return (
            max(math.ceil(self.select_seconds / saving), 1) if self.larger and saving > 0 else None
        )

    @property
    def advice(self) -> str:
        if self.outcome in ("level", "worse"):
            return "use a random sample, which does as well, or train on everything"
        if self.outcome == "ahead":
            return "use a random sample, which may do as well, or train on everything"
        if self.payback_fits is not None:
            fits = f"{self.payback_fits:,} fit" + "s" * (self.payback_fits > 1)
            return f"selecting pays for itself after {'' if self.is_whole else 'at most '}{fits}"
        if self.is_whole:
            return "train on everything, since a fit on the kept rows saves no time"
        return "train on the kept rows"

    @property
    def headline(self) -> str:
        return HEADLINES[self.outcome]

    def wording(self) -> Wording:
        """What was measured, each score with its name and interval, and what follows them."""
        return _wording(self)

    def __str__(self) -> str:
        measure, rows, sentences = self.wording()
        lines = [f"  {name:<36}{score:<20}{interval}".rstrip() for name, score, interval in rows]
        return "\n".join([f"Verdict: {self.headline}.", f"  {measure}:", *lines, *sentences])


def _wording(verdict: Verdict) -> Wording:
    metric, kept, reference = Metric(verdict.metric, verdict.sign), verdict.kept, verdict.reference

    def row(name: str, own: Measurement, spread: str = "") -> tuple[str, str, str]:
        low, high = (metric.show(end) for end in own.interval[:: metric.sign])
        return (
            name,
            metric.show(own.score) + spread,
            "" if np.isnan(own.error) else f"(95%: {low} to {high})",
        )

    largest = (
        f"all {reference.size:,} rows not held out"
        if verdict.is_whole
        else f"a random sample of {reference.size:,}"
    )
    samples = f"{len(verdict.samples)} random samples of {kept.size:,}"
    rows = [
        row(f"the {kept.size:,} kept rows", kept),
        row(samples, verdict.random, f" ± {show_number(verdict.spread, 2)}"),
        *[row(largest, reference)] * bool(verdict.larger),
    ]
    sentences = []
    if verdict.outcome == "better" and verdict.larger:
        sentences.append(show_worth(kept.size, verdict.worth, verdict.worth == reference.size))
    times = f"Selecting took {show_seconds(verdict.select_seconds)}. "
    times += f"One fit takes {show_seconds(kept.fit_seconds)} on the kept rows"
    sentences.append(
        times
        + (f", and {show_seconds(reference.fit_seconds)} on {largest}." if verdict.larger else ".")
    )
    if verdict.recalls:
        fallen = (
            f"{str(label)!r} from {before:.0%} to {after:.0%}"
            for label, before, after in verdict.recalls[:MOST_SHOWN_CLASSES]
        )
        more = len(verdict.recalls) - MOST_SHOWN_CLASSES
        sentences.append(
            f"Recall fell for {', '.join(fallen)}"
            + (f", and for {more:,} more classes." if more > 0 else ".")
        )
    if not verdict.is_whole:
        sentences.append(f"The whole table was not fitted, because {verdict.why_not_whole}.")
    sentences.append(f"Advice: {verdict.advice}.")
    if verdict.is_earlier:
        sentences.append(
            "This measured the earlier selection, made without the held-out rows. The rows written "
            "were selected again from all rows; --no-reselect writes those scored."
        )
    return f"{metric.label} of {verdict.model} on {verdict.held_out:,} unseen rows", rows, sentences


def show_worth(size: int, worth: int, is_capped: bool) -> str:
    amount = f"at least {worth:,}" if is_capped else f"about {float(f'{worth:.2g}'):,.0f}"
    return f"These {size:,} rows are worth {amount} random ones."


def show_seconds(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 10 else f"{seconds:.2g} s"
