"""What a growing table carries from one selection to the next: a pool of its earlier rows."""

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from filelock import FileLock

from coresift.files.lake.addresses import reading
from coresift.files.lake.erasure import Erasure, are_erased, spelled
from coresift.files.lake.partitions import Draws, copied_rows
from coresift.files.lake.tally import MOST_LABELS, UNCLASSED, Tally
from coresift.files.names import inner_name
from coresift.kernels.arguments import Indices
from coresift.support.atomic import whole_or_nothing
from coresift.support.wording import named

# A change to the columns or the description needs a new version, and a reader for the old one.
FORMAT_VERSION, DESCRIPTION_KEY = 3, "coresift.previous"
DRAW_COLUMNS = [f"(coresift {own})" for own in ("position", "lot", "chance", "stands for")]
DESCRIBED = ("is_typed", "decimal", "numbers_as_text", "targets", "time", "added", "lots_used")


class Batch(NamedTuple):
    """One file or frame. Its names are digests, since an address may hold an erased key."""

    start: int
    size: int
    """The positions that it takes, whether or not their rows are still live."""
    marks: list[str]
    """Of its content. Formats 1 and 2 held all their files as one batch, with a mark for each."""
    tally: Tally
    """Of its live rows."""
    names: Sequence[str] = ()
    tables: Sequence[str] = ()
    """The folders, patterns and logged tables that it is a part of."""
    stamp: str = ""
    """While its file has the same one, that need not be read for its mark."""
    edge: float | None = None
    """Of the latest window that took rows from it."""
    among: float = 0
    """The rows of the largest table in whose pool it had a share."""
    is_counted: bool = True
    """If not, the tally is estimated from the pool."""
    is_merged: bool = False
    """Whether it comes from format 1 or 2."""


@dataclass(frozen=True)
class History:
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The pool's rows as they came."""
    draws: Draws = field(default_factory=lambda: Draws(np.empty(0, np.intp), *np.empty((3, 0))))
    batches: Sequence[Batch] = ()
    erasures: Sequence[Erasure] = ()
    is_typed: bool = False
    decimal: str | None = None
    numbers_as_text: Sequence[str] = ()
    targets: Sequence[str] = ()
    """The first format has none."""
    time: str | None = None
    """The column by which the tallies count."""
    added: Sequence[str] = ()
    """The columns that the first batches lack."""
    lots_used: int = 0
    origins: Sequence[str] = ()
    """As in `Form`."""
    found: tuple[int, ...] | None = None
    """Which file it was read from."""

    @classmethod
    def read(cls, path: Path) -> Self:
        # Once, since another run may replace it at any moment.
        with path.open("rb") as file:
            found, content = _identity(os.fstat(file.fileno())), file.read()
        with reading(str(path)):
            metadata = pl.read_parquet_metadata(content) if content.startswith(b"PAR1") else {}
            if DESCRIPTION_KEY not in metadata:
                raise ValueError(
                    f"{path} was not written by {named('previous')}. Kept rows alone are a biased "
                    f"sample, so {named('previous')} stores more: name a new file, on the first "
                    "batch and on each later one"
                )
            described = json.loads(metadata[DESCRIPTION_KEY])
            if (version := described["version"]) not in range(1, FORMAT_VERSION + 1):
                raise ValueError(
                    f"{path} was stored in format {version}, and this coresift reads formats up "
                    f"to {FORMAT_VERSION}; upgrade coresift"
                )
            columns = pl.read_parquet(content).to_dict()
        draws = Draws(*(columns.pop(name).to_numpy() for name in DRAW_COLUMNS))
        if version < FORMAT_VERSION:
            described = _upgraded(described, draws)
            columns = {inner_name(name): own for name, own in columns.items()}
        columns |= {name: columns[name].cast(pl.Categorical) for name in described["categorical"]}
        return cls(
            pl.DataFrame(columns),
            draws,
            [Batch(**own | {"tally": Tally(*own["tally"])}) for own in described["batches"]],
            [Erasure(**own) for own in described["erasures"]],
            **{name: described[name] for name in DESCRIBED},
            origins=[str(path.absolute())],
            found=found,
        )

    def write(self, path: Path) -> None:
        """Unless another run has written it since it was read."""
        columns = self.cells.to_dict()
        # A list of categories would outlast the rows that had them.
        categorical = [own.name for own in self.cells if own.dtype in (pl.Categorical, pl.Enum)]
        columns |= {name: columns[name].cast(pl.String) for name in categorical}
        described = {name: getattr(self, name) for name in DESCRIBED} | {
            "version": FORMAT_VERSION,
            "categorical": categorical,
            "batches": [own._asdict() for own in self.batches],
            "erasures": [own._asdict() for own in self.erasures],
        }
        table = pl.DataFrame(columns | dict(zip(DRAW_COLUMNS, self.draws, strict=True)))
        lock = FileLock((real := path.resolve()).with_name(f".{real.name}.lock"))
        with lock, whole_or_nothing(path, self.origins) as draft:
            if (_identity(path.stat()) if path.exists() else None) != self.found:
                raise ValueError(
                    f"another run changed {path} meanwhile, so this one wrote nothing; run it again"
                )
            try:
                table.write_parquet(draft, metadata={DESCRIPTION_KEY: json.dumps(described)})
            except pl.exceptions.PolarsError as error:
                raise OSError(f"cannot write {path}: {error}") from None

    @property
    def rows(self) -> float:
        """That are live, in all the batches."""
        return sum(batch.tally.rows for batch in self.batches)

    @property
    def is_merged(self) -> bool:
        """Whether its first batch comes from format 1 or 2. No other can."""
        return bool(self.batches) and self.batches[0].is_merged

    @property
    def size(self) -> int:
        return self.batches[-1].start + self.batches[-1].size if self.batches else 0

    @property
    def owners(self) -> Indices:
        """Each stored row's batch."""
        starts = [batch.start for batch in self.batches]
        return np.searchsorted(starts, self.draws.positions, "right") - 1

    @property
    def are_whole(self) -> list[bool]:
        """For each batch, whether all its live rows are surely stored."""
        held = np.bincount(self.owners, minlength=len(self.batches)).tolist()
        pairs = zip(self.batches, held, strict=True)
        return [batch.is_counted and count >= round(batch.tally.rows) for batch, count in pairs]

    def taking(self, is_kept: np.ndarray) -> Self:
        """The tallies stay as they are."""
        if is_kept.all():
            return self
        rows = np.flatnonzero(is_kept)
        return replace(self, cells=copied_rows(self.cells, rows), draws=self.draws.take(rows))

    def changing(self, change: Callable[[int, Batch], Batch]) -> Self:
        return replace(self, batches=[change(nth, own) for nth, own in enumerate(self.batches)])

    def without(self, gone: set[int]) -> Self:
        """The later batches' positions move up."""
        if not gone:
            return self
        is_gone = np.isin(np.arange(len(self.batches)), list(gone))
        shifts = np.cumsum(is_gone * [batch.size for batch in self.batches])
        rest = self.taking(~is_gone[self.owners])
        draws = rest.draws._replace(positions=rest.draws.positions - shifts[rest.owners])
        moved = self.changing(lambda nth, own: own._replace(start=own.start - int(shifts[nth])))
        batches = [own for nth, own in enumerate(moved.batches) if nth not in gone]
        return replace(rest, draws=draws, batches=batches)

    @property
    def classes(self) -> dict[str, float]:
        """The live rows of each label, or of `UNCLASSED` alone if not all were counted so."""
        sizes = Counter[str]()
        for batch in self.batches:
            sizes.update(batch.tally.classes)
        return {UNCLASSED: self.rows} if UNCLASSED in sizes else dict(sizes)

    def labels(self) -> pl.Series:
        """Of the stored rows, as the tallies spell them."""
        if UNCLASSED in (classes := self.classes) or not 0 < len(classes) <= MOST_LABELS:
            return pl.repeat(UNCLASSED, len(self.cells), eager=True)
        return spelled(self.cells[self.targets[0]]).fill_null("")

    def calibrated(self) -> Self:
        """What the rows of each class stand for adds up to the tallies."""
        if self.cells.is_empty():
            return self
        labels, sizes = self.labels(), self.classes | {UNCLASSED: self.rows}
        distinct = labels.unique().sort()
        totals = np.array([sizes.get(label, 0) for label in distinct])
        groups = distinct.search_sorted(labels).to_numpy().astype(np.intp)
        return replace(self, draws=self.draws.adding_up(groups, totals))

    def erasing(self, erasure: Erasure) -> Self:
        """Of a batch that is only sampled, the pool merely estimates how many rows that takes."""
        is_erased, owners = are_erased(self.cells, [erasure]), self.owners
        is_whole = self.are_whole
        weights = self.draws.stands_for
        lost = pl.DataFrame({"batch": owners, "label": self.labels(), "rows": weights})
        lost_by_batch = lost.filter(pl.Series(is_erased)).partition_by("batch", as_dict=True)
        left = np.bincount(owners, ~is_erased, len(self.batches))

        def erase(nth: int, batch: Batch) -> Batch:
            if (nth,) in lost_by_batch:
                batch = batch._replace(tally=_less(batch.tally, lost_by_batch[nth,], left[nth]))
            return batch._replace(is_counted=is_whole[nth])

        others = [own for own in self.erasures if own.columns != erasure.columns]
        return replace(self.taking(~is_erased).changing(erase), erasures=[*others, erasure])


def _less(tally: Tally, lost: pl.DataFrame, left: float) -> Tally:
    """Without its times, which would tell when the erased rows were from."""
    gone = Tally.of(lost).classes
    if UNCLASSED in gone or UNCLASSED in tally.classes:
        tally, gone = Tally({UNCLASSED: tally.rows}), {UNCLASSED: sum(gone.values())}
    classes = {label: rows - gone.get(label, 0) for label, rows in tally.classes.items()}
    rest = Tally({label: rows for label, rows in classes.items() if rows >= 0.5})
    return rest if round(rest.rows) >= left else Tally({UNCLASSED: float(left)})


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _upgraded(described: dict[str, Any], draws: Draws) -> dict[str, Any]:
    """Formats 1 and 2 do not say which file a row came from."""
    rows, tally = described["rows"], [{UNCLASSED: float(draws.stands_for.sum())}]
    batch = {"start": 0, "size": rows, "marks": described["marks"], "tally": tally}
    new = {"batches": [batch | {"is_merged": True}], "lots_used": rows, "time": None}
    return new | {own: [] for own in ("targets", "added", "erasures", "categorical")} | described
