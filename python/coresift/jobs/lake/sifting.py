"""The passes that find a lake's live rows, which are neither erased nor before the window."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from coresift.files.lake.erasure import Erasure, are_erased, spelled
from coresift.files.lake.partitions import Partition
from coresift.files.lake.parts import Parts
from coresift.files.lake.tally import MOST_LABELS, UNCLASSED
from coresift.files.window import Window, check_times, moments
from coresift.jobs.lake.census import Strata, comparable
from coresift.jobs.roles import Roles
from coresift.kernels.arguments import Floats


class Sieve(NamedTuple):
    strata: Strata
    window: Window | None
    erasures: Sequence[Erasure]

    @classmethod
    def of(
        cls, parts: Parts, roles: Roles, window: Window | None, erasures: Sequence[Erasure] = ()
    ) -> Self:
        roles = roles._replace(always_keep=None, time=None if window is None else roles.time)
        return cls(Strata(roles, parts.form, parts.hints), window, erasures)

    @property
    def names(self) -> list[str]:
        roles = self.strata.roles
        return list(dict.fromkeys([*roles.targets, *filter(None, [roles.time])]))

    def times(self, cells: pl.DataFrame) -> Floats:
        """Only with a window."""
        return moments(self.strata.meaning(cells).times(str(self.strata.roles.time)), self.window)

    def counts(self, cells: pl.DataFrame, rows: Floats) -> tuple[pl.DataFrame, np.ndarray]:
        """A row for each of the cells' rows, as `Tally` takes them, and whether it has a target."""
        counts, targets = {"rows": rows}, self.strata.roles.targets
        if self.window is not None:
            counts["time"] = self.times(cells)
        labels = cells[targets[0]] if len(targets) == 1 else None
        if labels is None or labels.dtype.is_nested() or labels.n_unique() > MOST_LABELS:
            labels = pl.Series([UNCLASSED]).new_from_index(0, len(rows))
        else:
            distinct = (labels := comparable(labels)).unique().sort()
            labels = spelled(distinct).gather(distinct.search_sorted(labels))
        has_target = self.strata.of(cells) == 0 if targets else np.ones(len(rows), bool)
        return pl.DataFrame(counts | {"label": labels}), has_target


class Sifted(NamedTuple):
    partition: Partition
    """`scan` takes out its erased rows, and `sift` those before the window."""
    first: float = np.inf
    last: float = -np.inf
    """These are times of its rows that have a target."""
    expired: int = 0
    counts: pl.DataFrame | None = None


def scan(parts: Parts, partitions: Sequence[Partition], sieve: Sieve) -> list[Sifted]:
    if sieve.window is None and not sieve.erasures:
        return list(map(Sifted, partitions))
    return parts.readers.each("Sifting", _scan, partitions, sieve)


def sift(
    parts: Parts, scanned: list[Sifted], sieve: Sieve, edge: float | None, is_tallied: bool
) -> list[Sifted]:
    """Only the partitions that the edge divides are read, unless their rows are to be tallied."""
    return parts.readers.each("Tallying", _sift, scanned, sieve, edge, is_tallied)


def _scan(partition: Partition, sieve: Sieve) -> Sifted:
    keys = [name for erasure in sieve.erasures for name in erasure.columns]
    cells = partition.read(list(dict.fromkeys([*sieve.names, *keys])))
    partition = partition.with_live(is_live := ~are_erased(cells, sieve.erasures))
    if sieve.window is None:
        return Sifted(partition)
    times = sieve.times(cells)[is_live & (sieve.strata.of(cells) == 0)]
    check_times(times, str(sieve.strata.roles.time))
    return Sifted(partition, times.min(initial=np.inf), times.max(initial=-np.inf))


def _sift(own: Sifted, sieve: Sieve, edge: float | None, is_tallied: bool) -> Sifted:
    partition, is_live = own.partition, own.partition.is_live
    if edge is not None and -np.inf < own.last <= edge:
        return own._replace(partition=partition.with_live(is_live & False), expired=is_live.sum())
    if not is_tallied and (edge is None or own.first > edge):
        return own
    counts, has_target = sieve.counts(partition.read(sieve.names), np.ones(partition.size))
    is_expired = is_live & (False if edge is None else counts["time"].to_numpy() <= edge)
    is_live = is_live & ~is_expired
    counts = counts.filter(pl.Series(is_live & has_target)).group_by(pl.exclude("rows")).sum()
    return Sifted(partition.with_live(is_live), own.first, own.last, is_expired.sum(), counts)
