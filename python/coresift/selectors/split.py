"""The rows that a selection may use, and those held out to judge it."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from coresift.kernels.arguments import Indices, check_length
from coresift.selectors.base import Table, stand_ins
from coresift.selectors.random_sample import stratified_order
from coresift.tables.containers import as_array, as_text
from coresift.tables.target import Target


class Split(NamedTuple):
    training: Indices
    """In a random order, so that any run of them is a stratified sample."""
    validation: Indices


def read_groups(groups: Any, rows: int) -> Indices | None:
    """Any labels as numbers from 0. Rows without a label are one group."""
    if groups is None:
        return None
    labels = as_array(groups)
    if labels.ndim != 1:
        raise ValueError(f"groups must be 1-D, got shape {labels.shape}")
    check_length("groups", len(labels), rows)
    if labels.dtype == object:
        labels = np.array([label or "" for label in as_text(labels)])
    return np.unique(labels, return_inverse=True)[1]


def splitter(cv: Any, target: Target, groups: Indices | None) -> Any:
    if groups is not None and isinstance(cv, int | np.integer):
        return StratifiedGroupKFold(cv) if target.n_classes else GroupKFold(cv)
    return check_cv(cv, target.given, classifier=bool(target.n_classes))


def split_rows(table: Table, cv: Any, groups: Any, size: int, seed: int) -> Split:
    """`cv`'s first split, or else about `size` rows."""
    target, groups = table.target, read_groups(groups, len(table))
    if cv is None:
        if groups is not None and not groups.any():
            raise ValueError("groups has a single group, so none can be held out")
        return hold_out(target, size, seed, groups)
    parts = next(iter(splitter(cv, target, groups).split(table.given, target.given, groups)))
    training, validation = (np.unique(np.arange(len(table))[part]) for part in parts)
    return _with_every_class(training, validation, target, None, np.random.default_rng(seed))


def hold_out(
    target: Target, size: int, seed: int, groups: Indices | None = None, times: Any = None
) -> Split:
    """About `size` rows: stratified, or whole groups, or the latest.

    With both groups and times, a late row of a group that has earlier rows is in neither part.
    """
    rng, rows = np.random.default_rng(seed), len(target.values)
    if not size or (groups is None and times is None):
        order = stratified_order(target, rng)
        boundary = max(rows - size, target.n_classes, 1)
        return Split(order[:boundary], np.sort(order[boundary:]))
    turns = (
        times if times is not None or groups is None else rng.permutation(groups.max() + 1)[groups]
    )
    # The cut falls between two values, as near to `size` as that allows.
    values, counts = np.unique(turns, return_counts=True)
    later = rows - np.cumsum(counts)
    is_held = turns > values[np.abs(later[: max(len(later) - 1, 1)] - size).argmin()]
    return _with_every_class(np.flatnonzero(~is_held), np.flatnonzero(is_held), target, groups, rng)


def _with_every_class(
    training: Indices,
    validation: Indices,
    target: Target,
    groups: Indices | None,
    rng: np.random.Generator,
) -> Split:
    """A class with no training row takes one back, and that row's group is not validated on."""
    lacking = stand_ins(training, target, np.arange(len(target.values)))
    training, validation = np.append(training, lacking), np.setdiff1d(validation, lacking)
    if groups is not None:
        validation = validation[~np.isin(groups[validation], groups[training])]
    return Split(training[stratified_order(target.take(training), rng)], validation)
