"""What a selector returns, and the checks that it must pass."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.problem import Problem
from coresift.support.naming import top_level


@top_level
@dataclass(frozen=True, eq=False)
class Selection:
    """What a selector's `choose` returns.

    Parameters
    ----------
    rows : array of int
        Distinct positions in the problem, in any order.
    weights : array, optional
        One for each row, if the rows are meant to be trained on with weights.
    stages : array of int, optional
        For each row, the round that chose it, or 0 if it was there from the start.
    targets : array, optional
        For each row, a new target to train on: a number, or a chance for each class.
    """

    rows: Indices
    weights: Floats | None = None
    stages: Indices | None = None
    targets: Floats | None = None

    def _take(self, places: Indices) -> "Selection":
        arrays = {name: own[places] for name, own in vars(self).items() if own is not None}
        return Selection(**arrays)

    def _as_trained(self, problem: Problem) -> Problem:
        """The rows with their new targets, and with their weights on top of the table's own."""
        kept = replace(problem.take(self.rows), new_targets=self.targets)
        if self.weights is None:
            return kept
        return kept.weighted(self.weights * (1 if kept.weights is None else kept.weights))


def checked_selection(selection: Any, name: str, problem: Problem, count: int) -> Selection:
    """What a `choose` returned, with the rows that must be kept, or an error that names it."""
    if not isinstance(selection, Selection):
        raise ValueError(f"{name}.choose must return a Selection, not {type(selection).__name__}")
    rows, weights = np.asarray(selection.rows), selection.weights
    if not rows.size and not problem.always_keep.any():
        raise ValueError(f"{name} chose no rows")
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise ValueError(
            f"{name} must choose 1-D row positions, not {rows.dtype} of shape {rows.shape}"
        )
    if len(outside := rows[(rows < 0) | (rows >= len(problem))]):
        raise ValueError(f"{name} chose row {outside[0]}, out of range for {len(problem)} rows")
    rows = rows.astype(np.intp)
    if (repeats := np.bincount(rows, minlength=1)).max() > 1:
        raise ValueError(f"{name} chose repeated rows, such as row {repeats.argmax()}")
    added = np.setdiff1d(np.flatnonzero(problem.always_keep), rows)
    # One group may be larger.
    if (size := len(rows) + len(added)) > count and not problem.has_whole_groups:
        raise ValueError(f"{name} chose too many rows: {size}, where keep allows {count}")
    if weights is not None:
        weights = np.asarray(weights, np.float64)
        if weights.shape != rows.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError(f"{name} must give each row one finite weight of at least 0")
        weights = np.append(weights, np.ones(len(added)))
    if (stages := selection.stages) is not None:
        if np.shape(stages) != rows.shape:
            raise ValueError(f"{name} must give each row one stage")
        stages = np.append(stages, np.zeros_like(added))
    if (targets := selection.targets) is not None:
        own = problem.target.take(added).as_new_targets()
        if np.shape(targets) != (len(rows), *own.shape[1:]) or not np.isfinite(targets).all():
            raise ValueError(
                f"{name} must give each row one finite target, or a chance for each class"
            )
        targets = np.concatenate([targets, own])
    return Selection(np.append(rows, added), weights, stages, targets)


def as_factors(masses: Floats, problem: Problem, rows: Indices) -> Floats:
    """A selection's weights, which times the rows' own are as `masses`, and sum to the table's."""
    own = np.ones(len(problem)) if problem.weights is None else problem.weights
    masses = np.where(own[rows] > 0, masses, 0)
    return masses / (masses.sum() or 1) * own.sum() / np.where(own[rows] > 0, own[rows], 1)
