"""A table that lives on from run to run: the stored pool, followed by the batch's live rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import polars as pl

from coresift.files import window
from coresift.files.lake.history import Batch, History
from coresift.files.lake.joining import joined, remembered_targets, with_dates
from coresift.files.lake.marks import Arrival, arrivals, is_source
from coresift.files.lake.partitions import Partition, SampledPartition
from coresift.files.lake.parts import Parts
from coresift.files.lake.succession import Succession
from coresift.files.lake.tally import Tally
from coresift.files.source import Source
from coresift.files.writing import check_path
from coresift.jobs.lake.sifting import Sieve, Sifted, scan, sift
from coresift.jobs.opening import readers_for
from coresift.jobs.request import Request
from coresift.jobs.roles import find_roles
from coresift.support.wording import named, option

# A batch that comes again is drawn afresh once the table has shrunk by this factor.
SHRINKAGE = 2


def after_previous(source: Source, request: Request) -> Source:
    """With the rows that were carried forward, and, if it is in parts, cut to the window."""
    window.check_window(request.window, request.time)
    previous, home = request.previous, _home(request)
    if previous is None:
        return _in_window(source, request) if isinstance(source, Parts) else source
    parts = Parts.of(source, request.hints, readers_for(request))
    if isinstance(previous, Path):
        check_path(previous, None, source.paths)
        parts.form.notes += [f"the first batch for {previous}"] * (not previous.exists())
        previous = History.read(previous) if previous.exists() else History()
    if not parts.partitions:
        gone = Succession(previous, [], parts, previous.targets, home).replaced
        _stop(f"{parts.name} is empty: it has no rows", previous, gone, request)
    previous = with_dates(previous, parts)
    parts = replace(parts, form=replace(parts.form, targets=remembered_targets(previous, parts)))
    every_column = pl.Schema({**parts.schema, **previous.cells.schema})
    targets = find_roles(replace(parts, schema=every_column), request).targets
    given = arrivals(parts, previous.batches, home)
    return _followed(Succession(previous, given, parts, targets, home), request)


def check_not_earlier(output: Path, source: Source, request: Request) -> None:
    history = source.history if isinstance(source, Parts) else None
    if history and is_source(output, history.batches, _home(request)):
        raise ValueError(
            f"cannot write {output}: it is the input of an earlier run with {named('previous')}"
        )


def _home(request: Request) -> Path | None:
    return request.previous.resolve().parent if isinstance(request.previous, Path) else None


def _stop(cause: str, history: History, gone: set[int], request: Request) -> NoReturn:
    """No run on this source can succeed, so this one must take its dead rows out of the file."""
    if gone and isinstance(request.previous, Path):
        (rest := history.without(gone)).write(request.previous)
        lost = round(history.rows - rest.rows)
        cause += f". Its {lost:,} earlier rows were removed from {request.previous}"
    elif history.is_merged:
        cause += ". Rows that an earlier release stored stay, since their files are unknown"
    raise ValueError(cause)


def _retallied(history: History, batches: set[int], sieve: Sieve, cells: pl.DataFrame) -> History:
    """From their stored rows, of which `cells` has the types. For a sample that is an estimate."""
    rows = np.flatnonzero(np.isin(owners := history.owners, list(batches)))
    tallies, weights = {}, history.draws.stands_for.copy()
    if len(rows):
        total = np.array([sum(history.batches[nth].tally.rows for nth in batches)])
        alike = np.zeros(len(rows), np.intp)
        weights[rows] = history.draws.take(rows).adding_up(alike, total).stands_for
        counts, has_target = sieve.counts(cells[rows], weights[rows])
        counts = counts.with_columns(batch=owners[rows]).filter(pl.Series(has_target))
        if "time" in counts.columns:
            window.check_times(counts["time"].to_numpy(), str(sieve.strata.roles.time))
        tallies = counts.partition_by("batch", as_dict=True)
    is_whole = history.are_whole

    def recounted(nth: int, batch: Batch) -> Batch:
        tally = Tally.of(tallies[nth,]) if (nth,) in tallies else Tally({})
        return batch._replace(tally=tally, is_counted=is_whole[nth]) if nth in batches else batch

    return replace(history.changing(recounted), draws=history.draws._replace(stands_for=weights))


def _in_window(parts: Parts, request: Request) -> Parts:
    if request.window is None:
        return parts
    sieve = Sieve.of(parts, find_roles(parts, request), request.window)
    scanned = scan(parts, parts.partitions, sieve)
    sifted = sift(parts, scanned, sieve, _edge(sieve, scanned), False)
    parts.form.notes += _left_out(sum(own.expired for own in sifted), "before the window")
    live = [own.partition for own in sifted if own.partition.is_live.any()]
    return replace(parts, partitions=live)


def _followed(succession: Succession, request: Request) -> Parts:
    repeats, before = succession.repeats, succession.history
    # A pool can only estimate what an erasure or a window took, but the batch itself tells.
    again = {nth for nth in repeats if not before.batches[nth].is_counted}
    again |= {nth for nth in repeats if _lacks_counts(before, nth, succession.targets, request)}
    fresh = {*succession.fresh, *(repeats[nth] for nth in again)}
    history = before.without(gone := succession.replaced | again)
    history, parts = joined(history, succession.parts, succession.partitions(fresh))
    sieve = Sieve.of(parts, roles := find_roles(parts, request), request.window, history.erasures)
    history = _tallied_for(history, parts, sieve, request)

    def scanned_anew(places: Iterable[int]) -> list[Sifted]:
        typed = [replace(own, schema=parts.schema) for own in succession.partitions(places)]
        return scan(parts, typed, sieve)

    scanned = scanned_anew(fresh)
    stayed = [nth for nth in range(len(before.batches)) if nth not in gone]
    repeats = {new: repeats[old] for new, old in enumerate(stayed) if old in repeats}
    again = _worth_reading(history, repeats, sieve, scanned)
    scanned += scanned_anew(repeats[nth] for nth in again)
    history = history.without(again)
    earlier, edge = history.rows, _edge(sieve, scanned, history)
    history = _after(history, edge, parts, sieve).calibrated()
    sifted = sift(parts, scanned, sieve, edge, True)
    if earlier and not history.rows:
        _check_latest(sifted, request)

    notes = _notes(succession, history, scanned)
    expired = earlier - history.rows + sum(own.expired for own in sifted)
    notes += _left_out(expired, "before the window")
    notes += _left_out(sum((~own.partition.is_live).sum() for own in scanned), "that were erased")
    parts.form.notes, parts.partitions = notes, [_stored(history, parts)]
    by_start = {own.partition.start: own for own in sifted}
    for arrival in (own for own in succession.given if own.partitions[0].start in by_start):
        its_own = [by_start[own.start] for own in arrival.partitions]
        history = _extended(history, parts, arrival, its_own, edge)
    parts.partitions = [own for own in parts.partitions if own.held and own.is_live.any()]
    if not parts.partitions:
        cause = f"no row of {parts.name} or of {named('previous')} is left"
        _stop(cause, before, succession.replaced, request)
    return replace(parts, history=replace(history, targets=roles.targets))


def _lacks_counts(history: History, nth: int, targets: Sequence[str], request: Request) -> bool:
    if list(history.targets) != list(targets):
        return True
    is_timed = history.time == request.time and not history.batches[nth].tally.lacks_times
    return request.window is not None and not is_timed


def _tallied_for(history: History, parts: Parts, sieve: Sieve, request: Request) -> History:
    """By this run's target and time."""
    history, targets = history.calibrated(), sieve.strata.roles.targets
    places = range(len(history.batches))
    # The older formats' total is exact, and has no classes that another target could spoil.
    if request.window is None and history.is_merged:
        places = places[1:]
    if lacking := {nth for nth in places if _lacks_counts(history, nth, targets, request)}:
        history = _retallied(history, lacking, sieve, _stored(history, parts).read(sieve.names))
    time = history.time if request.window is None else request.time
    return replace(history, targets=targets, time=time)


def _worth_reading(
    history: History, repeats: dict[int, int], sieve: Sieve, scanned: list[Sifted]
) -> set[int]:
    """Of the batches that came again, those whose rows the pool has lost but now has room for."""
    edge, is_whole = _edge(sieve, scanned, history), history.are_whole
    rows: float = sum(own.partition.size for own in scanned)
    rows += sum(own.tally.after(edge).rows for own in history.batches)

    def is_worth(nth: int, batch: Batch) -> bool:
        is_wider = batch.edge is not None and (edge is None or edge < batch.edge)
        return is_wider or (batch.among > SHRINKAGE * rows and not is_whole[nth])

    return {nth for nth in repeats if is_worth(nth, history.batches[nth])}


def _edge(sieve: Sieve, scanned: list[Sifted], history: History | None = None) -> float | None:
    lasts = [own.tally.span[1] for own in (history.batches if history else ()) if own.tally.span]
    latest = max([-np.inf, *lasts, *(own.last for own in scanned)])
    return None if sieve.window is None or latest == -np.inf else window.edge(latest, sieve.window)


def _after(history: History, edge: float | None, parts: Parts, sieve: Sieve) -> History:
    if edge is None:
        return history
    if len(history.cells):
        history = history.taking(sieve.times(_stored(history, parts).read(sieve.names)) > edge)

    def cut(_: int, batch: Batch) -> Batch:
        tally = batch.tally.after(edge)
        return batch if tally is batch.tally else batch._replace(tally=tally, edge=edge)

    return history.changing(cut)


def _check_latest(sifted: list[Sifted], request: Request) -> None:
    """One mistyped year would make the whole pool expire, for good."""
    is_stray = 2 * sum(own.expired for own in sifted) > sum(own.partition.size for own in sifted)
    if is_stray and window.is_to_come(max(own.last for own in sifted), request.window):
        raise ValueError(
            f"the latest date in {option('time', request.time)} lies in the future, and "
            f"{named('window')} would drop every earlier batch and most of this one; mend that date"
        )


def _stored(history: History, parts: Parts) -> Partition:
    return SampledPartition(0, history.size, parts.schema, history.cells, history.draws)


def _extended(
    history: History, parts: Parts, arrival: Arrival, sifted: list[Sifted], edge: float | None
) -> History:
    """By a new batch, whose partitions join the `parts`."""
    start = history.size
    counts = [own.counts for own in sifted if own.counts is not None]
    tally = Tally.of(pl.concat(counts)) if counts else Tally({})
    edge = edge if any(own.expired for own in sifted) else None
    shift, first = history.lots_used - start, sifted[0].partition.start
    parts.partitions += [
        replace(own.partition, start=start + own.partition.start - first, lot_shift=shift)
        for own in sifted
    ]
    batches = [*history.batches, arrival.as_batch(start, tally)._replace(edge=edge)]
    return replace(history, batches=batches, lots_used=history.lots_used + arrival.size)


def _notes(succession: Succession, history: History, scanned: list[Sifted]) -> list[str]:
    before, notes = succession.history.batches, list(succession.parts.form.notes)
    if history.batches:
        about = "about " * (not all(own.is_counted for own in history.batches))
        notes.append(f"after {about}{round(history.rows):,} earlier rows")
    if repeated := succession.parts.size - sum(own.partition.size for own in scanned):
        notes.append(f"without {repeated:,} that are among those")
    if replaced := round(sum(before[nth].tally.rows for nth in succession.replaced)):
        notes.append(f"in place of {replaced:,} earlier rows")
    return notes


def _left_out(rows: float, why: str) -> list[str]:
    return [f"without {round(rows):,} rows {why}"] * bool(round(rows))
