"""The findings about rows."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtrc

from coresift.jobs.audit.tables import Tables
from coresift.kernels.arguments import Floats, Indices
from coresift.problem import Problem
from coresift.problem.copies import EXCESS, feature_hashes, with_originals
from coresift.study.crowding import COMMON_ROWS
from coresift.study.drift import FALSE_ALARMS, value_codes
from coresift.study.repeats import COMMON_SHARE, NEAR, Repeats, find_repeats, first_of_each
from coresift.study.wrong_labels import WRONG

# A finding with a higher score counts: it is worded, shown, cleaned away and failed on.
LIKELY = 0.5
COUNTS = pl.col("score") > pl.when(finding="label").then(WRONG).otherwise(LIKELY)
# Test rows must match this many times as often as the training rows match each other.
FAR_BEYOND = 1.5
# Unlike free text, such a code says nothing about its row.
CODE = r"^[[:graph:]]*\d[[:graph:]]*$"


class Repeated(NamedTuple):
    findings: pl.DataFrame
    """With `row` and `other` among the rows of both tables."""
    in_test: Indices
    """The training rows that the test table has too."""
    by_chance: Indices
    """The rows of both tables that equal an earlier training row, but do not count."""
    originals: Indices
    """For each training row, the first that must not be in another fold."""
    outvoted: Floats
    """For each training row with copies, the share that agree on another target, if most do."""


def findings(
    finding: str, rows: Indices, scores: Floats, others: Indices | None = None
) -> pl.DataFrame:
    """`scores` and `others` are for all rows. A score of 0 is no finding."""
    rows = rows[scores[rows] > 0]
    other = pl.lit(None, pl.Int64) if others is None else pl.Series(others[rows], dtype=pl.Int64)
    found = pl.DataFrame({"row": rows, "score": scores[rows].astype(float)})
    return found.with_columns(finding=pl.lit(finding), other=other)


def find_repeated(
    tables: Tables, identifiers: list[str], seed: int, n_jobs: int | None
) -> Repeated:
    both, size, cells = tables.both, tables.size, tables.cells
    rows, target = np.arange(len(both)), both.target
    codes = [cells.columns.index(name) for name in identifiers if _is_code(cells[name])]
    # A row that was entered twice often has two identifiers.
    plain = both.ignoring(codes) if len(codes) < cells.width else both
    repeats = find_repeats(plain, seed, n_jobs)
    equal, equal_score, near, near_score, outlier_score = repeats
    outlier_score = np.maximum(outlier_score, tables.has_infinite(tables.roles.features))
    y = target.values if target.columns else np.zeros(len(rows))
    evidence = _known_originals(both, plain, codes, y)
    evidence += [] if target.n_classes else _with_rare_targets(equal, y, size)
    original, score = _equal_rows(repeats, y, size, evidence)
    is_equal = original < np.minimum(rows, size)
    slack = 0 if target.n_classes else NEAR * np.subtract(*np.quantile(y[:size], (0.75, 0.25)))
    is_near = ~is_equal & (near < np.minimum(equal, size)) & ~(np.abs(y - y[near]) > slack)
    score = np.select([is_equal, is_near], [score, near_score])
    original = np.where(is_near, near, original)

    train, test, is_copy = rows[:size], rows[size:], score[:size] > LIKELY
    # Each row that disagrees with the first of its kind, and that first one.
    rivals, disagree = equal.copy(), train[(y != y[equal])[:size] & ~is_copy]
    rivals[equal[disagree][::-1]] = disagree[::-1]
    found = [
        findings("overlap", test, score, original),
        findings("copy", train, score, original),
        findings("conflict", np.union1d(disagree, equal[disagree]), equal_score, rivals),
        findings("outlier", train[(outlier_score[:size] > LIKELY) & ~is_copy], outlier_score),
    ]
    # Rows with the same features count as one row if that is beyond chance, or most are copies.
    kinds = equal[:size]
    is_one = 2 * np.bincount(kinds, is_copy & is_equal[:size]) > np.bincount(kinds)
    is_one = is_one[kinds] | (equal_score[:size] > LIKELY)
    originals = np.select([is_one, is_copy], [kinds, original[:size]], train)
    shared = original[test[score[test] > LIKELY]]
    in_test = train[np.isin(originals, originals[shared])]
    by_chance = rows[is_equal & (score <= LIKELY)]
    return Repeated(pl.concat(found), in_test, by_chance, originals, _outvoted(originals, y[:size]))


def _is_code(column: pl.Series) -> bool:
    if column.dtype.is_numeric():
        return True
    return 2 * column.cast(pl.String).str.contains(CODE).sum() > len(column)


def _equal_rows(
    repeats: Repeats, y: Floats, size: int, evidence: list[Indices]
) -> tuple[Indices, Floats]:
    """Each row's first equal, and how surely it is a copy. The test rows follow `size` others."""
    rows, score = np.arange(len(y)), repeats.equal_score.copy()
    original = first_of_each(repeats.equal * len(y) + value_codes(y))
    for known in evidence:
        is_known = (known < rows) & ~(np.abs(y - y[known]) > 0)
        original[is_known], score[is_known] = known[is_known], 1
    # A test row is in the training table even under another label.
    original[size:] = np.where(original < size, original, repeats.equal)[size:]
    score[size:] = np.maximum(score[size:], _beyond_own_repeats(repeats.equal, size))
    repeated = rows[original < np.minimum(rows, size)]
    for own in (repeated[repeated < size], repeated[repeated >= size]):
        # As in the verdict: where chance explains so few, all count.
        if EXCESS * np.count_nonzero(score[own] <= LIKELY) < len(own):
            score[own] = score[own].clip(1 - 1 / EXCESS)
    return original, score


def _beyond_own_repeats(equal: Indices, size: int) -> Floats:
    """For each test row, that it is overlap, by how rarely the training rows equal each other.

    A random split puts the two rows of a pair on either side at known odds, whatever the crowds.
    """
    trained, tested = (np.bincount(own, minlength=len(equal)) for own in np.split(equal, [size]))
    within = np.count_nonzero((trained == 2) & (tested == 0))
    across = np.count_nonzero((trained == 1) & (tested > 0))
    odds = 2 * (len(equal) - size) / size
    by_luck = bdtrc(across - 1, across + within, odds / (1 + odds))
    if across <= FAR_BEYOND * odds * within or by_luck > FALSE_ALARMS:
        return np.zeros(len(equal) - size)
    return (trained[equal[size:]] == 1) * across / (across + odds * within)


def _with_rare_targets(equal: Indices, y: Floats, size: int) -> list[Indices]:
    """Chance may repeat a setting, but hardly its measurement too."""
    rows, codes = np.arange(len(y)), value_codes(y)
    same = first_of_each(equal * len(y) + codes)
    # Unless the target follows from the features, and the repeats are real frequencies.
    if np.mean(same[:size] < rows[:size]) > COMMON_SHARE:
        return []
    is_rare = (np.bincount(codes, same == rows) <= COMMON_ROWS)[codes] & ~np.isnan(y)
    return [np.where(is_rare, same, rows)]


def _outvoted(originals: Indices, y: Floats) -> Floats:
    """Without their copies, one wrong label would weigh as much as a thousand right ones."""
    kinds = first_of_each(originals * len(y) + value_codes(y))
    votes, most = np.bincount(kinds)[kinds], np.zeros(len(y))
    np.maximum.at(most, originals, votes)
    return (most[originals] > votes) * most[originals] / (most[originals] + votes)


def _known_originals(both: Problem, plain: Problem, codes: list[int], y: Floats) -> list[Indices]:
    """By other evidence than their neighbours: how often rows repeat, and their identifiers."""
    known, labelled = [], np.flatnonzero(~np.isnan(y))
    if (originals := with_originals(plain.take(labelled)).originals) is not None:
        known.append(np.arange(len(y)))
        known[0][labelled] = originals
    if codes:
        column = list(both.inputs.cells.columns())[codes[0]]
        same, repeats = first_of_each(feature_hashes(both)), len(y) - value_codes(column).max() - 1
        # Unless each table numbers its rows afresh, which makes some match by chance.
        known += [same] * int(np.count_nonzero(same < np.arange(len(y))) > repeats / 2)
    return known
