"""How near a table's rows are to each other, and how easily chance puts them so near."""

from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Indices, Singles
from coresift.kernels.neighbours import knn
from coresift.problem.cells import Cells
from coresift.problem.containers import Text
from coresift.problem.scaling import standardise
from coresift.study.drift import value_codes
from coresift.support.blocks import row_blocks

# Neighbours are sought along a few random directions, in which the search takes about linear time
# and a near copy is still the nearest row. They are then measured along more.
NEIGHBOURS, SOUGHT_DIRECTIONS, DIRECTIONS = 6, 7, 32
# A value that more rows have is common.
COMMON_ROWS = 10


class Nearest(NamedTuple):
    """A line for each row, the nearest first."""

    places: Indices
    distances: Singles


class Boxes(NamedTuple):
    log_volumes: Floats
    is_step: np.ndarray
    """Whether the first box leads from one common value to another, such as the next day."""
    fine_sides: Indices
    """The number of its sides that have no common value at either end."""


def along_random_directions(cells: Cells, rows: Indices, rng: np.random.Generator) -> Singles:
    """Each standardised column, each column's gaps and each text value has a random direction."""
    points = np.zeros((len(rows), DIRECTIONS), np.float32)
    for part in row_blocks(cells.numbers.shape[1], len(rows)):
        is_missing = np.isnan(values := cells.numbers[rows, part])
        ways = rng.standard_normal((2, values.shape[1], DIRECTIONS), np.float32)
        if is_missing.any():
            means = np.nansum(values / np.maximum((~is_missing).sum(axis=0), 1), axis=0)
            values = np.where(is_missing, means, values)
            points += is_missing @ ways[1]
        points += standardise(values).astype(np.float32) @ ways[0]
    for codes, levels in cells.texts.values():
        points += rng.standard_normal((len(levels), DIRECTIONS), np.float32)[codes[rows]]
    return points


def nearest_rows(points: Singles, asked: Indices, sought: int, n_jobs: int | None) -> Nearest:
    """The nearest of so many `sought` rows."""
    few = points[:, :SOUGHT_DIRECTIONS]
    queries = None if len(asked) == len(points) else few[asked]
    places = knn(few, min(sought, len(points) - 1), queries=queries, n_jobs=n_jobs)[1]
    distances = np.empty(places.shape, np.float32)
    for block in row_blocks(len(asked), sought * DIRECTIONS):
        steps = points[places[block]] - points[asked[block], None]
        distances[block] = np.sqrt(np.einsum("ijk,ijk->ij", steps, steps))
    distances[places == asked[:, None]] = np.inf
    order = distances.argsort(axis=1, kind="stable")[:, :NEIGHBOURS]
    return Nearest(np.take_along_axis(places, order, 1), np.take_along_axis(distances, order, 1))


def boxes(cells: Cells, rows: Indices, places: Indices, others: Indices) -> Boxes:
    """The boxes between each of the `places` among `rows` and its `others`.

    A box's side is the share of the rows that it spans in that column. The first box lacks the
    commoner of its ends, so that a value which is a hair off a common one counts as a rare one.
    """
    own_volumes, growth = np.zeros(len(places)), np.zeros(others.shape)
    is_step, fine_sides = np.zeros(len(places), bool), np.zeros(len(places), np.intp)
    for column in cells.columns():
        is_text = isinstance(column, Text)
        for values in [column.codes] if isinstance(column, Text) else np.atleast_2d(column.T):
            sizes = np.bincount(codes := value_codes(values[rows]))
            own_volumes += np.log(sizes / len(rows))[codes[places]]
            lines, nths = np.nonzero(codes[others] != codes[places, None])
            own, theirs, below = codes[places[lines]], codes[others[lines, nths]], sizes.cumsum()
            low, high = np.minimum(own, theirs), np.maximum(own, theirs)
            sides = below[high] - below[low] + sizes[low]
            sides -= (nths == 0) * np.maximum(sizes[own], sizes[theirs])
            growth[lines, nths] += np.log((len(rows) if is_text else sides) / sizes[own])
            are_common = is_text | (sizes[np.c_[own, theirs][nths == 0]] > COMMON_ROWS)
            is_step[lines[nths == 0]] |= are_common.all(axis=1)
            fine_sides[lines[nths == 0]] += ~are_common.any(axis=1)
    return Boxes(own_volumes[:, None] + growth, is_step, fine_sides)
