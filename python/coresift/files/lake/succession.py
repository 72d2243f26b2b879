"""Which stored batches a run's files repeat, which they replace, and which are gone."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from coresift.files.dates import FULL_DATE
from coresift.files.lake.addresses import shown
from coresift.files.lake.history import Batch, History
from coresift.files.lake.marks import Arrival, is_first_format, names_of
from coresift.files.lake.overlap import Overlap, found_cells, overlap, row_hashes
from coresift.files.lake.partitions import Partition
from coresift.files.lake.parts import Parts
from coresift.kernels.arguments import Indices
from coresift.support.wording import listed, named

# Under a new name, an export must repeat more of the last one, since a panel's rows may stay too.
LEAST_EXPORTED = 0.9


@dataclass
class Succession:
    """Batches and arrivals are known by their places in `history` and in `given`."""

    history: History
    given: list[Arrival]
    parts: Parts
    targets: Sequence[str]
    home: Path | None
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
        self._check_moved_parts()
        self._check_fresh_rows()
        self._pass_on_names()

    @property
    def fresh(self) -> list[int]:
        known = self.merged.union(self.repeats.values())
        return [nth for nth in range(len(self.given)) if nth not in known]

    def partitions(self, places: Iterable[int]) -> list[Partition]:
        return [partition for place in places for partition in self.given[place].partitions]

    @property
    def _absent(self) -> list[int]:
        """The batches that stay, although this run was not given them."""
        known = self.replaced.union(self.repeats)
        return [nth for nth in range(len(self.history.batches)) if nth not in known]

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
            is_part = batch.tables or arrival.tables
            if is_part or self._is_version([nth], arrival.partitions, name, *remedies):
                self.replaced.add(nth)

    def _find_removed_parts(self) -> None:
        batches, found = self.history.batches, self.parts.found_in
        tables = names_of({table for own in found.values() for table in own}, self.home)
        parts = {nth for nth, batch in enumerate(batches) if tables.intersection(batch.tables)}
        if not (gone := parts - self.replaced - self.repeats.keys()):
            return
        remedies = "name its files one by one", f"name a new file for {named('previous')}"
        # A part that has lost all its rows is still there.
        present = names_of(found, self.home)
        # A folder of which no part is left may be an inbox, emptied after each run.
        is_left = gone < parts or any(present.intersection(batches[nth].names) for nth in gone)
        new = self.parts.partitions
        if (
            self.parts.is_logged
            or is_left
            or (new and self._is_version(gone, new, self.parts.name, *remedies))
        ):
            self.replaced |= gone
        else:
            self.history = self.history.changing(
                lambda nth, own: own._replace(names=(), tables=()) if nth in gone else own
            )

    def _follow_merged(self) -> None:
        """They can only be replaced as one. If all their files are here, they are read afresh."""
        if not self.history.is_merged:
            return
        missing = set((batch := self.history.batches[0]).marks)
        has_first_format = any(map(is_first_format, missing))
        for place in self.fresh:
            arrival = self.given[place]
            marks = {arrival.mark, arrival.first_format_mark if has_first_format else None}
            if marks.intersection(batch.marks):
                self.merged.add(place)
                missing -= marks
        files = self.partitions(place for place in self.fresh if self.given[place].names)
        shared = self._overlap([0], files, self._features) if missing and files else "none"
        has_changed = shared in ("most", "many") or (shared != "none" and self.parts.is_logged)
        if has_changed and (len(missing) > 1 or not (shared == "most" or self.parts.is_logged)):
            raise ValueError(
                f"{self.parts.name} repeats rows that an earlier release stored, without saying "
                f"which file they came from; name a new file for {named('previous')}, and pass it "
                "the whole table"
            )
        if has_changed or not missing:
            self.replaced.add(0)
            self.merged.clear()

    def _check_moved_parts(self) -> None:
        """A folder that has moved and lost a part looks like a copy of some of its parts."""
        batches = self.history.batches
        homes = [
            set(batches[nth].tables)
            for nth, place in self.repeats.items()
            if self.given[place].tables
            and set(self.given[place].names).isdisjoint(batches[nth].names)
        ]
        home = set.intersection(*homes) if homes else set()
        if home and any(home.issubset(batches[nth].tables) for nth in self._absent):
            raise ValueError(
                f"{self.parts.name} holds only some of the parts that came from another place. If "
                "the rows of the others stay, name its files one by one; if they go, pass it once "
                "more under its earlier name"
            )

    def _check_fresh_rows(self) -> None:
        """Under a new name or none, a new version looks like an extract that overlaps the last."""
        if not (fresh := self.partitions(self.fresh)):
            return
        # `_follow_merged` has compared files with the rows of an older format.
        compared = self.history.is_merged and self.given[0].names
        batches = [nth for nth in self._absent if nth or not compared]
        if self._overlap(batches, fresh, self._names, True) in ("most", "many"):
            apart = ""
        elif renewed := self._renewed_columns(batches[-1:], fresh, is_renamed=True):
            apart = f", apart from {listed(renewed)}"
        else:
            return
        raise ValueError(
            f"{self.parts.name} repeats rows that {named('previous')} holds{apart}, which would "
            "count twice. Pass only the new rows, or keep a table that changes in a file or "
            "folder whose name stays. If equal rows do recur, name their earlier files in this run "
            "too"
        )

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

    def _is_version(
        self, batches: Collection[int], new: list[Partition], name: str, if_new: str, if_not: str
    ) -> bool:
        if (shared := self._overlap(batches, new, self._features)) in ("most", "many"):
            return True
        if shared != "none":
            is_few = shared == "few"
            doubt = "it shares only a few rows with that" if is_few else "its rows do not tell"
        elif renewed := self._renewed_columns(batches, new, is_renamed=False):
            doubt = f"its rows differ from that one's only in {listed(renewed)}"
        else:
            return False
        raise ValueError(
            f"{name} could be a new batch, or a new version of its last one, and {doubt}. If it is "
            f"a new batch, {if_new}; if it replaces the last one, {if_not}"
        )

    def _renewed_columns(
        self, batches: Collection[int], new: list[Partition], is_renamed: bool
    ) -> list[str]:
        """Those with new values, such as an export's time, if the rows are otherwise the same."""
        sample = self._sample(batches, names := self._names)[0]
        # Under a new name, other new values may be the next measurements of the same subjects.
        suspects = [own for own in self._features if not is_renamed or _is_stamp(sample[own])]
        if sample.is_empty() or not suspects:
            return []
        found = self.parts.readers.each("Comparing", _found_cells, new, sample[suspects])
        renewed = list(itertools.compress(suspects, np.any(found, axis=0).mean(axis=1) < 0.5))
        lasting = [name for name in names if name not in renewed]
        if not renewed or self._overlap(batches, new, lasting) != "most":
            return []
        # A panel's next week has the same subjects too, but some of their targets differ.
        with_target, without = (
            np.isin(row_hashes(sample[own]), self._new_hashes(new, own)).mean() if own else 0
            for own in (lasting, [name for name in lasting if name not in self.targets])
        )
        return renewed if with_target == without >= LEAST_EXPORTED * is_renamed else []

    @property
    def _names(self) -> list[str]:
        """Without any index, since pandas numbers the rows anew when one is deleted."""
        shared = {*self.parts.schema} & {*self.history.cells.columns}
        return sorted(shared.difference(self.parts.form.index))

    @property
    def _features(self) -> list[str]:
        return [name for name in self._names if name not in self.targets]

    def _sample(self, batches: Collection[int], names: list[str]) -> tuple[pl.DataFrame, Indices]:
        """Random ones of their rows, whatever the scout made of the others, and their positions."""
        cells, draws = self.history.cells, self.history.draws
        is_own = np.isin(self.history.owners, list(batches))
        rows = np.flatnonzero(is_own & (draws.lots < draws.chances[is_own].min(initial=1)))
        return pl.DataFrame([cells[own][rows] for own in names]), draws.positions[rows]

    def _overlap(
        self,
        batches: Collection[int],
        new: list[Partition],
        names: list[str],
        is_wary: bool = False,
    ) -> Overlap:
        """With `is_wary`, rows that the batches repeat themselves are no evidence."""
        if not (rows := sum(self.history.batches[nth].tally.rows for nth in batches)):
            return "none"
        sample, positions = self._sample(batches, names)
        if is_wary and len(sample):
            single = np.flatnonzero(pl.Series(row_hashes(sample)).is_unique().to_numpy())
            rows = rows * len(single) / len(sample)
            sample, positions = sample[single], positions[single]
        if sample.is_empty():
            return "unclear"
        return overlap(sample, positions, rows, self._new_hashes(new, names))

    def _new_hashes(self, new: list[Partition], names: list[str]) -> np.ndarray:
        return np.concatenate(self.parts.readers.each("Comparing", _hashes, new, names))


def _is_stamp(cells: pl.Series) -> bool:
    """Whether it could tell when its rows were exported."""
    is_spelt = cells.dtype == pl.String and cells.str.contains(FULL_DATE).all()
    return is_spelt or cells.dtype.is_temporal() or cells.n_unique() == 1


def _hashes(partition: Partition, names: list[str]) -> np.ndarray:
    return row_hashes(partition.read(names))


def _found_cells(partition: Partition, sample: pl.DataFrame) -> np.ndarray:
    return found_cells(sample, partition.read(sample.columns))
