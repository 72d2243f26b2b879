"""Putting columns on a common scale, however large or small their values."""

import numpy as np

from coresift.kernels.arguments import Floats


def scale_to_unit(values: Floats) -> Floats:
    """Each column mapped onto [0, 1], and a constant one onto 0."""
    # Halving is exact, and keeps the range of huge values finite.
    scaled = values / 2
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
