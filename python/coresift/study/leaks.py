"""A column that gives the target away, and so makes every score look good."""

from collections.abc import Sequence

import numpy as np

from coresift.problem import Problem
from coresift.problem.strata import places_in_class

SAMPLE_ROWS, LEAST_ROWS, MOST_COLUMNS = 4000, 100, 2000
# The share of a blind guess's error that such a column leaves. One that agrees with two even
# classes in 95% of the rows leaves 0.19.
MOST_ERROR, MOST_CLASS_ERROR = 0.02, 0.22


def giveaways(problem: Problem, names: Sequence[str]) -> list[str]:
    """The features along which neighbouring rows have all but the same target."""
    inputs, target = problem.inputs, problem.target
    if (
        inputs.is_sparse
        or inputs.vectors
        or target.columns != 1
        or not 1 < len(names) <= MOST_COLUMNS
    ):
        return []
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~problem.is_copy))
    if target.n_classes:
        rows = rows[places_in_class(rows, target) < max(SAMPLE_ROWS // target.n_classes, 2)]
    rows = np.random.default_rng(1).permutation(rows[: 2 * SAMPLE_ROWS])[:SAMPLE_ROWS]
    # Ranks, so that a few extreme targets neither hide a leak nor make one.
    y = np.searchsorted(np.sort(target.values[rows]), target.values[rows]).astype(float)

    def error(order: np.ndarray) -> float:
        steps = np.diff(y[order])
        return float(np.mean(steps != 0) if target.n_classes else np.mean(steps**2))

    if (blind := error(np.arange(len(rows)))) == 0 or len(rows) < LEAST_ROWS:
        return []
    cells, positions = inputs.cells, problem.positions[rows]
    numbers = iter(cells.numbers[positions].T)
    columns = (
        cells.texts[nth].codes[positions] if nth in cells.texts else next(numbers)
        for nth in range(len(names))
    )
    enough = (MOST_CLASS_ERROR if target.n_classes else MOST_ERROR) * blind
    return [
        name
        for name, column in zip(names, columns, strict=True)
        if error(column.argsort(kind="stable")) <= enough
    ]
