"""Rows that repeat more than chance explains, and so must not fall on both sides of a split."""

from dataclasses import replace

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.problem import Problem
from coresift.support.blocks import row_blocks

# Fewer copies than this share of the rows, or than this number, hardly move a score.
LEAST_SHARE, LEAST_COPIES = 0.01, 10
# Equal rows count as copies if they are this many times as common as chance makes them.
EXCESS = 4
MOST_BLOCKS, MOST_REPEATS = 32, 30


def with_originals(problem: Problem) -> Problem:
    """With `originals` set if its rows, targets included, repeat more than chance explains."""
    if problem.has_whole_groups:
        return problem
    blocks = _block_hashes(problem)
    hashes = blocks.sum(axis=0)
    sizes = _run_lengths(hashes)
    if len(problem) - len(sizes) < max(LEAST_SHARE * len(problem), LEAST_COPIES):
        return problem
    if not _repeat_evenly(sizes) and _equal_pairs(hashes) < EXCESS * _chance_pairs(blocks):
        return problem
    _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    return replace(problem, originals=problem.positions[firsts][kinds])


def merged_copies(problem: Problem, rows: Indices) -> Problem:
    """These rows, each standing for those of its copies that are not among them."""
    part = problem.take(rows)
    if problem.originals is None or part.originals is None:
        return part
    totals = np.bincount(problem.originals, problem.target.stands_for)[part.originals]
    stands_for = totals / np.bincount(part.originals)[part.originals]
    return replace(part, target=replace(part.target, stands_for=stands_for))


def feature_hashes(problem: Problem) -> np.ndarray:
    """Equal for rows with equal features."""
    return _block_hashes(problem)[:-1].sum(axis=0)


def copies_warning(problem: Problem) -> str:
    return (
        f"{problem.is_copy.sum():,} of {len(problem):,} rows are copies of others, more than "
        "chance explains, so each is kept on its original's side of every split"
    )


def _chance_pairs(blocks: np.ndarray) -> float:
    """The most that any cut of the columns into two independent sets would explain.

    Columns that depend on each other, such as a one-hot encoding's, are together in some cut.
    """
    hashes, rows = blocks.sum(axis=0), blocks.shape[1]
    sides = [*blocks[:-1], *blocks[:-1].cumsum(axis=0)[1:-1], blocks[:-1].sum(axis=0)]
    # The target may follow from the features, so it is tried on either side and on none.
    pairs = [
        _equal_pairs(side) * _equal_pairs(hashes - side - target)
        for side in sides
        for target in (blocks[-1], np.uint64(0))
        if np.ptp(side) and np.ptp(hashes - side - target)
    ]
    return float(max(pairs, default=np.inf) / (rows * (rows - 1) / 2))


def _repeat_evenly(sizes: Indices) -> bool:
    """Whether one number of repeats stands out, as it does in no sample of independent rows."""
    counts = np.bincount(sizes, minlength=MOST_REPEATS + 2)[: MOST_REPEATS + 2]
    repeats = np.arange(2, MOST_REPEATS + 1)
    # For any mixture of Poisson counts, k! times the number of rows seen k times is log-convex.
    most = np.sqrt((counts[repeats - 1] + 3) * (counts[repeats + 1] + 3) * (repeats + 1) / repeats)
    return bool((counts[repeats] > 2 * most + 5 * np.sqrt(most)).any())


def _run_lengths(hashes: np.ndarray) -> Indices:
    return np.unique(hashes, return_counts=True)[1]


def _equal_pairs(hashes: np.ndarray) -> float:
    sizes = _run_lengths(hashes)
    return float(sizes @ (sizes - 1.0) / 2)


def _block_hashes(problem: Problem) -> np.ndarray:
    """For each run of columns, and last for the target, each row's hash. Hashes add up."""
    inputs, rows = problem.inputs, problem.positions
    if inputs.is_sparse:
        cells = inputs.matrix[rows].tocoo()
        blocks = np.zeros((min(cells.shape[1], MOST_BLOCKS), len(rows)), np.uint64)
        homes = cells.col.astype(np.intp) * len(blocks) // cells.shape[1]
        np.add.at(blocks, (homes, cells.row), _hashed(cells.data, cells.col))
    else:
        numbers, texts = inputs.cells.numbers, inputs.cells.texts
        columns = np.arange(numbers.shape[1])
        starts = columns[:: 1 + len(columns) // MOST_BLOCKS]
        blocks = np.empty((len(starts) + len(texts), len(rows)), np.uint64)
        for part in row_blocks(len(rows), 16 * len(columns)) if len(columns) else ():
            hashes = _hashed(numbers[rows[part]], columns)
            blocks[: len(starts), part] = np.add.reduceat(hashes, starts, axis=1).T
        for nth, text in enumerate(texts.values()):
            blocks[len(starts) + nth] = _hashed(text.codes[rows], np.array([len(columns) + nth]))
    targets = problem.target.values.reshape(len(rows), problem.target.columns)
    return np.vstack([blocks, _hashed(targets, -1 - np.arange(targets.shape[1])).sum(axis=1)])


def _hashed(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # Adding zero turns -0 into 0.
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits += columns.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits *= np.uint64(factor)
        bits ^= bits >> np.uint64(31)
    return bits
