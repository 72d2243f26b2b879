"""Putting columns on a common scale, however large or small their values."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.support.blocks import row_blocks


def scale_to_unit(values: Floats) -> Floats:
    """Each column mapped onto [0, 1], and a constant one onto 0."""
    scaled = np.empty_like(values, np.float64)
    for block in row_blocks(len(values), values[:1].size):
        # Halving is exact, and keeps the range of huge values finite.
        np.divide(values[block], 2, out=scaled[block])
    scaled -= scaled.min(axis=0)
    ranges = scaled.max(axis=0)
    scaled /= np.where(ranges > 0, ranges, 1)
    return scaled


def standardise(values: Floats) -> Floats:
    """Each column with mean 0 and variance 1, or all 0, however large its values."""
    scaled = scale_to_unit(values)
    scaled -= scaled.mean(axis=0)
    spreads = np.sqrt(np.einsum("i...,i...->...", scaled, scaled) / len(scaled))
    scaled /= np.where(spreads > 0, spreads, 1)
    return scaled


def balance(values: Floats) -> Floats:
    """Standardised for distances, except that a rare indicator does not make its rows outliers."""
    scaled = standardise(values)
    lows, highs = scaled.min(axis=0), scaled.max(axis=0)
    is_indicator = ((scaled == lows) | (scaled == highs)).all(axis=0) & (highs > lows)
    scaled /= np.where(is_indicator, (highs - lows) / 2, 1)
    return scaled


def moments(table: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and standard deviation, whatever its magnitude."""
    units = np.maximum(table.max(axis=0), -table.min(axis=0), dtype=np.float64)
    units[units == 0] = 1
    first = table[0] / units

    def average(term: Callable[[Floats], Floats]) -> Floats:
        sums = [
            (term(table[block] / units - first) * weights[block, None]).sum(axis=0)
            for block in row_blocks(*table.shape)
        ]
        return np.sum(sums, axis=0) / weights.sum()

    means = average(lambda shifted: shifted)
    variances = average(lambda shifted: (shifted - means) ** 2)
    return (first + means) * units, np.sqrt(variances) * units


class Standardiser(NamedTuple):
    """A target's standardisation, for other values too, however large they are."""

    mean: Any
    spread: Any
    """Like `mean`, a number, or one for each of several targets."""

    @classmethod
    def of(cls, values: Floats) -> "Standardiser":
        means, spreads = moments(values.reshape(len(values), -1), np.ones(len(values)))
        spreads[spreads == 0] = 1
        return cls(means[0], spreads[0]) if values.ndim == 1 else cls(means, spreads)

    def __call__(self, values: Floats) -> Floats:
        return values / self.spread - self.mean / self.spread

    def undo(self, values: Floats) -> Floats:
        return values * self.spread + self.mean
