"""Scoring a selection on the study's test rows, beside random samples and the whole table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.learners.calibration import Correction
from coresift.learners.fits import Scores, score_model
from coresift.learners.losses import RANK
from coresift.learners.scoring import standard_error
from coresift.learners.views import known_model
from coresift.problem import Problem
from coresift.study import Study
from coresift.study.groups import Categories, group_scores
from coresift.study.measurements import INTERVAL, MANY_SAMPLES, Measurement, chance_margin, size_for
from coresift.study.samples import USUAL_SAMPLES, equal_samples, larger_samples
from coresift.study.verdict import Verdict
from coresift.study.verdict_words import MUCH_MORE
from coresift.support.progress import Progress
from coresift.support.silence import no_warnings

# Kept rows that beat the first samples, but with less than this confidence, are set against more.
SETTLED = 0.99
LEAST_RECALL_FALL = 0.02
# Kept rows are far from the reference if their loss is surely higher by this share.
FAR_SHARE = 0.05
# In time order, the test rows are scored as this many stretches too.
STRETCHES = 4


class Judgement(NamedTuple):
    verdict: Verdict
    correction: Correction | None


def judge(
    study: Study,
    kept: Problem,
    weighted: Callable[[], Problem | None],
    model: str,
    select_seconds: float,
    categories: Categories,
    progress: Progress,
) -> Judgement:
    """From the fits that can be made. Raises if that of the kept rows cannot.

    `weighted` gives as many rows that rely on weights, if those are worth a trial.
    """
    test, learner, size = study.held_out, study.learner, min(len(kept), len(study.training))
    ours, *samples = study.evaluate([study.trial(kept), *equal_samples(study, size)])
    samples = _settled(study, size, ours.required(learner), samples)
    progress(0.3)
    larger, why_not_whole = larger_samples(study, samples[0], lambda: select_seconds)
    reference, constant = (larger or samples)[-1], _constant(study)
    random_parts = np.mean([sample.parts for sample in samples], axis=0)
    measured = partial(_measure, predicts_slowly=learner.family.predicts_slowly)
    verdict = Verdict(
        *learner.scorer.metric,
        model,
        len(test),
        measured(ours),
        [measured(sample) for sample in samples],
        [measured(sample) for sample in larger],
        is_whole=not why_not_whole,
        why_not_whole=why_not_whole,
        lead_error=standard_error(ours.parts - random_parts),
        recalls=_fallen_recalls(test, reference, ours) if larger else [],
        gap_error=ours.lead_error(reference),
        is_in_time=test.times is not None,
    )
    curve = [random_parts, *(sample.parts for sample in larger)]
    verdict = replace(verdict, worth_range=_worth_range(verdict, ours.parts, np.array(curve)))
    if constant.is_known:
        # Rows that make one part have no known noise, and any lead counts.
        leads = [
            bool(each.score - constant.score > np.nan_to_num(each.lead_error(constant)))
            for each in (reference, ours)
        ]
        verdict = replace(verdict, baseline=_bare(0, constant), beat_baseline=(leads[0], leads[1]))
    # Worth is only measured up to the largest sample, so weights may have no way to show a gain.
    may_gain = verdict.beat_baseline[0] and MUCH_MORE * verdict.worth <= reference.size
    if may_gain and (rows := weighted()):
        [scores] = study.evaluate([study.trial(rows)])
        verdict = replace(verdict, weighted=measured(scores) if scores.is_known else None)
    if kept.new_targets is not None and (lesson := study.lesson):
        taught = known_model(test.target.classes, lesson.predictions[study.test])
        if (teacher := score_model(learner, taught, test)).is_known:
            is_better = teacher.score - reference.score > INTERVAL * teacher.lead_error(reference)
            taught_score = _bare(len(study.training), teacher)
            is_better = bool(is_better and larger)
            verdict = replace(verdict, teacher=taught_score, is_teacher_better=is_better)
    if test.target.columns > 1 or learner.loss == RANK:
        return Judgement(verdict, None)
    groups = group_scores(study, categories, kept, ours, reference, bool(larger))
    gap = reference.score - ours.score - INTERVAL * verdict.gap_error
    is_far = bool(larger and gap > FAR_SHARE * learner.scorer.loss(reference.score))
    verdict = replace(
        verdict, groups=groups, suits_regions=is_far and learner.family.takes_few_rows
    )
    if ours.outputs is None:
        return Judgement(verdict, None)
    return Judgement(verdict, Correction.fit(ours.outputs, test.target, test.weights, learner.loss))


def _bare(size: int, scores: Scores) -> Measurement:
    """Of predictions that took no fit of the user's model."""
    return Measurement(size, scores.score, standard_error(scores.parts))


def _measure(scores: Scores, predicts_slowly: bool) -> Measurement:
    seconds = scores.fit_seconds, scores.predict_seconds if predicts_slowly else np.nan
    return Measurement(scores.size, scores.score, standard_error(scores.parts), *seconds)


def _settled(study: Study, size: int, ours: Scores, tried: list[Scores]) -> list[Scores]:
    """The samples that have a score, with others for any that failed, and more in case of doubt."""

    def known_after(count: int) -> list[Scores]:
        numbers = range(len(tried), len(tried) + count)
        tried.extend(study.evaluate([study.random_trial(size, number) for number in numbers]))
        return [sample for sample in tried if sample.is_known]

    samples = known_after(sum(not sample.is_known for sample in tried))
    scores = [sample.score for sample in samples]
    # A spread takes two.
    if len(samples) < 2:
        next(sample for sample in tried if not sample.is_known).required(study.learner)
    is_doubtful = max(scores) < ours.score < np.mean(scores) + chance_margin(scores, SETTLED)
    needs_more = len(samples) == USUAL_SAMPLES and is_doubtful
    return known_after(MANY_SAMPLES - len(samples)) if needs_more else samples


def _constant(study: Study) -> Scores:
    """Of always predicting the training rows' mean or quantile, or their classes' shares."""
    target, learner = study.training.target, study.learner
    weights = target.weights_in_table(study.training.weights)
    if target.n_classes:
        sizes = np.bincount(target.labels, weights, target.n_classes)
        best = sizes / sizes.sum()
    else:
        best = learner.taught_loss.centre(target.values, weights)
        best = best.round().astype(np.intp) if target.is_multilabel else best
    outputs = np.broadcast_to(best, (len(study.test), *np.shape(best)))
    with no_warnings():
        return score_model(learner, known_model(target.classes, outputs), study.held_out)


def _worth_range(verdict: Verdict, kept: Floats, curve: Floats) -> tuple[int, int]:
    """From the scores of the test rows' parts: the kept rows', and the random samples' by size."""
    sizes = [point.size for point in verdict.curve]
    scores = [point.score for point in verdict.curve]
    nearest = curve[np.abs(np.log(np.divide(sizes, verdict.worth))).argmin()]
    reach = INTERVAL * np.nan_to_num(standard_error(kept - nearest))
    if verdict.is_in_time and len(kept) >= STRETCHES:
        # The next stretch may be like any of these, or further off still.
        leads = np.array([part.mean() for part in np.array_split(kept - curve[0], STRETCHES)])
        if np.isfinite(later := INTERVAL * leads.std(ddof=1) * np.sqrt(1 + 1 / STRETCHES)):
            reach = max(reach, later)
    low, high = (size_for(verdict.kept.score + side * reach, sizes, scores) for side in (-1, 1))
    return low, high


def _fallen_recalls(
    test: Problem, reference: Scores, kept: Scores
) -> list[tuple[Any, float, float]]:
    """The largest fall first."""
    if not (target := test.target).n_classes:
        return []

    def recalls(scores: Scores) -> Floats:
        right = np.bincount(target.labels, scores.is_right, target.n_classes)
        return right / target.class_sizes.clip(1)

    before, after, labels = recalls(reference), recalls(kept), target.classes.tolist()
    return [
        (labels[label], float(before[label]), float(after[label]))
        for label in np.argsort(after - before, kind="stable")
        if before[label] - after[label] >= LEAST_RECALL_FALL
    ]
