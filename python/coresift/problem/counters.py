"""Columns that only count or name the rows. In a sorted table they give the target away."""

import re
from collections.abc import Sequence

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.problem import Problem
from coresift.problem.containers import Column, Text, as_frame

IDENTIFIER = r"(?i:(^|[\W_])(id|key|index|uuid|code|no|number)$|^unnamed)|[a-z]I[Dd]$"
LEAST_ROWS, GLANCED_ROWS = 20, 1000
DISTINCT_SHARE = 0.95


def row_counters(
    problem: Problem, names: Sequence[str] = (), rows: Indices | None = None
) -> list[int]:
    """Whole numbers that never repeat, and are named as an identifier or leave no gaps.

    `rows` are the problem's positions in its source. A table's only feature never counts.
    """
    inputs, width = problem.inputs, problem.inputs.table.shape[1]
    if inputs.is_sparse or inputs.vectors or width < 2 or len(problem) <= LEAST_ROWS:
        return []
    frame = as_frame(inputs.table)
    names = names or (list(map(str, frame.columns)) if frame else [""] * width)
    numeric = [column for column in range(width) if column not in inputs.cells.texts]
    span = len(inputs.cells.numbers) if rows is None else np.ptp(rows) + 1
    counters = []
    for column, values in zip(numeric, inputs.cells.numbers.T, strict=True):
        if all(map(_are_distinct_integers, (values[:GLANCED_ROWS], values))):
            is_named = re.search(IDENTIFIER, names[column].strip())
            counters += [column] if is_named or np.ptp(values) < span else []
    return counters if len(counters) < width else []


def identifies(name: str, column: Column, rows: int) -> bool:
    """Whether it is text or a serial number, of which nearly each of so many `rows` has its own."""
    if rows <= LEAST_ROWS or isinstance(column, Text):
        return isinstance(column, Text) and LEAST_ROWS < DISTINCT_SHARE * rows <= len(column.levels)
    if column.ndim > 1 or len(np.unique(column[:GLANCED_ROWS])) <= LEAST_ROWS:
        return False
    if (column % 1 > 0).any():
        return False
    if len(values := np.unique(column[~np.isnan(column)])) < DISTINCT_SHARE * rows:
        return False
    # Unlike amounts, serial numbers are spread evenly.
    offsets = (values - values[0]) / np.ptp(values) - np.linspace(0, 1, len(values))
    is_serial = np.ptp(values) < 2 * rows or rows >= GLANCED_ROWS
    return bool(re.search(IDENTIFIER, name.strip()) or (is_serial and np.abs(offsets).max() < 0.1))


def _are_distinct_integers(values: np.ndarray) -> bool:
    return bool((values == values.round()).all() and len(np.unique(values)) == len(values))
