"""The rows that a search may use, and those held out to judge its front."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, StratifiedGroupKFold, check_cv

from coresift.kernels.arguments import Indices, check_length
from coresift.selectors.base import Table
from coresift.selectors.random_sample import stratified_order

VALIDATION_SHARE = 0.1


class Split(NamedTuple):
    training: Indices
    """In a random order, so that any run of them is a stratified sample."""
    validation: Indices


def split_rows(table: Table, cv: Any, groups: Any, seed: int) -> Split:
    """A class with no training row takes one back from the validation part."""
    target, rng = table.target, np.random.default_rng(seed)
    if cv is None and groups is None:
        order = stratified_order(target, rng)
        boundary = max(len(table) - round(len(table) * VALIDATION_SHARE), target.n_classes)
        return Split(order[:boundary], np.sort(order[boundary:]))
    if groups is not None:
        groups = np.asarray(groups)
        check_length("groups", len(groups), len(table))
        if cv is None:
            cv = GroupShuffleSplit(1, test_size=VALIDATION_SHARE, random_state=seed)
        elif isinstance(cv, int | np.integer):
            cv = StratifiedGroupKFold(cv) if target.n_classes else GroupKFold(cv)
    splitter = check_cv(cv, target.given, classifier=bool(target.n_classes))
    parts = next(iter(splitter.split(table.given, target.given, groups)))
    training, validation = (np.unique(np.arange(len(table))[part]) for part in parts)
    if target.n_classes:
        _, examples = np.unique(target.labels, return_index=True)
        lacking = examples[~np.isin(target.labels[examples], target.labels[training])]
        training, validation = (
            np.concatenate([training, lacking]),
            np.setdiff1d(validation, lacking),
        )
    return Split(training[stratified_order(target.take(training), rng)], validation)
