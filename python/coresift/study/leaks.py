"""A column that gives the target away, and so makes every score look good."""

from collections.abc import Sequence

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.problem import Problem
from coresift.problem.containers import Column, Text, find_missing
from coresift.problem.strata import places_in_class
from coresift.problem.target import Target

SAMPLE_ROWS, LEAST_ROWS, MOST_COLUMNS = 8000, 100, 2000
# The share of a blind guess's error that such a column leaves. One that agrees with two even
# classes in 95% of the rows leaves 0.19.
MOST_ERROR, MOST_CLASS_ERROR = 0.02, 0.25
# For numbers, only the smallest errors count, so that a few rows that disagree hide no leak.
COUNTED_SHARE = 0.87
# A column that is missing for 95% of a class, and for 5% of the other rows, has a lead of 0.9.
LEAST_LEAD, LEAST_SIDE = 0.85, 40
# Half is enough, as with a payout for most claims, if the other rows hardly ever look the same.
LEAST_PURE_LEAD, MOST_STRAYS = 0.5, 0.04


def giveaways(problem: Problem, names: Sequence[str]) -> dict[str, float]:
    """The features that all but tell the target, each with how well it does, from 0 to 1.

    Either neighbouring rows along it have nearly the same target, or it is missing just for one
    class, or for the targets beyond some number.
    """
    inputs, target = problem.inputs, problem.target
    if inputs.is_sparse or target.columns != 1 or not 1 < len(names) <= MOST_COLUMNS:
        return {}
    if target.is_mostly_zeros:
        target = Target(target.given, (target.values != 0).astype(float), np.arange(2))
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(~problem.is_copy))
    if target.n_classes > 1:
        # The largest class gets no more rows than the next, or a guess of it would look good.
        second = np.sort(target.class_sizes)[-2]
        most = min(SAMPLE_ROWS // target.n_classes, max(second, LEAST_ROWS))
        rows = rows[places_in_class(rows, target) < max(most, 2)]
    rows = rng.permutation(rows[: 2 * SAMPLE_ROWS])[:SAMPLE_ROWS]
    # Ranks, so that a few extreme targets neither hide a leak nor make one.
    y = np.searchsorted(np.sort(target.values[rows]), target.values[rows]).astype(float)

    def error(order: np.ndarray) -> float:
        steps = np.diff(y[order])
        if target.n_classes:
            return float(np.mean(steps != 0))
        return float(np.sort(steps**2)[: round(COUNTED_SHARE * len(steps))].mean())

    def agreement(keys: np.ndarray, own: Indices) -> float:
        if len(own) < max(LEAST_ROWS, len(rows) / 2) or (blind := error(own)) == 0:
            return 0
        left = error(own[keys[own].argsort(kind="stable")]) / blind
        # Among many classes a blind guess is worse, but a leak must agree as often as with two.
        most_left = MOST_CLASS_ERROR * min(0.5 / blind, 1) if target.n_classes else MOST_ERROR
        return (1 - left) * (left <= most_left)

    if len(rows) < LEAST_ROWS:
        return {}
    positions, found = problem.positions[rows], {}
    for name, column in zip(names, inputs.cells.columns(), strict=True):
        if isinstance(column, Text):
            # Codes follow the rows' order, which in a sorted table follows the target.
            keys = rng.permutation(len(column.levels))[column.codes[positions]]
            is_missing = find_missing(column)[positions]
        elif column.ndim == 1:
            is_missing = np.isnan(keys := column[positions])
        else:
            continue
        score = agreement(keys, np.arange(len(rows)))
        if not score and is_missing.any():
            score = agreement(keys, np.flatnonzero(~is_missing)) * float(np.mean(~is_missing))
            score = max(score, _lead(is_missing, y, bool(target.n_classes)))
        if score:
            found[name] = score
    return found


def without_records(problem: Problem, leaks: Sequence[int]) -> Problem:
    """Without those of the `leaks` that seem to record the target, rather than to measure a cause.

    Beside such a column a wrong label looks right, and the column's own mistakes look like labels'.
    """
    columns, target = list(problem.inputs.cells.columns()) if leaks else [], problem.target

    def is_record(column: Column) -> bool:
        if isinstance(column, Text):
            return True
        sizes = np.unique(values := column[problem.positions], return_counts=True)[1]
        commonest = max(sizes.max(), np.count_nonzero(values == target.values))
        return bool(len(sizes) <= 2 * target.n_classes or commonest > len(values) / 4)

    return problem.ignoring([nth for nth in leaks if is_record(columns[nth])])


def _lead(is_missing: np.ndarray, y: Floats, has_classes: bool) -> float:
    """How much more or less often it is missing in one class, or up to some target, than beyond.

    It is 0 if that is too little for a leak.
    """
    kinds = np.unique(y, return_inverse=True)[1]
    sizes, gaps = np.bincount(kinds), np.bincount(kinds, is_missing)
    if not has_classes:
        sizes, gaps = sizes.cumsum(), gaps.cumsum()
    is_fair = np.minimum(sizes, len(y) - sizes) >= LEAST_SIDE
    sizes, gaps = sizes[is_fair], gaps[is_fair]
    shares = np.array([sizes, len(y) - sizes]) / len(y)
    rates = np.array([gaps, is_missing.sum() - gaps]) / len(y) / shares
    # How often a side has a gap, or else a value, against how often all rows do.
    overall = is_missing.mean()
    is_pure = (rates < MOST_STRAYS * overall) | (1 - rates < MOST_STRAYS * (1 - overall))
    least = np.where((is_pure & (shares > 1 / 3)).any(axis=0), LEAST_PURE_LEAD, LEAST_LEAD)
    leads = np.abs(rates[0] - rates[1])
    return float(leads[leads >= least].max(initial=0))
