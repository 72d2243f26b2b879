"""A verdict in words: what to do, the scores, and whatever else matters."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from coresift.learners.metric import Metric, show_number
from coresift.study.measurements import GroupScore, Measurement, Measurements
from coresift.support.wording import counted, listed, option

MOST_NAMED, LEAST_SPEED_UP = 5, 2
# Weights are only named if they multiply the worth by this.
MUCH_MORE = 1.3
# In standard errors.
CLEAR_LEAD = 2
GROUP_TITLES = ("value", "rows", "kept", "held out", "loss", "reference's loss")
REGIONS = "; if you only need predictions, LocalCoresets in Python fits a coreset for each region"
Wording: TypeAlias = tuple[str, list[tuple[str, str, str]], list[str]]


def giveaway(columns: Sequence[str]) -> str:
    names = "each of " * (len(columns) > 1) + listed(columns)
    return f"{names} alone all but gives the target away"


def with_doubt(verdict: Measurements, advice: str) -> str:
    if not verdict.giveaways:
        return advice
    column = verdict.giveaways[0]
    leaving = f"leave out {column!r} with {option('ignore', column)}"
    return f"{leaving} unless it is known when you predict; if it is, {advice}"


def advice(verdict: Measurements) -> str:
    """The rival is the random sample that is as good, rather than the whole table."""
    if not any(verdict.beat_baseline) and verdict.outcome != "worse":
        return f"judge by another metric with {option('scoring')}, or find features that predict"
    if verdict.outcome != "better":
        how = {"ahead": "may do as well", "worse": "does better"}.get(
            verdict.outcome, "does as well"
        )
        return f"use a random sample, which {how}" + ", or train on everything" * verdict.is_whole
    if (ratio := verdict.reference.predict_seconds / verdict.kept.predict_seconds) > LEAST_SPEED_UP:
        return (
            f"train on the kept rows, which predict {ratio:,.0f} times as fast as "
            f"{verdict.reference.size:,} do"
        )
    lead = verdict.kept.score - verdict.reference.score
    if verdict.is_whole and verdict.larger and lead > CLEAR_LEAD * verdict.gap_error:
        return "train on the kept rows, which beat even the whole table"
    if verdict.is_whole and verdict.larger and verdict.payback_fits is None:
        return "train on everything, since a fit on the kept rows saves no time"
    fits, is_capped = verdict.payback_fits_against_random, verdict.worth == verdict.reference.size
    if not verdict.larger or not verdict.beat_baseline[0] or (is_capped and not verdict.is_whole):
        return "train on the kept rows"
    rival = "the whole table" if is_capped else f"a random sample of {_about(verdict.worth)} rows"
    if fits is None:
        return f"use {rival}, which is as good and as quick to fit"
    if fits == 1:
        return (
            f"train on the kept rows; selecting and one fit were quicker than {rival}, which is as "
            "good"
        )
    return (
        f"train on the kept rows if you fit {fits:,} times or more; for fewer fits, {rival} is as "
        "good and quicker"
    )


def wording(verdict: Measurements) -> Wording:
    metric, kept, reference = Metric(verdict.metric, verdict.sign), verdict.kept, verdict.reference

    def row(name: str, one: Measurement, spread: str = "") -> tuple[str, str, str]:
        low, high = (metric.show(end) for end in one.interval[:: metric.sign])
        interval = "" if np.isnan(one.error) else f"(95%: {low} to {high})"
        return name, metric.show(one.score) + spread, interval

    whole = f"all {reference.size:,} rows not held out"
    largest = whole if verdict.is_whole else f"a random sample of {reference.size:,}"
    samples = f"{len(verdict.samples)} random samples of {kept.size:,}"
    rows = [
        row(f"the {counted(kept.size, 'kept row')}", kept),
        row(samples, verdict.random, f" ± {show_number(verdict.spread, 2)}"),
        *[row(largest, reference)] * bool(verdict.larger),
        *([row("the teacher that gave the targets", verdict.teacher)] if verdict.teacher else []),
        *([row("a constant prediction", verdict.baseline)] if verdict.baseline else []),
    ]
    sentences = [
        _worth(verdict),
        _weights(verdict),
        _times(verdict, largest),
        _recalls(verdict),
        *_groups(verdict),
    ]
    if verdict.is_teacher_better and verdict.outcome == "better":
        sentences.append(
            f"The teacher is a better model of this table than {verdict.model} is, so part of the "
            "gain comes from that, and a stronger model of your own might gain as much."
        )
    if not verdict.is_whole:
        sentences.append(f"The whole table was not fitted, because {verdict.why_not_whole}.")
    if verdict.is_earlier:
        sentences.append(
            "This measured the earlier selection, made without the held-out rows. The rows written "
            f"were selected again from all rows; {option('reselect', False)} writes those scored."
        )
    measure = f"{metric.label} of {verdict.model} on {verdict.held_out:,} unseen rows"
    return measure, rows, [sentence for sentence in sentences if sentence]


def _worth(verdict: Measurements) -> str:
    if verdict.outcome != "better" or not verdict.larger:
        return ""
    if not verdict.beat_baseline[0]:
        return "More random rows do not beat a constant prediction, so these have no worth in rows."
    size, worth, most = verdict.kept.size, verdict.worth, verdict.reference.size
    sentence, (low, high) = (
        show_worth(size, worth, worth == most),
        verdict.worth_range or (worth, worth),
    )
    if low == high:
        return sentence
    span = f"{_about(low)} " + ("or more" if high == most else f"to {_about(high)}")
    if verdict.is_in_time:
        return f"{sentence} Its stretches of time disagree, so on later rows expect {span}."
    return f"{sentence[:-1]} (95%: {span})."


def _weights(verdict: Measurements) -> str:
    weighted, worth = verdict.weighted, verdict.weighted_worth or 0
    if weighted is None or worth < MUCH_MORE * verdict.worth:
        return ""
    score = Metric(verdict.metric, verdict.sign).show(weighted.score)
    return (
        f"With weights, as many rows score {score}, and are worth about {_about(worth)} random "
        f"ones; {option('weighted', True)} adds them as a column."
    )


def _times(verdict: Measurements, largest: str) -> str:
    times = (
        f"In processor time, selecting took {show_seconds(verdict.select_seconds)}, and one fit "
        f"takes {show_seconds(verdict.kept.fit_seconds)} on the kept rows"
    )
    if not verdict.larger:
        return f"{times}."
    times += f" and {show_seconds(verdict.reference.fit_seconds)} on {largest}."
    if not np.isnan(seconds := verdict.reference.predict_seconds):
        kept = show_seconds(verdict.kept.predict_seconds)
        return f"{times} Predicting the unseen rows takes {kept} and {show_seconds(seconds)}."
    if verdict.outcome != "better" or (fits := verdict.payback_fits) is None:
        return times
    return f"{times} Against those, it pays for itself after {counted(fits, 'fit')}."


def _recalls(verdict: Measurements) -> str:
    fallen = [
        f"{str(label)!r} from {before:.0%} to {after:.0%}"
        for label, before, after in verdict.recalls
    ]
    return f"Recall fell for {_some(fallen, 'class', 'es')}." if fallen else ""


def _groups(verdict: Measurements) -> list[str]:
    weak = [group for group in verdict.groups if group.suffers]
    missed = [group for group in verdict.groups if not group.kept and not group.suffers]
    sentences = []
    if weak:
        rises = [
            f"{group.column!r} = {_value(group)} ({show_number(group.reference_loss, 3)} to "
            f"{show_number(group.loss, 3)})"
            for group in weak
        ]
        sentences.append(
            f"The mean error rose much more than elsewhere for {_some(rises, 'value')}."
        )
    for column, count in Counter(group.column for group in missed).most_common(2):
        values = [_value(group) for group in missed if group.column == column]
        amount = counted(count, "value")
        sentences.append(f"No row was kept of {amount} of {column!r}: {_some(values, 'value')}.")
    if sentences and not any(group.is_reported for group in verdict.groups):
        column = (weak or missed)[0].column
        sentences[-1] += f" {option('by', column)} shows each value, and keeps a row of each."
    return sentences


def group_rows(verdict: Measurements) -> list[tuple[str, ...]]:
    """Under `GROUP_TITLES`, for the column of which every value was asked for."""
    return [
        (
            _value(group),
            *(f"{count:,}" for count in (group.rows, group.kept, group.held_out)),
            *(
                "" if np.isnan(loss) else show_number(loss)
                for loss in (group.loss, group.reference_loss)
            ),
        )
        for group in verdict.groups
        if group.is_reported
    ]


def group_lines(verdict: Measurements) -> list[str]:
    if not (rows := group_rows(verdict)):
        return []
    column = next(group.column for group in verdict.groups if group.is_reported)
    widths = [max(map(len, cells)) for cells in zip(GROUP_TITLES, *rows, strict=True)]
    lines = [
        "  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in (GROUP_TITLES, *rows)
    ]
    return [f"By {column!r}, the largest rise of the mean error first:", *lines]


def _value(group: GroupScore) -> str:
    return "(missing)" if group.value is None else repr(group.value)


def _some(names: list[str], noun: str, ending: str = "s") -> str:
    more = counted(len(names) - MOST_NAMED, f"more {noun}", ending)
    return ", ".join(names[:MOST_NAMED]) + f", and {more}" * (len(names) > MOST_NAMED)


def _about(rows: int) -> str:
    return f"{float(f'{rows:.2g}'):,.0f}"


def show_worth(size: int, worth: int, is_capped: bool) -> str:
    amount = f"at least {worth:,}" if is_capped else f"about {_about(worth)}"
    subject = "This row is" if size == 1 else f"These {size:,} rows are"
    return f"{subject} worth {amount} random ones."


def show_seconds(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 10 else f"{seconds:.2g} s"
