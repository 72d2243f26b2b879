"""Which stored batches a run's files repeat, which they replace, and which are gone."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from coresift.files.lake.addresses import shown
from coresift.files.lake.history import Batch, History
from coresift.files.lake.logged import LoggedFile
from coresift.files.lake.marks import Arrival, is_first_format
from coresift.files.lake.overlap import Overlap, overlap, row_hashes
from coresift.files.lake.partitions import Partition
from coresift.files.lake.parts import Parts
from coresift.support.wording import named


@dataclass
class Succession:
    """Batches and arrivals are known by their places in `history` and in `given`."""

    history: History
    given: list[Arrival]
    parts: Parts
    targets: list[str]
    repeats: dict[int, int] = field(default_factory=dict)
    """For each batch that came again, its arrival."""
    replaced: set[int] = field(default_factory=set)
    merged: set[int] = field(default_factory=set)
    """The arrivals that are among the rows of an older format."""

    def __post_init__(self) -> None:
        self._find_repeats()
        self._find_versions()
        self._find_removed_parts()
        self._follow_merged()
        self._pass_on_names()

    @property
    def fresh(self) -> list[int]:
        known = self.merged.union(self.repeats.values())
        return [nth for nth in range(len(self.given)) if nth not in known]

    def _find_repeats(self) -> None:
        by_mark = defaultdict(list)
        for nth, batch in enumerate(self.history.batches):
            by_mark[None if batch.is_merged else batch.marks[0]].append(nth)
        # By name first, since two parts of a folder may have the same content.
        for is_by_name in (True, False):
            for place in self.fresh:
                arrival = self.given[place]
                for nth in by_mark[arrival.mark]:
                    is_named = not set(arrival.names).isdisjoint(self.history.batches[nth].names)
                    if nth not in self.repeats and (is_named or not is_by_name):
                        self.repeats[nth] = place
                        break

    def _find_versions(self) -> None:
        by_name = {name: arrival for arrival in self.given for name in arrival.names}
        for nth, batch in enumerate(self.history.batches):
            arrival = next((by_name[name] for name in batch.names if name in by_name), None)
            if arrival is None or nth in self.repeats:
                continue
            assert not isinstance(arrival.origin, pl.DataFrame)
            name = shown(arrival.origin.address)
            remedies = "give it a name of its own", f"name it by a pattern, such as '{name}*'"
            if (
                batch.tables
                or arrival.tables
                or self._is_version([nth], [arrival], name, *remedies)
            ):
                self.replaced.add(nth)

    def _find_removed_parts(self) -> None:
        tables = {table for arrival in self.given for table in arrival.named_tables}
        batches = self.history.batches
        parts = {nth for nth, batch in enumerate(batches) if tables.intersection(batch.tables)}
        if not (gone := parts - self.replaced - self.repeats.keys()):
            return
        remedies = "name its files one by one", f"name a new file for {named('previous')}"
        # A folder of which no part is left may be an inbox, emptied after each run.
        if (
            self._is_logged
            or gone < parts
            or self._is_version(gone, self.given, self.parts.name, *remedies)
        ):
            self.replaced |= gone
        else:
            self.history = self.history.changing(
                lambda nth, own: own._replace(names=(), tables=()) if nth in gone else own
            )

    def _follow_merged(self) -> None:
        """They can only be replaced as one. If all their files are here, they are read afresh."""
        if not (self.history.batches and (batch := self.history.batches[0]).is_merged):
            return
        missing = set(batch.marks)
        has_first_format = any(map(is_first_format, missing))
        for place in self.fresh:
            arrival = self.given[place]
            marks = {arrival.mark, arrival.first_format_mark if has_first_format else None}
            if marks.intersection(batch.marks):
                self.merged.add(place)
                missing -= marks
        files = [self.given[place] for place in self.fresh if self.given[place].names]
        shared = self._overlap([0], files) if missing and files else "none"
        has_changed = shared in ("most", "many") or (shared != "none" and self._is_logged)
        if has_changed and (len(missing) > 1 or not (shared == "most" or self._is_logged)):
            raise ValueError(
                f"{self.parts.name} repeats rows that an earlier release stored, without saying "
                f"which file they came from; name a new file for {named('previous')}, and pass it "
                "the whole table"
            )
        if has_changed or not missing:
            self.replaced.add(0)
            self.merged.clear()

    def _pass_on_names(self) -> None:
        """A name belongs to the batch that last came under it."""
        taken = {name for arrival in self.given for name in arrival.names}

        def renamed(nth: int, batch: Batch) -> Batch:
            batch = batch._replace(names=sorted(set(batch.names) - taken))
            if nth not in self.repeats:
                return batch
            arrival = self.given[self.repeats[nth]]
            names, tables = {*batch.names, *arrival.names}, {*batch.tables, *arrival.tables}
            return batch._replace(names=sorted(names), tables=sorted(tables), stamp=arrival.stamp)

        self.history = self.history.changing(renamed)

    @property
    def _is_logged(self) -> bool:
        return isinstance(self.given[0].origin, LoggedFile)

    def _is_version(
        self, batches: Collection[int], new: list[Arrival], name: str, if_new: str, if_not: str
    ) -> bool:
        if (shared := self._overlap(batches, new)) not in ("few", "unclear"):
            return shared != "none"
        doubt = "it shares only a few rows with that" if shared == "few" else "its rows do not tell"
        raise ValueError(
            f"{name} could be a new batch, or a new version of its last one, and {doubt}. If it is "
            f"a new batch, {if_new}; if it replaces the last one, {if_not}"
        )

    def _overlap(self, batches: Collection[int], new: Sequence[Arrival]) -> Overlap:
        history, parts = self.history, self.parts
        if not (rows := sum(history.batches[nth].tally.rows for nth in batches)):
            return "none"
        # pandas numbers the rows anew when one is deleted.
        names = sorted(
            {*parts.schema} & {*history.cells.columns} - {*self.targets, *parts.form.index}
        )
        is_own = np.isin(history.owners, list(batches))
        # These are a random sample, whatever the scout made of the others.
        is_own &= history.draws.lots < history.draws.chances[is_own].min(initial=1)
        if not (names and is_own.any()):
            return "unclear"
        partitions = [partition for arrival in new for partition in arrival.partitions]
        hashes = np.concatenate(parts.readers.each("Comparing", _hashes, partitions, names))
        sample = pl.DataFrame({own: history.cells[own] for own in names})[np.flatnonzero(is_own)]
        return overlap(sample, history.draws.positions[is_own], rows, hashes)


def _hashes(partition: Partition, names: list[str]) -> np.ndarray:
    return row_hashes(partition.read(names))
