"""Scoring a selection on the study's test rows, beside random samples and the whole table."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coresift.judging.groups import Categories, group_scores
from coresift.judging.verdict import (
    INTERVAL,
    MANY_SAMPLES,
    Measurement,
    Verdict,
    chance_margin,
    size_for,
)
from coresift.kernels.arguments import Floats
from coresift.learners.calibration import Correction, model_outputs
from coresift.learners.fits import Fit, Scores
from coresift.learners.scoring import standard_error
from coresift.learners.views import KnownChances, KnownNumbers
from coresift.problem import Problem
from coresift.study import Study
from coresift.study.timing import predict_seconds
from coresift.support.progress import Progress
from coresift.support.silence import no_warnings

# At first, the samples of the kept size hold about this many times the table's rows, within bounds.
SAMPLED_PASSES, LEAST_SAMPLES, USUAL_SAMPLES = 1.0, 3, 4
# Kept rows that beat them all, but with less than this confidence, are set against more.
SETTLED = 0.99
# Larger samples grow by this factor, up to this share of the table.
GROWTH, MOST_SHARE = 2.5, 0.55
# A fit may take this long by the clock, or this many times as long as the selection did.
SECONDS, SELECTIONS = 10, 8
LEAST_RECALL_FALL = 0.02
# In time order, the test rows are scored as this many stretches too.
STRETCHES = 4


class Judgement(NamedTuple):
    verdict: Verdict
    correction: Correction | None


def measure(fit: Fit, test: Problem, predicts_slowly: bool) -> Measurement:
    scores = fit.on(test)
    return Measurement(
        len(fit.kept),
        scores.score,
        standard_error(scores.parts),
        fit.processor_seconds,
        scores.processor_seconds if predicts_slowly else np.nan,
    )


def judge(
    study: Study,
    kept: Problem,
    model: str,
    select_seconds: float,
    categories: Categories,
    progress: Progress,
) -> Judgement:
    """From the fits that can be made. Raises if that of the kept rows cannot."""
    test, rows = study.problem.take(study.test), study.training.target.table_rows
    fit, size = study.fit(kept), min(len(kept), len(study.training))
    (ours := fit.on(test)).raise_unless_known()
    samples, larger = _samples(study, size, ours), list[Fit]()
    try:
        for sample in _larger(study, samples, ours, max(SECONDS, SELECTIONS * select_seconds)):
            larger.append(sample)
            progress(len(sample.kept) / rows)
        why_not_whole = ""
    except _CannotFit as error:
        why_not_whole = str(error)
    reference, constant = (larger or samples)[-1].on(test), _constant(study, test)
    random_parts = np.mean([sample.on(test).parts for sample in samples], axis=0)
    measured = partial(measure, test=test, predicts_slowly=study.learner.kind.name == "neighbours")
    verdict = Verdict(
        *study.learner.scorer.metric,
        model,
        len(test),
        measured(fit),
        [measured(sample) for sample in samples],
        [measured(sample) for sample in larger],
        is_whole=not why_not_whole,
        why_not_whole=why_not_whole,
        lead_error=standard_error(ours.parts - random_parts),
        select_seconds=select_seconds,
        recalls=_fallen_recalls(study, reference, ours) if larger else [],
        gap_error=ours.lead_error(reference),
        is_in_time=test.times is not None,
    )
    curve = [random_parts, *(sample.on(test).parts for sample in larger)]
    verdict = replace(verdict, worth_range=_worth_range(verdict, ours.parts, np.array(curve)))
    if constant.is_known:
        leads = [
            each.score - constant.score > each.lead_error(constant) for each in (reference, ours)
        ]
        baseline = Measurement(0, constant.score, standard_error(constant.parts))
        verdict = replace(verdict, baseline=baseline, beat_baseline=(leads[0], leads[1]))
    if kept.new_targets is not None and study.lesson is not None:
        taught, classes = study.lesson.predictions[study.test], test.target.classes
        teacher = Scores(
            study.learner,
            KnownChances(classes, taught) if len(classes) else KnownNumbers(taught),
            test,
        )
        if teacher.is_known:
            is_better = teacher.score - reference.score > INTERVAL * teacher.lead_error(reference)
            measurement = Measurement(
                len(study.training), teacher.score, standard_error(teacher.parts)
            )
            verdict = replace(
                verdict, teacher=measurement, is_teacher_better=bool(is_better and larger)
            )
    if test.target.columns > 1 or study.learner.loss.name == "rank":
        return Judgement(verdict, None)
    with study.learner.running():
        groups = group_scores(study, categories, kept, ours, reference, bool(larger))
        outputs = model_outputs(ours.outputs, test.given, test.target.classes)
    correction = Correction.fit(outputs, test.target, test.weights, study.learner.loss)
    return Judgement(replace(verdict, groups=groups), correction)


def _samples(study: Study, size: int, ours: Scores) -> list[Fit]:
    """Random ones of the kept size. As many again are tried if some fail."""
    most_rows = study.training.target.random_rows
    wanted = int(np.clip(SAMPLED_PASSES * most_rows // size, LEAST_SAMPLES, USUAL_SAMPLES))
    fits: list[Fit] = []
    number = 0
    while len(fits) < wanted and number < 2 * wanted:
        if (scores := (fit := study.fit_random(size, number)).on(ours.test)).is_known:
            fits.append(fit)
        else:
            failed = scores
        number += 1
        if len(fits) == USUAL_SAMPLES and _is_unsettled(ours, fits):
            wanted = MANY_SAMPLES
    # A spread takes two.
    if len(fits) < 2:
        failed.raise_unless_known()
    return fits


def _is_unsettled(ours: Scores, samples: list[Fit]) -> bool:
    scores = [sample.on(ours.test).score for sample in samples]
    return bool(max(scores) < ours.score < np.mean(scores) + chance_margin(scores, SETTLED))


class _CannotFit(Exception):
    pass


def _larger(study: Study, samples: list[Fit], ours: Scores, limit: float) -> Iterator[Fit]:
    """Ever larger random samples, up to the whole table. Those that the study has cost no fit."""
    target, known = study.training.target, study.random_sizes()
    rows, most_rows = target.table_rows, min(target.random_rows, study.learner.kind.most_rows)
    timings = [(len(samples[0].kept), float(np.median([fit.seconds for fit in samples])))]
    is_passed = False
    while (last := timings[-1][0]) < rows:
        # Once the kept rows' score is passed, further sizes tell nothing of their worth.
        is_quick = rows in known or predict_seconds(timings, rows) < limit / 2
        is_last = last * GROWTH > MOST_SHARE * rows or (is_passed and is_quick)
        size = rows if is_last else round(last * GROWTH)
        size = next((near for near in known if max(size / 1.5, last) < near <= size * 1.5), size)
        if size > most_rows:
            is_loaded = size <= target.random_rows
            raise _CannotFit("it would need gigabytes" if is_loaded else "it is too large to load")
        seconds = 0 if size in known else predict_seconds(timings, size)
        if seconds > limit and (len(timings) > 1 or size == rows or seconds > 4 * limit):
            if rows not in known:
                raise _CannotFit(
                    f"smaller fits predict {predict_seconds(timings, rows):,.0f} s for it"
                )
            size = rows
        if not (scores := (fit := study.fit_random(size)).on(ours.test)).is_known:
            raise _CannotFit(f"the model failed on {size:,} rows: {scores.failure or 'no score'}")
        yield fit
        timings.append((size, fit.seconds))
        is_passed = scores.score >= ours.score


def _constant(study: Study, test: Problem) -> Scores:
    """Of always predicting the training rows' mean or quantile, or their classes' shares."""
    target = study.training.target
    weights = target.weights_in_table(study.training.weights)
    if target.n_classes:
        sizes = np.bincount(target.labels, weights, target.n_classes)
        model: Any = KnownChances(target.classes, np.tile(sizes / sizes.sum(), (len(test), 1)))
    else:
        mean = np.average(target.values, 0, weights)
        if (loss := study.learner.taught_loss).name == "quantile":
            mean = np.quantile(
                target.values, loss.parameter, 0, weights=weights, method="inverted_cdf"
            )
        mean = mean.round().astype(np.intp) if target.is_multilabel else mean
        model = KnownNumbers(np.broadcast_to(mean, test.target.values.shape))
    with no_warnings():
        return Scores(study.learner, model, test)


def _worth_range(verdict: Verdict, kept: Floats, curve: Floats) -> tuple[int, int]:
    """From the scores of the test rows' parts: the kept rows', and the random samples' by size."""
    sizes = [point.size for point in verdict.curve]
    scores = [point.score for point in verdict.curve]
    nearest = curve[np.abs(np.log(np.divide(sizes, verdict.worth))).argmin()]
    reach = INTERVAL * np.nan_to_num(standard_error(kept - nearest))
    worths = [size_for(verdict.kept.score + side * reach, sizes, scores) for side in (-1, 1)]
    if verdict.is_in_time and len(kept) >= STRETCHES:
        # The next stretch may be like any of these, or further off still.
        leads = np.array([part.mean() for part in np.array_split(kept - curve[0], STRETCHES)])
        reach = INTERVAL * leads.std(ddof=1) * np.sqrt(1 + 1 / STRETCHES)
        if np.isfinite(reach):
            worths += [
                size_for(verdict.kept.score + side * reach, sizes, scores) for side in (-1, 1)
            ]
    return min(worths), max(worths)


def _fallen_recalls(
    study: Study, reference: Scores, kept: Scores
) -> list[tuple[Any, float, float]]:
    """The largest fall first."""
    test, target = kept.test, kept.test.target
    if not target.n_classes:
        return []

    def recalls(scores: Scores) -> Floats:
        is_right = study.learner.predict(scores.judged, test) == target.values
        return np.bincount(target.labels, is_right, target.n_classes) / target.class_sizes.clip(1)

    before, after, labels = recalls(reference), recalls(kept), target.classes.tolist()
    return [
        (labels[label], float(before[label]), float(after[label]))
        for label in np.argsort(after - before, kind="stable")
        if before[label] - after[label] >= LEAST_RECALL_FALL
    ]
