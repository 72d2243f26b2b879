"""A pass that draws a bounded sample of a lake, with a known chance for each row."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from coresift.files.lake.partitions import Draws, Partition, copied_rows
from coresift.files.lake.parts import Parts
from coresift.jobs.lake.census import Strata
from coresift.jobs.lake.scout import Scout
from coresift.kernels.arguments import Floats, Indices
from coresift.learners.estimators import configured
from coresift.problem import Problem
from coresift.selectors.base import Selector, run_selector

SUMMARY_FACTOR = 4


class Design(NamedTuple):
    """A row's chance is its stratum's floor, or more if the scout finds the row hard."""

    floors: Floats
    ceilings: Floats
    scout: Scout | None = None
    factor: float = 0
    """Takes the scout's scores to chances."""
    summary: Selector | None = None
    """Makes each partition's drawn rows `SUMMARY_FACTOR` times fewer."""
    stored_rows: int = 0
    stored_factor: float = 0
    """For that many first positions, which a growing table has stored a pool of."""


class Pool(NamedTuple):
    cells: pl.DataFrame
    draws: Draws
    strata: Indices


def draw(parts: Parts, names: list[str], strata: Strata, design: Design, seed: int) -> list[Pool]:
    """One for each partition."""
    label = "Scouting" if design.scout else "Sampling"
    return parts.readers.each(label, _draw, parts.partitions, names, strata, design, seed)


def merged(pools: list[Pool], sizes: Floats) -> Pool:
    """What its rows stand for adds up to each stratum's true size."""
    cells, draws, strata = zip(*pools, strict=True)
    kinds = np.concatenate(strata)
    return Pool(pl.concat(cells, rechunk=True), Draws.joined(draws).adding_up(kinds, sizes), kinds)


def _draw(
    partition: Partition, names: list[str], strata: Strata, design: Design, seed: int
) -> Pool:
    cells, (positions, lots, earlier, _) = partition.read(names), partition.draws(seed)
    kinds = strata.of(cells)
    # A row whose lot is over the ceiling cannot be drawn, so the scout need not see it.
    rows = np.flatnonzero(lots < design.ceilings[kinds])
    chances = design.floors[kinds[rows]]
    if design.scout and len(rows):
        factor = design.stored_factor if partition.start < design.stored_rows else design.factor
        wished = factor * design.scout.scores(cells[rows], kinds[rows])
        chances = np.clip(wished, chances, design.ceilings[kinds[rows]])
    is_drawn = lots[rows] < (chances := np.minimum(chances, earlier[rows]))
    if design.summary and len(free := np.flatnonzero(kinds[rows] != strata.forced)):
        table = strata.meaning(cells[rows[free]]).values(strata.roles.features)
        summary = configured(design.summary, seed, keep=math.ceil(len(free) / SUMMARY_FACTOR))
        kept = free[run_selector(summary, Problem.of(table, None)).rows]
        is_drawn[free], chances[free] = np.isin(free, kept), chances[free] * len(kept) / len(free)
    rows, chances = rows[is_drawn], chances[is_drawn]
    draws = Draws(positions[rows], lots[rows], chances, 1 / chances)
    return Pool(copied_rows(cells, rows), draws, kinds[rows])


def even_chances(sizes: Floats, count: float) -> Floats:
    """For drawing `count` rows, equally many of each group for as long as it has any."""
    ascending = np.sort(sizes)
    quotas = (count - ascending.cumsum() + ascending) / np.arange(len(sizes), 0, -1)
    return np.minimum(quotas.max() / sizes.clip(1), 1)
