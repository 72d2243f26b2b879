"""The chance that each label is wrong, rather than a rare event.

A label is taken to be true, or else drawn blindly. The share of blind draws is the rate of
surprises that remains where a model is surest.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from scipy.stats import rankdata, t
from sklearn.isotonic import IsotonicRegression

from coresift.kernels.arguments import Floats
from coresift.learners.teaching import Teacher
from coresift.problem import Problem
from coresift.problem.target import Target
from coresift.study.row_scores import (
    DETAIL_DIVISOR,
    DOUBTFUL_MISS,
    FOLDS,
    calibrated,
    usual_misses,
    with_second_pass,
)

# A label with a higher score is called wrong. `benches/audit.py cleaning` measures the effect.
WRONG = 0.8
CANNOT_TELL = (
    "The features say too little about the target to tell a wrong label from a rare event, so none "
    "is called wrong."
)
FITTED_ROWS, LEAST_ROWS, LEAST_CLASS_ROWS = 10_000, 50, 20
# A class is recognised if it has this share of the rows that look most like it.
RECOGNISED_SHARE = 0.8
# True numbers miss their predictions as Student's distribution of so many degrees does.
DEGREES, NOISE_BOUNDS = 3, (1e-4, 0.05)


class Labels(NamedTuple):
    predicted: np.ndarray
    scores: Floats
    """0 for a label that is not in doubt, and at most `WRONG` for one that may be a rare event."""
    can_tell: bool
    """Whether the table lets a wrong label be told from a rare event."""


def wrong_labels(problem: Problem, seed: int, n_jobs: int | None) -> Labels:
    target = (problem := problem.without_empty_classes()).target
    if len(problem) < LEAST_ROWS or not np.ptp(target.values):
        return Labels(target.given, np.zeros(len(problem)), False)
    first = Teacher(seed, n_jobs, len(problem) // DETAIL_DIVISOR, folds=FOLDS)
    second = replace(first, seed=(seed + 1) % 2**32)
    if target.n_classes:
        scores = with_second_pass(problem, first.out_of_fold(problem), second)
        return _of_classes(calibrated(scores, target), target)
    # Ranks, so that a heavy tail is no surprise, and a blind draw is uniform.
    ranks = rankdata(target.values) / len(problem)
    predicted = first.out_of_fold(replace(problem, target=Target(ranks, ranks, target.classes)))
    usual = usual_misses(problem, misses := np.abs(ranks - predicted), second)
    # Equal targets share a rank, so none can be placed more exactly than they span.
    usual = np.maximum(usual, (rankdata(target.values, "max") / len(problem) - ranks) / 2)
    some = np.random.default_rng(seed).permutation(len(problem))[:FITTED_ROWS]

    def densities(fit: Floats, rows: np.ndarray | slice) -> Floats:
        true = t.pdf(misses[rows], DEGREES, scale=np.exp(fit[0]) * usual[rows])
        return expit(fit[1]) + expit(-fit[1]) * true

    bounds = (-3, 3), logit(NOISE_BOUNDS)
    fit = minimize(lambda own: -np.log(densities(own, some)).sum(), (0, -4), bounds=bounds).x
    scores = expit(fit[1]) / densities(fit, slice(None))
    scores *= (misses > DOUBTFUL_MISS * usual) | (scores > 2 * NOISE_BOUNDS[1])
    can_tell = not target.is_mostly_zeros
    predicted = np.interp(predicted, np.sort(ranks), np.sort(target.values))
    return Labels(predicted, scores if can_tell else scores / 2, can_tell)


def _of_classes(scores: Floats, target: Target) -> Labels:
    labels, sizes, rows = target.labels, target.class_sizes, np.arange(len(scores))
    chances, predicted = softmax(scores, axis=1), scores.argmax(axis=1)
    own = chances[rows, labels]
    # For each class, the share of other labels among the rows that look most like it.
    floors, mixed = np.ones(len(sizes)), np.zeros((len(sizes), len(sizes)))
    for label in np.flatnonzero(sizes >= LEAST_CLASS_ROWS):
        count = max(sizes[label] // 4, LEAST_CLASS_ROWS // 2)
        likest = np.argpartition(-chances[:, label], count)[:count]
        np.add.at(mixed[label], labels[likest], labels[likest] != label)
        floors[label] = (mixed[label].sum() + 0.5) / count
    is_told = floors < 1 - RECOGNISED_SHARE
    can_tell = bool(is_told.sum() > 1)
    # A surprise that only goes one way, such as a claim by a safe driver, is an event.
    noise = np.quantile(floors[is_told], 0.25, method="lower") if can_tell else 0
    # A class that is not recognised may still consist of the other classes' wrong labels.
    strays = noise * (len(rows) - sizes) / (len(sizes) - 1)
    is_told |= (strays >= LEAST_CLASS_ROWS) & (np.abs(sizes - strays) < sizes / 2)
    # The share of other labels where the model is as sure as it is against this one.
    surprises = IsotonicRegression(increasing=False, out_of_bounds="clip")
    rates = surprises.fit(chances[rows, predicted], predicted != labels).predict(1 - own)
    # Among how many labels a class's wrong ones are spread: one, if it is mistaken for just one.
    totals = (mixed := mixed[floors < 1 - RECOGNISED_SHARE]).sum(axis=1)
    spread = (totals @ (totals - 1) + 1) / (np.sum(mixed * (mixed - 1)) + 1)
    rates = np.maximum(rates, own * min(spread, len(sizes) - 1))
    wrong = np.clip(noise / rates.clip(1e-9), 0.5, np.where(is_told[labels], 1, WRONG)) * (1 - own)
    is_doubtful = (predicted != labels) & (own < (np.bincount(labels, own) / sizes)[labels])
    return Labels(target.classes[predicted], wrong * is_doubtful, can_tell)
