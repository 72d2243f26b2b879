"""A table's rows as points, for the methods that measure distances.

Ordinary columns are scaled one by one. A vector, a sparse matrix, and any table under
``scale=False`` or the cosine metric are scaled only as a whole, which keeps their geometry.
"""

from typing import get_args

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from coresift.kernels.arguments import Codes, Floats, Singles, check_choice
from coresift.kernels.neighbours import Distance as Distance
from coresift.problem import Problem
from coresift.problem.scaling import moments, scale_to_unit
from coresift.support.blocks import row_blocks
from coresift.support.memory import check_memory

# A sparse matrix is projected to this many cells, within these bounds on the columns.
PROJECTED_CELLS, LEAST_PROJECTED, MOST_PROJECTED = 2**24, 256, 512


def coordinates(
    problem: Problem,
    seed: int,
    scale: bool = True,
    metric: Distance = "euclidean",
    balances: bool = True,
    by_class: bool = False,
) -> Singles:
    """Centred points. If it `balances`, a rare indicator does not make its rows outliers.

    With `by_class`, only distances within a class need to hold, so a projection loses less.
    """
    check_choice("metric", metric, get_args(Distance))
    if problem.inputs.is_sparse:
        matrix = problem.sparse_features
        labels = problem.target.labels if by_class and problem.target.n_classes else None
        return project(unit_rows(matrix) if metric == "cosine" else matrix, seed, labels)
    table, vectors = problem.numbers(), problem.vectors
    points = np.empty(table.shape, np.float32)
    if metric == "cosine":
        for block in row_blocks(*table.shape):
            points[block] = unit_rows(table[block])
        return _as_a_whole(points, points, 1)
    if not scale or problem.is_one_vector:
        return _as_a_whole(table, points, 1)
    is_plain = np.ones(table.shape[1], bool)
    for own in vectors:
        is_plain[own] = False
    if is_plain.any():
        columns = np.flatnonzero(is_plain) if vectors else slice(None)
        _column_by_column(table[:, columns], points, columns, balances)
    for own in vectors:
        # A vector counts for as much as the ordinary columns together.
        _as_a_whole(table[:, own], points[:, own], np.sqrt(max(is_plain.sum(), 1)))
    return points


def scaled_to_unit(problem: Problem, scale: bool = True) -> Floats:
    """For the published methods: float64, and ordinary columns on [0, 1]."""
    table = problem.features
    if not scale or problem.is_one_vector:
        return table / (np.abs(table).max() or 1)
    points = scale_to_unit(table)
    for own in problem.vectors:
        halves = table[:, own] / 2 - table[:, own].min(axis=0) / 2
        points[:, own] = halves / (halves.max() or 1)
    return points


def unit_rows(table: np.ndarray) -> np.ndarray:
    """Dense or sparse. A row of zeros stays one."""
    return normalize(normalize(table, "max"))


def project(matrix: sparse.csr_array, seed: int, labels: Codes | None = None) -> Singles:
    """The columns in use, or if those are too many, sums of them with random signs.

    The sums keep distances on average. Columns are dealt to the sums in the order of their weight,
    so that the heaviest do not meet. With `labels`, each class deals its own columns.
    """
    rows, rng = matrix.shape[0], np.random.default_rng(seed)
    values, keys = matrix.data / (np.abs(matrix.data).max(initial=0) or 1), matrix.indices
    if labels is not None:
        keys = labels.astype(np.int64).repeat(np.diff(matrix.indptr)) * matrix.shape[1] + keys
    used, columns = np.unique(keys, return_inverse=True)
    owners = used // matrix.shape[1]
    order = np.lexsort((rng.random(len(used)), -np.bincount(columns, values**2), owners))
    places = order.argsort() - np.searchsorted(owners, owners)
    width = int(np.clip(PROJECTED_CELLS // rows, LEAST_PROJECTED, MOST_PROJECTED))
    width = min(width, places.max(initial=0) + 1)
    check_memory(8 * width * rows, "the projected rows", "pass fewer rows")
    signs = np.where(places < width, 1, rng.choice((-1, 1), len(used)))
    cells = (values * signs[columns]).astype(np.float32), places[columns] % width, matrix.indptr
    points = sparse.csr_array(cells, (rows, width)).toarray()
    points -= points.mean(axis=0, dtype=np.float64).astype(np.float32)
    points /= np.sqrt(np.einsum("ij,ij->i", points, points).mean()) or 1
    return points


def _column_by_column(
    table: np.ndarray, points: Singles, columns: np.ndarray | slice, balances: bool
) -> None:
    means, spreads = moments(table, np.ones(len(table)))
    if balances:
        lows, highs = table.min(axis=0), table.max(axis=0)
        is_indicator = np.ones(len(means), bool)
        for block in row_blocks(*table.shape):
            is_indicator &= ((table[block] == lows) | (table[block] == highs)).all(axis=0)
        spreads = np.where(is_indicator, highs / 2 - lows / 2, spreads)
    spreads[spreads == 0] = np.inf
    for block in row_blocks(*table.shape):
        points[block, columns] = (table[block] / 2 - means / 2) / spreads * 2


def _as_a_whole(table: np.ndarray, points: Singles, radius: float) -> Singles:
    """Writes `table` to `points`, with this root mean square distance from its centre."""
    means, spreads = moments(table, np.ones(len(table)))
    widest = spreads.max()
    factor = 2 * radius / np.linalg.norm(spreads / widest) if widest else 0
    for block in row_blocks(*table.shape):
        points[block] = (table[block] / 2 - means / 2) / (widest or 1) * factor
    return points
