"""What a finished selection leaves for the next batch."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from coresift.files.lake.history import History
from coresift.files.lake.marks import arrivals
from coresift.files.lake.partitions import Draws, SampledPartition
from coresift.files.lake.parts import Parts
from coresift.files.lake.readers import Readers
from coresift.files.lake.tally import UNCLASSED, Tally
from coresift.jobs.lake import Lake
from coresift.jobs.lake.sifting import Sieve
from coresift.jobs.request import Request
from coresift.jobs.table import Table

# A file that was named alone keeps about this many rows, by which its next version is known,
# as long as that adds no more than this share to the pool.
WITNESSES, WITNESS_SHARE = 20, 0.5


def store(table: Table, lake: Lake | None, request: Request) -> list[str]:
    """Into the file of `previous`, if there is one. It returns the lines that say so."""
    if not isinstance(request.previous, Path):
        return []
    (history := history_of(table, lake, request)).write(request.previous)
    return [f"Stored {len(history.cells):,} rows for the next batch: {request.previous}"]


def history_of(table: Table, lake: Lake | None, request: Request) -> History:
    parts = lake.parts if lake else Parts.of(table.source, request.hints, Readers())
    draws = lake.pool.draws if lake else parts.partitions[0].draws(request.seed).take(table.rows)
    history = parts.history or _first(parts, draws, request)
    cells = parts.load(parts.schema.names(), draws.positions)
    if lake and parts.history:
        cells, draws = _with_witnesses(history, lake, cells, draws, request.seed)
    rows, form = history.rows, parts.form
    return replace(
        history.changing(lambda _, own: own._replace(among=max(own.among, rows))),
        cells=cells,
        draws=draws,
        is_typed=form.is_typed,
        decimal=form.decimal,
        numbers_as_text=form.numbers_as_text,
        targets=table.target_names,
        origins=form.origins,
    )


def _first(parts: Parts, draws: Draws, request: Request) -> History:
    """For a run that was not asked to store anything, and so has not counted each file's rows."""
    given, batches = arrivals(parts, (), None), []
    is_counted = len(given) == 1 or bool((draws.chances == 1).all())
    # With no edge on record, any window counts as wider.
    edge = None if request.window is None else sys.float_info.max
    for arrival in given:
        start = arrival.partitions[0].start
        first, end = np.searchsorted(draws.positions, [start, start + arrival.size])
        tally = Tally({UNCLASSED: float(draws.stands_for[first:end].sum())})
        batches.append(arrival.as_batch(start, tally)._replace(is_counted=is_counted, edge=edge))
    return History(batches=batches, lots_used=parts.size)


def _with_witnesses(
    history: History, lake: Lake, cells: pl.DataFrame, draws: Draws, seed: int
) -> tuple[pl.DataFrame, Draws]:
    parts, batches = lake.parts, history.batches
    is_alone = np.array([bool(own.names and not own.tables) for own in batches])
    count = min(WITNESSES, WITNESS_SHARE * len(cells) / max(is_alone.sum(), 1))
    floors = is_alone * np.minimum(count / np.array([own.size for own in batches]), 1)
    starts, found = [own.start for own in batches], [draws.take(np.empty(0, np.intp))]
    for partition in parts.partitions:
        owner = np.searchsorted(starts, partition.start, "right") - 1
        if isinstance(partition, SampledPartition) or floors[owner]:
            own = partition.draws(seed)
            owners = np.searchsorted(starts, own.positions, "right") - 1
            least = np.minimum(floors[owners], own.chances)
            found.append(own._replace(chances=least).take(own.lots < least))
    witnesses = Draws.joined(found)
    is_pooled = np.isin(witnesses.positions, draws.positions)
    places = np.searchsorted(draws.positions, witnesses.positions[is_pooled])
    chances = draws.chances.copy()
    chances[places] = np.maximum(chances[places], witnesses.chances[is_pooled])
    draws = draws._replace(chances=chances, stands_for=draws.stands_for * draws.chances / chances)
    if not len((extra := witnesses.take(~is_pooled)).positions):
        return cells, draws
    more = parts.load(parts.schema.names(), extra.positions)
    has_target = Sieve.of(parts, lake.roles, None).strata.of(more) == 0
    extra = extra._replace(stands_for=1 / extra.chances).take(has_target)
    draws = Draws.joined([draws, extra])
    order = np.argsort(draws.positions)
    return pl.concat([cells, more[np.flatnonzero(has_target)]])[order], draws.take(order)
