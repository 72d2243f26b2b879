"""How far a column's distribution in some rows is from that in others."""

import numpy as np
import pandas as pd

from coresift.kernels.arguments import Indices
from coresift.problem.containers import Column, Text, find_missing

# A third of a standard deviation is a gap of 0.13 for normal values, and 0.10 for uniform ones.
LEAST_GAP = 0.05
# The chance that a table without drift has any column called drifting.
FALSE_ALARMS = 0.002


def value_codes(column: Column) -> Indices:
    """Numbers get their ranks. Missing ones count as one value, above all others."""
    if isinstance(column, Text):
        return column.codes
    return pd.factorize(column, sort=True, use_na_sentinel=False)[0]


def gap(counts: np.ndarray, others: np.ndarray, is_text: bool) -> float:
    """The largest gap between cumulative shares, or for text the share that would have to move."""
    gaps = counts / counts.sum() - others / others.sum()
    return float(np.abs(gaps).sum() / 2 if is_text else np.abs(gaps.cumsum()).max())


def drifts(column: Column, splits: list[np.ndarray], units: float, columns: int) -> list[float]:
    """For each split, the gap between its two sides, or 0 if chance explains it or it is small.

    A split gives each row's side as 0 or 1, or as 2 for neither. `units` is the number of
    independent rows that one row counts for, and `columns` the number that are tried.
    """
    codes, is_text = value_codes(column), isinstance(column, Text)
    size, rng, found = codes.max() + 1, np.random.default_rng(0), []
    for sides in splits:
        counts = np.bincount(sides.astype(np.intp) * size + codes, minlength=3 * size)
        views = [counts.reshape(3, size)[:2]]
        if not is_text and find_missing(column).any():
            # Where most cells are missing, those would hide a shift of the others.
            views.append(views[0][:, :-1])
        gaps = [0.0]
        for first, second in (view for view in views if view.any(axis=1).all()):
            excess, both = gap(first, second, is_text), first + second
            if is_text:
                # Among many values, even a random split leaves a wide gap.
                drawn = rng.multivariate_hypergeometric(both, first.sum())
                excess -= gap(drawn, both - drawn, is_text)
            # The bound of Dvoretzky, Kiefer and Wolfowitz, and for text McDiarmid's.
            variance = (1 / first.sum() + 1 / second.sum()) / units
            noise = np.sqrt(variance * np.log(2 * columns * len(splits) / FALSE_ALARMS) / 2)
            gaps.append(excess * (excess > max(noise, LEAST_GAP)))
        found.append(float(max(gaps)))
    return found
