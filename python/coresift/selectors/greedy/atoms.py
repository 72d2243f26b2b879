"""The rows' vectors as directions and lengths, and a sparse combination of them."""

from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.support.blocks import row_blocks


class Atoms:
    """Takes over `vectors`, and scales its rows to unit length in place.

    `total` is what a combination of them should equal: by default, their sum.
    """

    def __init__(self, vectors: np.ndarray, total: Floats | None = None) -> None:
        # A power of two changes no digit, and keeps the squares of huge or tiny values finite.
        exponent = np.frexp(max(vectors.max(), -vectors.min()))[1]
        for block in row_blocks(*vectors.shape):
            np.ldexp(vectors[block], -exponent, out=vectors[block])
        self.total: Floats = (
            vectors.sum(axis=0, dtype=np.float64) if total is None else np.ldexp(total, -exponent)
        )
        self.lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
        self.sum_vanishes = np.linalg.norm(self.total) <= 1e-7 * self.lengths.sum()
        self._empty_rows = np.flatnonzero(self.lengths < 1e-30)
        self.lengths[self._empty_rows] = np.inf
        vectors /= self.lengths[:, None]
        self.lengths[self._empty_rows] = 0
        self._units = vectors
        # Choosing a row reads every vector, so it is bound by memory, and needs few digits.
        self._rough_units = vectors.astype(np.float32, copy=False)

    def unit(self, row: int | Indices) -> Floats:
        return self._units[row].astype(np.float64)

    def along(self, direction: Floats, *, rough: bool = True) -> Floats:
        """Each unit vector's inner product with `direction`; minus infinity for a row of zeros."""
        units = self._rough_units if rough else self._units
        length = np.linalg.norm(direction) or 1.0
        products = np.multiply(
            units @ (direction / length).astype(units.dtype), length, dtype=float
        )
        products[self._empty_rows] = -np.inf
        return products


class Iterate(NamedTuple):
    rows: Indices
    coefficients: Floats
    """Above zero. They multiply unit vectors."""
    error: float
    """The distance from their sum to the total."""
