"""Whether new rows are another version of earlier ones, of which only a sample is left."""

import math
from typing import Literal

import numpy as np
import polars as pl

from coresift.files.source import TEXT
from coresift.kernels.arguments import Indices

# Of the earlier rows, how many are among the new ones.
Overlap = Literal["most", "many", "few", "none", "unclear"]
# Of the smaller version. Fewer may be rows that two batches repeat.
LEAST_SHARE = 0.05
# Equal rows beyond chance: that many standard errors, or any where so few are expected.
SURE_ERRORS, UNEXPECTED = 5, 0.01
RUN_LENGTHS = (1, 2, 4, 8, 16, 32, 64)
ODD = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(cells: pl.DataFrame) -> np.ndarray:
    """They only last for one run, since polars' hashes change with its version."""
    hashes = np.zeros(len(cells), np.uint64)
    for column in cells:
        hashes = hashes * ODD + _hashes(column)
    return hashes


def overlap(sample: pl.DataFrame, positions: Indices, rows: float, new: np.ndarray) -> Overlap:
    """`sample` holds random ones of the earlier `rows`, and `new` the new rows' hashes.

    With few columns of few values, equal rows arise by chance, so runs of rows are compared too.
    Chance shows in how often the new rows repeat each other.
    """
    old, is_new, may_be_shuffled = row_hashes(sample), False, False
    for length in RUN_LENGTHS:
        is_run = positions[length - 1 :] - positions[: max(len(old) - length + 1, 0)] == length - 1
        if len(new) < length or not is_run.any():
            break
        olds, news = _runs(old, length)[is_run][::length], _runs(new, length)
        if not (found := _are_among(olds, news).mean()):
            return "unclear" if may_be_shuffled else "none"
        chance = pl.Series(news).is_duplicated().to_numpy().mean()
        counts = len(olds), len(news) / length
        both = np.average([found, chance], weights=counts)
        error = np.sqrt(both * (1 - both) * (1 / counts[0] + 1 / counts[1]))
        pairs = len(olds) * len(news)
        is_telling = not chance and pairs * _coincidence(sample) ** length < UNEXPECTED
        if found > chance + (0 if is_telling else SURE_ERRORS * error):
            if (share := (found - chance) / (1 - chance)) >= 0.5:
                return "most"
            return "many" if share * max(rows / len(new), 1) >= LEAST_SHARE else "few"
        is_new |= found < 0.5
        # A version whose rows were shuffled shares no runs.
        may_be_shuffled |= found == 1 and chance ** len(olds) < UNEXPECTED
    return "none" if is_new and not may_be_shuffled else "unclear"


def found_cells(sample: pl.DataFrame, new: pl.DataFrame) -> np.ndarray:
    """For each column, which of the sample's cells occur among the new ones."""
    return np.array([_are_among(_hashes(own), _hashes(new[own.name])) for own in sample])


def _are_among(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Several times quicker than NumPy's, which sorts both."""
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()


def _hashes(cells: pl.Series) -> np.ndarray:
    """Alike for a number however it is spelled or stored, since tools save it anew."""
    if cells.dtype.is_numeric():
        cells = cells.cast(pl.Float64).fill_nan(None)
    if cells.dtype in (pl.Date, pl.Datetime):
        cells = cells.dt.epoch("us")
    if cells.dtype not in TEXT:
        return cells.hash().to_numpy() * cells.is_not_null().to_numpy()
    text = cells.cast(pl.String).str.strip_chars()
    numbers = text.cast(pl.Float64, strict=False)
    words = text.hash().to_numpy() * text.is_not_null().to_numpy()
    return np.where(numbers.is_null().to_numpy(), words, _hashes(numbers))


def _coincidence(cells: pl.DataFrame) -> float:
    """That two rows are equal, if the columns are independent and each had one more equal pair."""
    counts = (np.unique_counts(_hashes(column)).counts for column in cells)
    pairs = len(cells) * (len(cells) - 1)
    return math.prod(float(own @ (own - 1) + 1) / (pairs + 1) for own in counts)


def _runs(hashes: np.ndarray, length: int) -> np.ndarray:
    """A hash of each `length` rows in a row, which is a power of two."""
    for half in RUN_LENGTHS[: RUN_LENGTHS.index(length)]:
        hashes = (hashes[:-half] ^ hashes[:-half] >> 29) * ODD + hashes[half:]
    return hashes
