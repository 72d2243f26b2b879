"""What a growing table carries from one selection to the next: a pool of its earlier rows."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import polars as pl

from coresift.files.lake.addresses import reading
from coresift.files.lake.columns import TEXT, has_no_values, shared_schema
from coresift.files.lake.marks import first_format_marks, is_first_format, marks_of
from coresift.files.lake.partitions import (
    Draws,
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
FORMAT_VERSION, DESCRIPTION_KEY = 2, "coresift.previous"
DRAW_COLUMNS = [f"(coresift {own})" for own in ("position", "lot", "chance", "stands for")]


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
    targets: Sequence[str] = ()
    """The first format has none."""

    @classmethod
    def of(cls, parts: Parts, draws: Draws, targets: list[str]) -> Self:
        columns = map(pl.Series, DRAW_COLUMNS, draws)
        cells = parts.load(parts.schema.names(), draws.positions).with_columns(columns)
        marks, form = list(parts.marks or dict.fromkeys(marks_of(parts.partitions))), parts.form
        return cls(
            cells, parts.size, marks, form.is_typed, form.decimal, form.numbers_as_text, targets
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file, reading(str(path)):
            metadata = pl.read_parquet_metadata(path) if file.read(4) == b"PAR1" else {}
            if DESCRIPTION_KEY not in metadata:
                raise ValueError(
                    f"{path} was not written by {named('previous')}. Kept rows alone are a biased "
                    f"sample, so {named('previous')} stores more: name a new file, on the first "
                    "batch and on each later one"
                )
            description = json.loads(metadata[DESCRIPTION_KEY])
            if (version := description.pop("version")) not in (1, FORMAT_VERSION):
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
        start, known, marks = self.rows, set(self.marks), marks_of(batch.partitions)
        has_old_marks = any(map(is_first_format, known))
        olds = first_format_marks(batch.partitions) if has_old_marks else marks
        for partition, mark, old in zip(batch.partitions, marks, olds, strict=True):
            if known.isdisjoint((mark, old)):
                partitions.append(replace(partition, start=start, schema=schema))
                start += partition.size
        # An old mark gives way to the new one, which also sees a change in a file's middle.
        marks = sorted(known.difference(olds).union(marks))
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
            # The first format's default target is the last of its own columns.
            targets=self.targets or batch.form.targets or self._last_column(batch),
        )
        return replace(batch, schema=schema, form=form, partitions=partitions, marks=marks)

    def _last_column(self, batch: Parts) -> list[str]:
        earlier = self.cells.drop(DRAW_COLUMNS).columns
        is_moved = not batch.in_folders and earlier[-1] != batch.schema.names()[-1]
        return earlier[-1:] if is_moved else []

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

        schemas = {batch.name: later, named("previous"): earlier}
        types = shared_schema(schemas, is_empty, batch.form.omits_nulls)
        return pl.Schema({name: types[name] for name in [*later, *earlier]})


def as_parts(source: Source, hints: Hints, readers: Readers) -> Parts:
    if isinstance(source, Parts):
        return source
    if source.matrix is not None:
        raise ValueError(f"{named('previous')} cannot store sparse features")
    cells = cast(LoadedTable, source).stored_cells
    partition = LoadedPartition(
        0, len(cells), source.schema, cells, file=getattr(source, "file", None)
    )
    parts = Parts(
        source.name, source.paths, source.schema, source.form, hints, [partition], readers
    )
    return replace(parts, given=getattr(source, "given", None))
