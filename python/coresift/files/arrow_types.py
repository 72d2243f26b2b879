"""Arrow's types as types that polars holds, and back again with nothing lost."""

import re
import uuid
from collections import Counter

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from coresift.files.names import given_name, inner_name
from coresift.files.pandas_index import index_columns, metadata_for
from coresift.files.source import Form, Stored

OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)")
MOST_POLARS_DIGITS = 38
EXTENSION_NAME = b"ARROW:extension:name"


def to_polars(table: pa.Table) -> pl.DataFrame:
    """An extension type becomes what it is stored as, and a fixed offset becomes UTC."""
    if repeated := [name for name, count in Counter(table.column_names).items() if count > 1]:
        raise ValueError(f"it has two columns named {repeated[0]!r}; name each column once")
    # polars keeps its enums in a field's metadata, where it would also find extension types.
    fields = [
        pa.field(own.name, plain_type(own.type, own.name), metadata=_polars_metadata(own))
        for own in table.schema
    ]
    columns = [_cast(column, own.type) for column, own in zip(table.columns, fields, strict=True)]
    plain = pa.Table.from_arrays(columns, schema=pa.schema(fields))
    return pl.DataFrame(_with_inner_names(plain))


def plain_type(kind: pa.DataType, name: str) -> pa.DataType:
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type, name)
    if types.is_timestamp(kind) and OFFSET.fullmatch(kind.tz or ""):
        return pa.timestamp(kind.unit, "UTC")
    if types.is_decimal(kind):
        fits = 0 <= kind.scale <= kind.precision <= MOST_POLARS_DIGITS
        return pa.decimal128(kind.precision, kind.scale) if fits else pa.large_string()
    if types.is_float16(kind):
        return pa.float32()
    if types.is_date64(kind):
        return pa.date32()
    if types.is_dictionary(kind):
        return kind if _is_text(kind.value_type) else plain_type(kind.value_type, name)
    if types.is_struct(kind):
        return pa.struct([(own.name, plain_type(own.type, name)) for own in kind])
    if types.is_map(kind):
        return pa.map_(plain_type(kind.key_type, name), plain_type(kind.item_type, name))
    if types.is_fixed_size_list(kind):
        return pa.list_(plain_type(kind.value_type, name), kind.list_size)
    if types.is_list(kind) or types.is_large_list(kind):
        return pa.large_list(plain_type(kind.value_type, name))
    if types.is_nested(kind) or types.is_interval(kind) or types.is_run_end_encoded(kind):
        raise ValueError(f"column {name!r} has the type {kind}, which coresift does not read")
    return kind


def form_of(table: pa.Table) -> Form:
    """What `to_arrow` needs to restore the table's types. An empty table will do."""
    dtypes, table = to_polars(table.slice(0, 0)).schema, _with_inner_names(table)
    levels = {
        own.name: pa.chunked_array([chunk.dictionary for chunk in column.chunks]).unique()
        for own, column in zip(table.schema, table.columns, strict=True)
        if pa.types.is_dictionary(own.type) and column.num_chunks
    }
    stored = Stored(table.schema, dtypes, levels)
    return Form(is_typed=True, index=index_columns(table.schema), stored=stored)


def to_arrow(frame: pl.DataFrame, form: Form) -> pa.Table:
    """Each column that still has the type it was read with gets back the one it was stored with."""
    table, stored = frame.to_arrow(), form.stored
    fields, columns, unchanged = list(table.schema), table.columns, set()
    for nth, (name, dtype) in enumerate(frame.schema.items()):
        if stored and stored.dtypes.get(name) == dtype:
            field = stored.schema.field(name)
            # The stored types are one part's, which another part's cells need not fit.
            if (cells := _restore(columns[nth], field.type, stored.levels.get(name))) is not None:
                is_nullable = field.nullable or cells.null_count > 0
                fields[nth] = field.with_type(cells.type).with_nullable(is_nullable)
                columns[nth] = cells
                unchanged.add(name)
    fields = [own.with_name(given_name(own.name)) for own in fields]
    schema = pa.schema(fields, metadata_for(frame.columns, unchanged, form))
    return pa.Table.from_arrays(columns, schema=schema)


def spelled_out(frame: pl.DataFrame, form: Form) -> pl.DataFrame:
    """For text and workbooks: UUIDs, endless dates, and moments at the offset they came with."""
    columns = []
    for own in form.stored.schema if form.stored else []:
        if own.name not in frame.schema:
            continue
        if extension_name(own) == "arrow.uuid":
            cells = [cell and str(uuid.UUID(bytes=cell)) for cell in frame[own.name]]
            columns.append(pl.Series(own.name, cells, pl.String))
        elif (is_endless := endless(column := frame[own.name])) is not None:
            sign = pl.when(column.to_physical() > 0).then(pl.lit("")).otherwise(pl.lit("-"))
            spelled = pl.when(~is_endless).then(column).dt.to_string("iso:strict")
            spelled = pl.when(is_endless).then(sign + "infinity").otherwise(spelled)
            columns.append(pl.select(spelled.alias(own.name)).to_series())
        elif pa.types.is_timestamp(own.type) and (offset := OFFSET.fullmatch(own.type.tz or "")):
            local = frame[own.name].dt.offset_by("{}{}h{}m".format(*offset.groups()).lstrip("+"))
            columns.append(local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") + own.type.tz)
    return frame.with_columns(columns)


def endless(column: pl.Series) -> pl.Series | None:
    """Where a database's 'infinity' stands among dates, if anywhere. polars cannot spell it."""
    if column.dtype not in (pl.Date, pl.Datetime):
        return None
    largest = 2**31 - 1 if column.dtype == pl.Date else 2**63 - 1
    is_endless = (column.to_physical() >= largest) | (column.to_physical() <= -largest)
    return is_endless if is_endless.any() else None


def extension_name(field: pa.Field) -> str:
    """An extension that no imported library has registered is named only in the metadata."""
    unknown = (field.metadata or {}).get(EXTENSION_NAME, b"").decode()
    return getattr(field.type, "extension_name", unknown)


def _with_inner_names(table: pa.Table) -> pa.Table:
    fields = [own.with_name(inner_name(own.name)) for own in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, table.schema.metadata))


def _restore(
    column: pa.ChunkedArray, kind: pa.DataType, levels: pa.Array | None
) -> pa.ChunkedArray | None:
    """None if that would alter a cell."""
    if not pa.types.is_dictionary(kind):
        try:
            cells = _cast(column, kind)
        except pa.ArrowInvalid:
            return None
        # Unlike other casts, this one rounds without a word.
        may_round = "halffloat" in str(kind)
        is_rounded = may_round and not pl.Series(cells.cast(column.type)).equals(pl.Series(column))
        return None if is_rounded else cells
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    # Arrow's lookups take no views.
    looked_up = pa.large_string() if _is_text(kind.value_type) else kind.value_type
    cells = column.cast(looked_up).combine_chunks()
    known = [] if levels is None else [levels.cast(looked_up)]
    levels = pa.chunked_array([*known, cells]).unique().drop_null()
    codes = pc.index_in(cells, levels)
    if len(levels) <= 2 ** (kind.index_type.bit_width - 1):
        codes = codes.cast(kind.index_type)
    levels = levels.cast(kind.value_type)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, levels, ordered=kind.ordered)])


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return column if column.type == kind else column.cast(kind)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _polars_metadata(field: pa.Field) -> dict[bytes, bytes]:
    return {key: own for key, own in (field.metadata or {}).items() if key.startswith(b"_PL_")}
