"""One set of columns for a stored pool and the batch that follows it."""

from dataclasses import replace

import polars as pl

from coresift.files.lake.columns import has_no_values, shared_schema
from coresift.files.lake.history import History
from coresift.files.lake.partitions import FilePartition, Partition
from coresift.files.lake.parts import Parts
from coresift.files.source import TEXT, Form
from coresift.support.wording import named


def remembered_targets(history: History, batch: Parts) -> list[str]:
    if history.targets or batch.form.targets or not history.batches:
        return list(history.targets or batch.form.targets)
    # The first format's default target is the last of its own columns.
    earlier = history.cells.columns
    is_moved = not batch.in_folders and earlier[-1] != batch.schema.names()[-1]
    return earlier[-1:] if is_moved else []


def with_dates(history: History, batch: Parts) -> History:
    """Formats 1 and 2 held a pandas frame's dates and spans as seconds."""
    if batch.given is None or not history.is_merged:
        return history

    def dated(cells: pl.Series) -> pl.Series:
        dtype = batch.schema.get(cells.name)
        if dtype is None or not (dtype.is_temporal() and cells.dtype.is_float()):
            return cells
        micros = (cells.fill_nan(None) * 1e6).round().cast(pl.Int64)
        if dtype == pl.Time:
            return (micros * 1000).cast(dtype)
        zone = getattr(dtype, "time_zone", None)
        return micros.cast(pl.Duration("us") if dtype == pl.Duration else pl.Datetime("us", zone))

    return replace(history, cells=pl.DataFrame(list(map(dated, history.cells))))


def joined(history: History, batch: Parts, fresh: list[Partition]) -> tuple[History, Parts]:
    """Both with the columns and the form of the two together. `fresh` holds the new rows."""
    form, earlier, later = batch.form, history.cells.schema, pl.Schema(batch.schema)
    if history.cells.is_empty():
        history, earlier = replace(history, cells=pl.DataFrame(schema=later), added=()), later
    elif form.is_typed != history.is_typed:
        text, typed = (named("previous"), batch.name)[:: 1 if form.is_typed else -1]
        raise ValueError(f"the rows of {text} came as text, but those of {typed} did not")
    added = {*history.added, *(later.keys() - earlier.keys())}
    for partition in fresh:
        absent = earlier.keys() - _own_columns(partition, batch) - added
        if absent and not (form.omits_nulls or history.cells.is_empty()):
            raise ValueError(
                f"column {min(absent)!r} is absent from {batch.name}, but not from "
                f"{named('previous')}; a batch may add a column, but not drop one"
            )
        added |= absent
    schema = _shared_schema(history, batch, earlier, later)
    known = history.numbers_as_text
    numbers = [own for own in form.numbers_as_text if own in known or own not in earlier]
    numbers += [own for own in known if own in schema and own not in later]
    form = replace(
        form,
        decimal=form.decimal or history.decimal,
        numbers_as_text=form.numbers_as_text if history.cells.is_empty() else numbers,
        origins=[*form.origins, *history.origins],
    )
    if history.erasures:
        schema, form = _without_erased_levels(history, batch.name, schema, form)
    return replace(history, added=sorted(added)), replace(batch, schema=schema, form=form)


def _own_columns(partition: Partition, batch: Parts) -> set[str]:
    if isinstance(partition, FilePartition):
        return {*partition.outline.schema, *batch.in_folders}
    return set(batch.schema)


def _shared_schema(
    history: History, batch: Parts, earlier: pl.Schema, later: pl.Schema
) -> pl.Schema:
    for name in earlier.keys() & later.keys():
        # The folder month=10 holds a number, but beside month=09 it holds text.
        if name in batch.in_folders and (earlier[name] in TEXT or later[name] in TEXT):
            earlier[name] = later[name] = pl.String()
        elif isinstance(dtype := later[name], pl.Enum) and earlier[name] == pl.Categorical:
            is_known = history.cells[name].cast(pl.String).is_in(dtype.categories.implode())
            earlier[name] = dtype if is_known.all() else earlier[name]

    def is_empty(source: str, name: str) -> bool:
        if source == named("previous"):
            return has_no_values(history.cells[name])
        return all(has_no_values(own.read([name]).to_series()) for own in batch.partitions)

    types = shared_schema({batch.name: later, named("previous"): earlier}, is_empty, True)
    return pl.Schema({name: types[name] for name in [*later, *earlier]})


def _without_erased_levels(
    history: History, name: str, schema: pl.Schema, form: Form
) -> tuple[pl.Schema, Form]:
    """A categorical column lists its unused values too, and they may be those of erased rows."""
    keys = {column for erasure in history.erasures for column in erasure.columns}
    if absent := keys - schema.keys():
        raise ValueError(
            f"rows were erased by the column {min(absent)!r}, which {name} lacks, so they could "
            "not be kept out"
        )
    schema = pl.Schema(schema | {own: pl.String() for own in keys if schema[own] == pl.Enum})
    if not (stored := form.stored):
        return schema, form
    levels = {
        own: values
        for own, values in stored.levels.items()
        if own not in keys and stored.schema.field(own).type.ordered
    }
    return schema, replace(form, stored=replace(stored, levels=levels))
