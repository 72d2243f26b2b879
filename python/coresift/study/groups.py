"""How the values of categorical columns fare, since a small group hardly moves the whole score."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtr

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.fits import Scores
from coresift.problem import Problem
from coresift.problem.containers import Text
from coresift.study import Study
from coresift.study.measurements import GroupScore

# The chance that any value of a table without weak ones is named.
FALSE_ALARMS = 0.05
# A value suffers if its loss surely rose more than the others', and by this factor more.
LEAST_RISE = 1.2
LEAST_TEST_ROWS = 6
# A value that vanished is only named if the table has this many rows of it.
LEAST_MISSED_ROWS = 20
# A column with more values than this is no set of groups.
MOST_VALUES = 1000


class Categories(NamedTuple):
    columns: Mapping[str, Text]
    """With an entry for each of the study's rows."""
    reported: str | None
    """The column of which every value is wanted."""


def group_scores(
    study: Study,
    categories: Categories,
    kept: Problem,
    ours: Scores,
    reference: Scores,
    is_compared: bool,
) -> tuple[GroupScore, ...]:
    """The reported column's values, and any others that suffer or vanish. The worst come first."""
    columns = {
        name: column
        for name, column in categories.columns.items()
        if name == categories.reported or 1 < len(column.levels) <= MOST_VALUES
    }
    if not columns:
        return ()
    test, kept_rows = study.held_out, study.memory.rows_of(kept)
    losses: list[Any] = [ours.row_losses, reference.row_losses]
    weights = np.ones(len(test)) if test.weights is None else test.weights
    tested = sum(
        np.count_nonzero(np.bincount(column.codes[study.test]) >= LEAST_TEST_ROWS)
        for column in columns.values()
    )
    found = []
    for name, (codes, levels) in columns.items():
        count, held = len(levels), codes[study.test]
        rows = np.bincount(codes, study.problem.target.stands_for, count).round()
        offered, taken, scored = (
            np.bincount(part, minlength=count)
            for part in (codes[study.candidates], codes[kept_rows], held)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            after, before = (
                np.bincount(held, each * weights, count) / np.bincount(held, weights, count)
                for each in losses
            )
            chances = _chances_of_rise(held, count, *(each * weights for each in losses))
        is_clear = (chances < FALSE_ALARMS / max(tested, 1)) & (scored >= LEAST_TEST_ROWS)
        suffers, is_reported = is_clear & is_compared, name == categories.reported
        # With more values than kept rows, most have to vanish.
        is_missed = (taken == 0) & (offered >= LEAST_MISSED_ROWS) & (count <= len(kept))
        for code in np.flatnonzero(suffers | is_missed | (is_reported & (rows > 0))):
            counts = int(rows[code]), int(taken[code]), int(scored[code])
            outcome = float(after[code]), float(before[code]), bool(suffers[code])
            found.append(GroupScore(name, levels[code], *counts, *outcome, is_reported))
    return tuple(sorted(found, key=lambda group: (-np.nan_to_num(group.rise), -group.rows)))


def _chances_of_rise(codes: Indices, count: int, after: Floats, before: Floats) -> Floats:
    """For each value, how often so large a rise would come by chance. 1 if it is too small."""
    sizes = np.bincount(codes, minlength=count)
    sums = [np.bincount(codes, losses, count) for losses in (after, before)]
    # Each value is held against the other rows, whose own loss may have fallen or risen.
    usual = np.fmax((after.sum() - sums[0]) / (before.sum() - sums[1]), 1)
    usual[~np.isfinite(usual)] = 1
    excess = after - usual[codes] * before
    means = np.bincount(codes, excess, count) / sizes
    errors = np.sqrt(np.bincount(codes, (excess - means[codes]) ** 2, count) / (sizes - 1) / sizes)
    return np.where(sums[0] > LEAST_RISE * usual * sums[1], stdtr(sizes - 1, -means / errors), 1)
