"""The rows that a selection may use, and those held out to judge it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedGroupKFold, check_cv

from coresift.kernels.arguments import Indices
from coresift.problem import Problem
from coresift.problem.strata import (
    essentials_first,
    least_size,
    rows_for_missing_classes,
    stratified_order,
)

NOISE_PARTS, LEAST_PART_ROWS = 16, 5
# Unless this share of the latest rows is of new groups, the groups are not kept apart in time.
LEAST_NEW_SHARE = 0.1


class Split(NamedTuple):
    training: Indices
    """In a random order, so that any run of them is a stratified sample."""
    validation: Indices
    times: Indices | None = None
    """Every row's time, if the validation rows are the later ones."""
    is_given: bool = False
    """Whether the user named the validation rows, which must then not be kept."""

    def within(self, rows: Indices, problem: Problem) -> "Split":
        """The same split of the ascending `rows` alone, in positions among them."""
        if len(rows) == len(problem):
            return self
        training, validation = (np.searchsorted(rows, own[np.isin(own, rows)]) for own in self[:2])
        target, everything = problem.target.take(rows), np.arange(len(rows))
        lacking = rows_for_missing_classes(training, target, everything)
        training, validation = np.append(training, lacking), np.setdiff1d(validation, lacking)
        times = None if self.times is None else self.times[rows]
        return Split(training, validation, times, self.is_given)


def splitter(cv: Any, problem: Problem) -> Any:
    target = problem.target
    if problem.groups is not None and isinstance(cv, int | np.integer):
        return StratifiedGroupKFold(cv) if target.n_classes else GroupKFold(cv)
    return check_cv(cv, target.given, classifier=bool(target.n_classes))


def split_rows(problem: Problem, cv: Any, size: int, seed: int, in_time: bool = True) -> Split:
    """About `size` rows, or `cv`'s first split.

    With `in_time`, several splits that all test on later rows mean that the rows are in time
    order. The last split is then used.
    """
    if cv is None:
        if problem.groups is not None and not np.ptp(problem.groups):
            raise ValueError("groups has a single group, so none can be held out")
        return hold_out(problem, size, seed)
    everything = np.arange(len(problem))
    if problem.splits is None:
        named = splitter(cv, problem).split(problem.given, problem.target.given, problem.groups)
    else:
        named = problem.splits.transpose(1, 2, 0)
    splits = ([np.unique(everything[part]) for part in parts] for parts in named)
    first, rng = next(splits), np.random.default_rng(seed)
    if in_time and _looks_forward(first):
        later = list(splits)
        if later and all(map(_looks_forward, later)):
            return _completed(later[-1][0], later[-1][1], problem, None, everything, rng)
    is_given = not isinstance(cv, int | np.integer) and not hasattr(cv, "split")
    return _completed(first[0], first[1], problem, None, None, rng)._replace(is_given=is_given)


def split_marks(cv: Any, rows: int) -> np.ndarray | None:
    """As `Problem.splits` holds them, if `cv` names positions among so many rows."""
    if isinstance(cv, PredefinedSplit):
        cv = cv.split()
    if not isinstance(cv, Iterable):
        return None
    marks = np.zeros((rows, len(named := list(cv)), 2), bool)
    for nth, (training, validation) in enumerate(named):
        marks[training, nth, 0] = marks[validation, nth, 1] = True
    return marks


def _looks_forward(parts: list[Indices]) -> bool:
    training, validation = parts
    return bool(len(training) and len(validation) and training[-1] < validation[0])


def hold_out(problem: Problem, size: int, seed: int) -> Split:
    """About `size` rows: stratified, or whole groups, or the latest.

    With both groups and times, a late row of a group that has earlier rows is in neither part,
    unless nearly all are such, as in a panel.
    """
    rng, rows = np.random.default_rng(seed), len(problem)
    if size and (stands_for := problem.target.stands_for) is not None:
        # Only a random sample of the larger table can judge.
        typical = np.flatnonzero(rng.random(rows) * stands_for.max() < stands_for)
        sample = replace(problem, target=replace(problem.target, stands_for=None)).take(typical)
        held = hold_out(sample, min(size, len(typical) // 2), seed).validation
        return split_around(problem, typical[held], seed)
    groups, times, forced = problem.groups, problem.times, problem.always_keep
    if problem.has_whole_groups and times is not None:
        # A group's time is that of its first row.
        firsts = np.full(problem.required_groups.max() + 1, times.max())
        np.minimum.at(firsts, problem.required_groups, times)
        problem = replace(problem, times=(times := firsts[groups]))
    # Only the first of its copies is scored.
    size = min(round(size / (1 - problem.is_copy.mean())), max(size, rows // 5))
    if not size or (groups is None and times is None):
        order = stratified_order(problem.target, rng)
        boundary = max(rows - size, problem.target.n_classes, 1)
        if forced.any():
            order = essentials_first(order, problem.target, forced)
            boundary = max(boundary, least_size(problem.target, forced))
        return Split(*without_leaks(order[:boundary], np.sort(order[boundary:]), problem))
    if times is not None or groups is None:
        turns: Any = times
    else:
        # A group with a row that must be kept is the last to be held out.
        turns = rng.permutation(groups.max() + 1)[groups]
        turns[np.isin(groups, groups[forced])] = -1
    # The cut falls between two values, as near to `size` as that allows.
    values, counts = np.unique(turns, return_counts=True)
    later = rows - np.cumsum(counts)
    is_held = turns > values[np.abs(later[: max(len(later) - 1, 1)] - size).argmin()]
    training, validation = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    return _completed(training, validation, problem, _apart(problem, validation), times, rng)


def _apart(problem: Problem, validation: Indices) -> Indices | None:
    """The groups, if they can be kept apart."""
    groups, times = problem.groups, problem.times
    if groups is None or times is None or not len(validation):
        return groups
    is_new = ~np.isin(groups[validation], groups[times < times[validation].min()])
    return groups if is_new.mean() >= LEAST_NEW_SHARE else None


def without_leaks(
    training: Indices, validation: Indices, problem: Problem
) -> tuple[Indices, Indices]:
    """Copies go where their first row is, and are scored once. Training keeps what it needs."""
    if (originals := problem.originals) is None:
        return training, validation
    needed = rows_for_missing_classes(validation[:0], problem.target, training)
    needed = np.append(needed, training[problem.always_keep[training]])
    validation = validation[~problem.is_copy[validation]]
    validation = validation[~np.isin(originals[validation], originals[needed])]
    return training[~np.isin(originals[training], originals[validation])], validation


def split_around(problem: Problem, validation: Indices, seed: int) -> Split:
    """Training takes the other rows, except those of the same groups and those that are as late."""
    groups, times = _apart(problem, validation), problem.times
    is_apart = np.ones(len(problem), bool)
    is_apart[validation] = False
    if groups is not None:
        is_apart &= ~np.isin(groups, groups[validation])
    if times is not None and len(validation):
        is_apart &= times < times[validation].min()
    rng = np.random.default_rng(seed)
    return _completed(np.flatnonzero(is_apart), validation, problem, groups, times, rng)


def parts_for_noise(test: Problem) -> list[Indices]:
    """Up to `NOISE_PARTS` parts, such that rows in different ones are independent."""
    rows, count = np.arange(len(test)), max(min(NOISE_PARTS, len(test) // LEAST_PART_ROWS), 1)
    if test.times is not None and not test.has_whole_groups:
        return np.array_split(np.argsort(test.times, kind="stable"), count)
    if test.groups is not None:
        turns = np.unique(test.groups, return_inverse=True)[1] % count
        return [rows[turns == turn] for turn in np.unique(turns)]
    order = np.argsort(test.target.labels, kind="stable") if test.target.n_classes else rows
    return [order[first::count] for first in range(count)]


def with_marked(rows: Indices, is_marked: np.ndarray) -> Indices:
    """Ascending. `np.union1d` hashes the rows, which takes far longer."""
    (is_taken := is_marked.copy())[rows] = True
    return np.flatnonzero(is_taken)


def _completed(
    training: Indices,
    validation: Indices,
    problem: Problem,
    groups: Indices | None,
    times: Indices | None,
    rng: np.random.Generator,
) -> Split:
    """Training takes back a row of each class that it lacks, and the rows that must be kept.

    Their groups are not validated on. In time order, late rows that must be kept stay out of
    training, since they would show it the future; the selection from all rows adds them.
    """
    target, everything = problem.target, np.arange(len(problem))
    if times is None:
        training = with_marked(training, problem.always_keep)
    training = np.append(training, rows_for_missing_classes(training, target, everything))
    if problem.has_whole_groups:
        training = everything[np.isin(problem.required_groups, problem.required_groups[training])]
    validation = np.sort(validation[~np.isin(validation, training)])
    if groups is not None:
        validation = validation[~np.isin(groups[validation], groups[training])]
    training, validation = without_leaks(training, validation, problem)
    return Split(training[stratified_order(target.take(training), rng)], validation, times)
