"""What a growing table carries from one selection to the next: a pool of its earlier rows."""

import hashlib
import json
import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import polars as pl

from coresift.files.lake.addresses import is_remote, reading, without_secrets
from coresift.files.lake.columns import TEXT, has_no_values, shared_schema
from coresift.files.lake.partitions import (
    Draws,
    FilePartition,
    LoadedPartition,
    Partition,
    SampledPartition,
)
from coresift.files.lake.parts import Parts, Readers
from coresift.files.reading import LoadedTable
from coresift.files.source import Hints, Source
from coresift.support.atomic import whole_or_nothing
from coresift.support.wording import named

# A change to the columns or the description needs a new version, and a reader for the old one.
FORMAT_VERSION, DESCRIPTION_KEY = 1, "coresift.previous"
DRAW_COLUMNS = [f"(coresift {own})" for own in ("position", "lot", "chance", "stands for")]
MARKED_BYTES, MARKED_ROWS = 1 << 16, 1000


class History(NamedTuple):
    cells: pl.DataFrame
    """The rows as they came, and then `DRAW_COLUMNS`."""
    rows: int
    """Of all the batches."""
    marks: list[str]
    """One for each file or frame that they came from."""
    is_typed: bool
    decimal: str | None
    numbers_as_text: list[str]

    @classmethod
    def of(cls, parts: Parts, draws: Draws) -> Self:
        columns = map(pl.Series, DRAW_COLUMNS, draws)
        cells = parts.load(parts.schema.names(), draws.positions).with_columns(columns)
        marks, form = list(dict.fromkeys([*parts.marks, *_marks(parts)])), parts.form
        marks = [own for own in marks if own]
        return cls(cells, parts.size, marks, form.is_typed, form.decimal, form.numbers_as_text)

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file, reading(str(path)):
            metadata = pl.read_parquet_metadata(path) if file.read(4) == b"PAR1" else {}
            if DESCRIPTION_KEY not in metadata:
                raise ValueError(
                    f"{path} was not written by {named('previous')}. Kept rows alone are a biased "
                    "sample, "
                    f"so {named('previous')} stores more: name a new file, on the first batch and "
                    "on each "
                    "later one"
                )
            description = json.loads(metadata[DESCRIPTION_KEY])
            if (version := description.pop("version")) != FORMAT_VERSION:
                raise ValueError(
                    f"{path} was stored in format {version}, and this coresift reads formats up "
                    f"to {FORMAT_VERSION}; upgrade coresift"
                )
            return cls(pl.read_parquet(path, glob=False, hive_partitioning=False), **description)

    def write(self, path: Path) -> None:
        description: dict[str, Any] = {"version": FORMAT_VERSION, **self._asdict()}
        del description["cells"]
        with whole_or_nothing(path) as draft:
            try:
                self.cells.write_parquet(draft, metadata={DESCRIPTION_KEY: json.dumps(description)})
            except pl.exceptions.PolarsError as error:
                raise OSError(f"cannot write {path}: {error}") from None

    def followed_by(self, batch: Parts) -> Parts:
        """One table of these rows and the batch's, without any file that is among them already."""
        if batch.form.is_typed != self.is_typed:
            text, typed = (named("previous"), batch.name)[:: 1 if batch.form.is_typed else -1]
            raise ValueError(f"the rows of {text} came as text, but those of {typed} did not")
        schema = self._shared_schema(batch)
        draws = Draws(*(self.cells[name].to_numpy() for name in DRAW_COLUMNS))
        partitions: list[Partition] = [SampledPartition(0, self.rows, schema, self.cells, draws)]
        start, known = self.rows, set(self.marks)
        for partition, mark in zip(batch.partitions, _marks(batch), strict=True):
            if mark not in known:
                partitions.append(replace(partition, start=start, schema=schema))
                start += partition.size
        notes = [*batch.form.notes, f"after {self.rows:,} earlier rows"]
        if repeated := self.rows + batch.size - start:
            notes.append(f"without {repeated:,} that are among those")
        form = replace(
            batch.form,
            decimal=batch.form.decimal or self.decimal,
            numbers_as_text=[
                own for own in batch.form.numbers_as_text if own in self.numbers_as_text
            ],
            notes=notes,
        )
        return replace(batch, schema=schema, form=form, partitions=partitions, marks=self.marks)

    def _shared_schema(self, batch: Parts) -> pl.Schema:
        earlier, later = self.cells.drop(DRAW_COLUMNS).schema, pl.Schema(batch.schema)
        # The folder month=10 holds a number, but beside month=09 it holds text.
        for name in set(batch.in_folders) & set(earlier):
            if earlier[name] in TEXT or later[name] in TEXT:
                earlier[name] = later[name] = pl.String()

        def is_empty(source: str, name: str) -> bool:
            if source == named("previous"):
                return has_no_values(self.cells[name])
            return all(has_no_values(own.read([name]).to_series()) for own in batch.partitions)

        return pl.Schema(shared_schema({batch.name: later, named("previous"): earlier}, is_empty))


def as_parts(source: Source, hints: Hints, readers: Readers) -> Parts:
    if isinstance(source, Parts):
        return source
    if source.matrix is not None:
        raise ValueError(f"{named('previous')} cannot store sparse features")
    cells = cast(LoadedTable, source)._cells
    partition = LoadedPartition(0, len(cells), source.schema, cells)
    parts = Parts(
        source.name, source.paths, source.schema, source.form, hints, [partition], readers
    )
    return replace(parts, given=getattr(source, "given", None))


def _marks(parts: Parts) -> list[str]:
    """For each partition, a digest that is the same whenever its file or frame is."""

    @cache
    def of_file(address: str) -> str:
        if is_remote(address):
            return _digest(without_secrets(address))
        with Path(address).open("rb") as file:
            start, size = file.read(MARKED_BYTES), file.seek(0, os.SEEK_END)
            file.seek(max(size - MARKED_BYTES, 0))
            folders = [own for own in Path(address).absolute().parent.parts if "=" in own]
            return _digest(start, size, file.read(), folders)

    def of(partition: Partition) -> str:
        if isinstance(partition, FilePartition):
            return of_file(partition.address)
        if isinstance(partition, SampledPartition) or not isinstance(partition, LoadedPartition):
            return ""
        if parts.paths:
            return of_file(str(parts.paths[0]))
        spaced = partition.cells.gather_every(1 + partition.size // MARKED_ROWS)
        return _digest(partition.size, spaced.rows())

    return list(map(of, parts.partitions))


def _digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
