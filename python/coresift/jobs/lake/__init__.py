"""A table too large to hold, as a bounded pool of its rows that stands for it.

One pass counts the classes, and a second draws a random sample, with more of each rare class.
For the methods that have a teacher, a third adds the rows that a scout finds hard.
"""

from bisect import bisect
from dataclasses import replace

import numpy as np
import polars as pl

from coresift.files.lake.partitions import Partition, SampledPartition
from coresift.files.lake.parts import Parts
from coresift.jobs.lake.census import Census, take_census
from coresift.jobs.lake.drawing import SUMMARY_FACTOR, Design, Pool, draw, even_chances, merged
from coresift.jobs.lake.scout import Columns, Scout
from coresift.jobs.roles import Roles
from coresift.kernels.arguments import Floats, Indices
from coresift.learners.estimators import configured
from coresift.problem import Problem
from coresift.problem.target import Task
from coresift.selectors.base import Selector
from coresift.selectors.summary import SummarySample
from coresift.support.memory import check_memory

# The pool holds this many rows for each that is kept, within bounds.
CHOICE = 12
# Beyond them it holds this many random rows for each, and this many times as many in all.
LEAST_RANDOM, LEAST_CHOICE = 1.4, 1.6
LEAST_ROWS, MOST_ROWS, MOST_CELLS = 200_000, 500_000, 25_000_000
# What a growing table stores is read and written on every run, so it may be smaller.
LEAST_STORED_ROWS = 50_000
# But a table of up to this many times as many rows is stored whole, which loses nothing.
WHOLE_FACTOR = 4
# Of a teacher's pool, the share that is drawn at random, and the share that evens out the classes.
RANDOM_SHARE, EVEN_SHARE = 0.45, 0.15
# A class that is drawn at this rate is absent once in 500 million runs.
LEAST_CLASS_ROWS = 20
# The scout sees this many rows for each one in the pool, divided by its number of outputs.
SEEN_FACTOR, LEAST_SEEN_FACTOR = 8, 2
MOST_SCOUTED_CLASSES, FACTOR_ROWS = 30, 40_000
MOST_HELD_BYTES, WORKING_COPIES = 200_000_000, 3


class Lake:
    """Creating one takes the census. `sample` then draws `pool`."""

    pool: Pool

    def __init__(self, parts: Parts, roles: Roles, task: Task, seed: int, is_stored: bool) -> None:
        self.parts, self.roles, self._seed, self._is_stored = parts, roles, seed, is_stored
        self.names = parts.schema.names() if is_stored else roles.used(parts.schema.names())
        self._width = parts.width(self.names)
        self._row_bytes = max(8 * self._width, parts.row_bytes(self.names))
        self.census: Census = take_census(parts, roles, task)
        self._source, self._ceilings = parts, np.empty(0)

    def sample(self, count: int | None, spare: int, method: Selector) -> None:
        """For keeping `count` rows, or a number yet to be found, with `spare` more random ones."""
        rows, most = max(self.census.rows, 1), min(MOST_ROWS, MOST_CELLS // self._width)
        least = LEAST_STORED_ROWS if self._is_stored else LEAST_ROWS
        needed = LEAST_RANDOM * (count or 0) + spare
        size = max(min(max(CHOICE * (count or most), least), most), LEAST_CHOICE * needed)
        whole = min(WHOLE_FACTOR * least, most) if self._is_stored else most
        self._size = size = rows if rows <= max(size, whole) else size
        check_memory(
            WORKING_COPIES * size * self._row_bytes,
            f"a pool of {size:,.0f} of its rows",
            "keep fewer, or ignore its widest columns",
        )
        groups, summary = self.census.strata.forced, None
        is_taught = method._has_teacher and size < rows and len(self.roles.targets) == 1
        # Trees are slow on many classes, and weak on vectors.
        has_scout = (
            is_taught and groups <= MOST_SCOUTED_CLASSES and self._width <= 2 * len(self.names)
        )
        even = max(EVEN_SHARE * size * (is_taught and groups > 1), LEAST_CLASS_ROWS * groups)
        random = max(RANDOM_SHARE * size if has_scout else size - even * is_taught, needed)
        self._floors = np.maximum(self._even(even), self._flat(random / rows if size < rows else 1))
        if isinstance(method, SummarySample) and size * SUMMARY_FACTOR <= rows and self._may_merge:
            self._floors = self._flat(size * SUMMARY_FACTOR / rows)
            summary = configured(method, self._seed, weighted=False, n_jobs=1, verbose=False)
        if has_scout:
            seen = size * max(SEEN_FACTOR / (groups if groups > 2 else 1), LEAST_SEEN_FACTOR)
            self._ceilings = np.maximum(self._even(seen), self._floors)
            if min(seen, rows) * self._row_bytes <= MOST_HELD_BYTES:
                self._hold(Design(self._ceilings, self._ceilings))
        self._draw(Design(self._floors, self._floors, summary=summary))

    def add_hard_rows(self, problem: Problem, usable: Indices) -> bool:
        """Whether there are any. `problem` is the sample, whose `usable` rows the scout learns."""
        pool, strata, classes = self.pool, self.census.strata, problem.target.n_classes
        if not len(self._ceilings) or classes == 1 or (classes and strata.levels is None):
            return False
        columns = Columns.of(self.parts, pool.cells, self.roles)
        if not columns.features:
            return False
        labels = None
        if classes:
            labels = np.zeros(strata.missing + 1, np.intp)
            labels[pool.strata] = problem.target.labels
        scout = Scout.fit(columns, pool.cells[usable], problem.take(usable), labels, self._seed)
        self._draw(self._scouted(scout))
        self._source = self.parts
        return True

    def another_sample(self) -> pl.DataFrame:
        """Random rows, drawn without regard to the pool."""
        rates = np.r_[np.full(len(self._floors) - 1, self._size / self.census.rows), 0]
        design = Design(rates, rates)
        pools = draw(self.parts, self.names, self.census.strata, design, self._seed + 1)
        return pl.concat(own.cells for own in pools)

    @property
    def _may_merge(self) -> bool:
        return not (self._is_stored or self.roles.targets or self.roles.weight)

    def _scouted(self, scout: Scout) -> Design:
        """With the factors for which the sample predicts a pool of the planned size."""
        pool, step = self.pool, 1 + len(self.pool.cells) // FACTOR_ROWS
        strata, weights = pool.strata[::step], pool.draws.stands_for[::step] * step
        scores = scout.scores(pool.cells[::step], strata)
        bounds = self._floors[strata], self._ceilings[strata]
        factor = _factor(scores, weights, *bounds, self._size)
        design = Design(self._floors, self._ceilings, scout, factor)
        if not isinstance(stored := self.parts.partitions[0], SampledPartition):
            return design
        # A stored row's chance can only fall. With one factor for all, each run's scout would lower
        # some by its noise alone, and the hard rows would drain away.
        is_stored = pool.draws.positions[::step] < stored.size
        share = float((weights * is_stored) @ np.clip(factor * scores, *bounds))
        step = 1 + stored.held // FACTOR_ROWS
        cells, chances = stored.read(self.names)[::step], stored.drawn.chances[::step]
        strata = self.census.strata.of(cells)
        floors, ceilings = np.minimum([self._floors[strata], self._ceilings[strata]], chances)
        own = _factor(scout.scores(cells, strata), step / chances, floors, ceilings, share)
        return design._replace(stored_rows=stored.size, stored_factor=own)

    def _hold(self, design: Design) -> None:
        """Every row that a later pass could draw, so that the lake is only read once."""
        pools = draw(self.parts, self.names, self.census.strata, design, self._seed)
        held: list[Partition] = [
            SampledPartition(own.start, own.size, own.schema, pool.cells, pool.draws)
            for own, pool in zip(self.parts.partitions, pools, strict=True)
            if len(pool.cells)
        ]
        local = self.parts.readers._replace(scheduler=None)
        self._source = replace(self.parts, partitions=held, readers=local)

    def _draw(self, design: Design) -> None:
        pools = draw(self._source, self.names, self.census.strata, design, self._seed)
        self.pool = merged(pools, self.census.sizes)
        self.parts.loaded = self.pool.draws.positions, self.pool.cells

    def _flat(self, chance: float) -> Floats:
        return np.r_[np.full(self.census.strata.forced, min(chance, 1)), 1, 0]

    def _even(self, count: float) -> Floats:
        return np.r_[even_chances(self.census.sizes[:-2], count), 1, 0]


def _factor(
    scores: Floats, weights: Floats, floors: Floats, ceilings: Floats, size: float
) -> float:
    """The largest that takes the scores to chances which draw at most `size` rows."""
    factors = np.geomspace(1e-12, 1e4, 800) / (scores.mean() or 1)
    nth = bisect(factors, size, key=lambda own: weights @ np.clip(own * scores, floors, ceilings))
    return float(factors[max(nth - 1, 0)])
