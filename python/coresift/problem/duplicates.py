"""Repeated rows as one row with a weight."""

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.support.blocks import gather, row_blocks


def merge_rows(table: Floats, weights: Floats | None, seed: int) -> tuple[Floats, Floats]:
    """The distinct rows with weights of mean 1, in a random order that ignores the table's.

    `np.unique(axis=0)` is many times slower on wide rows, and deaf to Ctrl-C meanwhile.
    """
    if weights is not None:
        table, weights = table[weights > 0], weights[weights > 0]
    keys = _sort_keys(table)
    order, is_new = np.argsort(keys, kind="stable"), np.ones(len(table), bool)
    for block in row_blocks(len(table) - 1, table.shape[1]):
        is_new[1:][block] = keys[order[1:][block]] != keys[order[:-1][block]]
    totals = np.bincount(np.cumsum(is_new) - 1, None if weights is None else weights[order])
    shuffle = np.random.default_rng(seed).permutation(len(totals))
    return gather(table, order[is_new][shuffle]), totals[shuffle] / totals.mean()


def _sort_keys(table: Floats) -> np.ndarray:
    """Bytes that sort as the rows do."""
    keys = np.empty(table.shape, ">i8")
    for block in row_blocks(*table.shape):
        # Adding zero turns -0 into 0.
        bits = (table[block] + 0.0).view(np.int64)
        keys[block] = bits ^ ((bits >> 63) | np.int64(-(2**63)))
    return keys.view(f"V{8 * table.shape[1]}").ravel()
