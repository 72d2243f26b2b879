"""Working through a large array in parts.

NumPy is deaf to Ctrl-C within one operation, and its temporaries are as large as its operands.
"""

import numpy as np

BLOCK_CELLS, LEAST_ROWS = 1 << 20, 64


def row_blocks(rows: int, cells_per_row: int) -> list[slice]:
    step = max(LEAST_ROWS, BLOCK_CELLS // max(cells_per_row, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]


def gather(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``table[rows]``, in C order."""
    taken = np.empty((len(rows), table.shape[1]), table.dtype)
    for block in row_blocks(*taken.shape):
        taken[block] = table[rows[block]]
    return taken


def triangular_factor(table: np.ndarray) -> np.ndarray:
    """The R of a QR decomposition, whose columns have the same inner products as `table`'s."""
    factor = table[:0]
    for block in row_blocks(*table.shape):
        factor = np.asarray(np.linalg.qr(np.vstack([factor, table[block]]), mode="r"))
    return factor
