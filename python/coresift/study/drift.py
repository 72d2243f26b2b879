"""How far a column's distribution in some rows is from that in others."""

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from coresift.kernels.arguments import Floats, Indices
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


def drifts(
    column: Column,
    splits: list[np.ndarray],
    groups: Indices | None,
    columns: int,
    has_classes: bool = False,
) -> list[float]:
    """For each split, the gap between its two sides, or 0 if chance explains it or it is small.

    A split gives each row's side as 0 or 1, or as 2 for neither. `columns` is the number that are
    tried. Of classes, even a small gap counts if it doubles or halves one.
    """
    codes, is_text = value_codes(column), isinstance(column, Text)
    size, rng, found = codes.max() + 1, np.random.default_rng(0), []
    surprise = np.log(2 * columns * len(splits) / FALSE_ALARMS)
    # Where most cells are missing, those would hide a shift of the others.
    has_gaps = not is_text and find_missing(column).any()
    for split in splits:
        gaps = [0.0]
        for sides in [split, np.where(codes == size - 1, 2, split)] if has_gaps else [split]:
            counts = np.bincount(sides.astype(np.intp) * size + codes, minlength=3 * size)
            first, second = counts = counts.reshape(3, size)[:2]
            if not (first.any() and second.any()):
                continue
            excess = whole = gap(first, second, is_text)
            if is_text:
                # Among many values, even a random split leaves a wide gap.
                drawn = rng.multivariate_hypergeometric(both := first + second, first.sum())
                excess -= gap(drawn, both - drawn, is_text)
            least = surprise * (1 if groups is None else _inflation(codes, sides, groups))
            # The bound of Dvoretzky, Kiefer and Wolfowitz, and for text McDiarmid's.
            if excess > max(np.sqrt((1 / first.sum() + 1 / second.sum()) * least / 2), LEAST_GAP):
                gaps.append(excess)
            elif has_classes and _doubling(counts).max() > least + np.log(size):
                gaps.append(whole)
        found.append(float(max(gaps)))
    return found


def _doubling(counts: np.ndarray) -> Floats:
    """For each value that is twice as common on one side, the log of the odds against chance."""
    sizes = counts.sum(axis=1, keepdims=True)
    shares, pooled = counts / sizes, counts.sum(axis=0) / sizes.sum()
    surprises = sizes * (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))
    return surprises.sum(axis=0) * (shares.max(axis=0) >= 2 * shares.min(axis=0))


def _inflation(codes: Indices, sides: np.ndarray, groups: Indices) -> float:
    """By what factor groups raise the variance of a gap.

    They do so only as far as they explain the column, and as the sides have different groups.
    """
    codes, groups, sides = (own[sides < 2].astype(np.intp) for own in (codes, groups, sides))
    sizes, cells = np.bincount(codes), 2 * groups + sides
    ranks = (sizes.cumsum() - sizes / 2)[codes]

    def variance_within(kinds: Indices) -> float:
        counts = np.bincount(kinds)
        misses = ranks - np.bincount(kinds, ranks)[kinds] / counts[kinds]
        return float(misses @ misses / max(len(kinds) - np.count_nonzero(counts), 1))

    total = variance_within(sides)
    explained = max(1 - variance_within(cells) / total, 0) if total else 0
    counts = np.bincount(cells, minlength=2 * groups.max() + 2).reshape(-1, 2)
    apart = np.sum(np.diff(counts / counts.sum(axis=0)) ** 2) / np.sum(1 / counts.sum(axis=0))
    return float(1 + explained * max(apart - 1, 0))
