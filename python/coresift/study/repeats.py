"""Rows that equal an earlier one, or nearly, and rows that are far from all others."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaincc

from coresift.kernels.arguments import Floats, Indices
from coresift.problem import Problem
from coresift.problem.copies import EXCESS, feature_hashes
from coresift.study.crowding import NEIGHBOURS, along_random_directions, boxes, nearest_rows

# A near copy is within this share of the distance to a row's furthest neighbour.
NEAR = 0.2
# Of the near pairs that are listed, at least this share is beyond chance.
SURELY_NEAR = 0.9
# The rows in question, and a sample of all, get a wider search.
SAMPLE_ROWS, WIDER_SEARCH = 2000, 40
# Chance would give a lonely row fewer twins than the first, and a crowded one more than the last.
CROWDS = (1e-3, 1e-2, 1e-1)
# In a crowded table, more repeats than this share of the rows are its real frequencies.
COMMON_SHARE = 0.1
# An outlier is this many times as far from its neighbours as all but a twentieth of the rows are.
FAR = 4


class Repeats(NamedTuple):
    """For each row. A score is over a half where the finding is likelier than not."""

    equal: Indices
    """The first row with the same features."""
    equal_score: Floats
    """That they are not equal by chance. It is 0 in a table whose rows often are."""
    near: Indices
    """The first row that is nearly the same, which may be the row itself."""
    near_score: Floats
    outlier_score: Floats


def first_of_each(keys: np.ndarray) -> Indices:
    """For each key, the position of the first that equals it."""
    kinds = pd.factorize(keys, use_na_sentinel=False)[0]
    # They are numbered in the order in which they appear.
    return np.flatnonzero(np.diff(np.maximum.accumulate(kinds), prepend=-1))[kinds]


def find_repeats(problem: Problem, seed: int, n_jobs: int | None) -> Repeats:
    equal, cells = first_of_each(feature_hashes(problem)), problem.inputs.cells
    rows = np.flatnonzero(equal == np.arange(len(equal)))
    if len(rows) <= NEIGHBOURS + 1:
        return Repeats(equal, none := np.zeros(len(equal)), equal, none, none)
    # From here on, only the distinct rows count, by their places among `rows`.
    rng, near = np.random.default_rng(seed), np.arange(len(rows))
    counts, points = np.bincount(equal)[rows], along_random_directions(cells, rows, rng)
    distances = nearest_rows(points, near, NEIGHBOURS, n_jobs).distances
    tiny, remote = NEAR * np.median(distances[:, 0]), distances[:, NEIGHBOURS // 2]
    outlier = remote / (remote + FAR * np.quantile(remote, 0.95) + np.finfo(np.float32).tiny)

    is_sampled = rng.permutation(len(rows)) < SAMPLE_ROWS
    asked = np.flatnonzero(is_sampled | (counts > 1) | (distances[:, 0] < NEAR * distances[:, -1]))
    places, distances = nearest_rows(points, asked, WIDER_SEARCH, n_jobs)
    is_close = distances < NEAR * distances[:, -1:]
    near[asked] = np.where(is_close, places, asked[:, None]).min(axis=1).clip(max=asked)
    volumes, is_step, fine_sides = boxes(cells, rows, asked, np.c_[near[asked], asked, places])
    # Rows per volume: around each row, or if the columns were independent.
    densities = np.where(is_close, -np.inf, np.log(counts[places]) - volumes[:, 2:]).max(axis=1)
    densities = np.maximum(densities, independent := np.log(len(equal)))
    near_twins, twins = np.exp(np.minimum(volumes[:, :2].T + densities, 0))

    equal_score, near_score = np.zeros((2, len(rows)))
    usual, repeats = twins[is_sampled[asked]], len(equal) - len(rows)
    least_twins = np.exp(np.minimum(volumes[is_sampled[asked], 1] + independent, 0)).mean()
    if EXCESS * (repeats + EXCESS) < least_twins * len(rows) / 2:
        # Drawn rows would repeat far more often, so these were listed once each, as in a grid.
        equal_score[counts > 1] = 1
    elif np.median(usual) < CROWDS[1] or repeats < COMMON_SHARE * len(equal):
        own = twins[counts[asked] > 1]
        equal_score[counts > 1] = _with_crowds(_sureness(own, len(rows)), own, usual)
    is_near = near[asked] < asked
    apart = distances[is_near][places[is_near] == near[asked[is_near], None]]
    # Of many sides, some are short by luck: a product of uniform numbers has a gamma logarithm.
    by_luck = gammaincc(fine_sides.clip(1), -np.log(near_twins.clip(1e-300)))
    sureness = _sureness(by_luck[is_near], len(rows))
    # The same flight on the next day is another row, however near.
    sureness *= (sureness > SURELY_NEAR) * np.where(is_step[is_near], (apart < tiny) / 2, 1)
    near_score[asked[is_near]] = sureness * (1 - apart / distances[is_near, -1])
    kinds = np.searchsorted(rows, equal)
    return Repeats(equal, equal_score[kinds], rows[near][kinds], near_score[kinds], outlier[kinds])


def _sureness(twins: Floats, rows: int) -> Floats:
    """That rows with a twin did not get it by chance, which would give them so many `twins`.

    As in Benjamini and Hochberg's rule, those found are set against the most that chance makes.
    """
    order, scores = twins.argsort(kind="stable"), np.empty(len(twins))
    by_chance = rows * twins[order] / np.arange(1, len(twins) + 1)
    scores[order] = 1 / (1 + np.minimum.accumulate(by_chance[::-1])[::-1])
    return scores


def _with_crowds(scores: Floats, twins: Floats, usual: Floats) -> Floats:
    """Copying is blind to crowds, so its rate among the lonely rows holds among the others too."""
    crowds = np.digitize(twins, CROWDS)
    sizes = np.bincount(np.digitize(usual, CROWDS), minlength=len(CROWDS) + 1)
    if sizes[0] < len(usual) / 20:
        return scores
    copied = scores[crowds == 0].sum() / sizes[0] * sizes
    return np.maximum(scores, np.minimum(copied[crowds] / np.bincount(crowds)[crowds], 0.9))
