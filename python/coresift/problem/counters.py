"""Columns that only count the rows. In a sorted table they give the target away."""

import re
from collections.abc import Sequence

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.problem import Problem
from coresift.problem.containers import as_frame

IDENTIFIER = r"(?i:(^|[\W_])(id|key|index|uuid|code|no|number)$|^unnamed)|[a-z]I[Dd]$"
LEAST_ROWS, GLANCED_ROWS = 20, 1000


def row_counters(
    problem: Problem, names: Sequence[str] = (), rows: Indices | None = None
) -> list[int]:
    """Whole numbers that never repeat, and are named as an identifier or leave no gaps.

    `rows` are the problem's positions in its source. A table's only feature never counts.
    """
    inputs = problem.inputs
    if (
        inputs.is_sparse
        or inputs.vectors
        or inputs.table.shape[1] < 2
        or len(problem) <= LEAST_ROWS
    ):
        return []
    frame, width = as_frame(inputs.table), inputs.table.shape[1]
    names = names or (list(map(str, frame.columns)) if frame else [""] * width)
    numeric = [column for column in range(width) if column not in inputs.cells.texts]
    span = len(inputs.cells.numbers) if rows is None else np.ptp(rows) + 1
    counters = []
    for column, values in zip(numeric, inputs.cells.numbers.T, strict=True):
        if all(map(_are_distinct_integers, (values[:GLANCED_ROWS], values))):
            is_named = re.search(IDENTIFIER, names[column].strip())
            counters += [column] if is_named or np.ptp(values) < span else []
    return counters if len(counters) < width else []


def _are_distinct_integers(values: np.ndarray) -> bool:
    return bool((values == values.round()).all() and len(np.unique(values)) == len(values))
