"""The index that pandas stores with a frame, and the metadata that describes it."""

import json
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coresift.files.source import Form

# What an index without a name is called in Parquet, or after pandas has read its own CSV.
UNNAMED = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)*")


def index_columns(schema: pa.Schema) -> list[str]:
    described = _described(schema).get("index_columns", [])
    return [name for name in schema.names if name in described or UNNAMED.fullmatch(name)]


class RowLabels(NamedTuple):
    """pandas stores evenly spaced labels as their range, which no longer fits kept rows."""

    name: Any
    field: str
    values: range

    def are_positions(self, start: int) -> bool:
        """Plain positions are no labels."""
        return self.name is None and (self.values.start, self.values.step) == (start, 1)

    def of(self, rows: slice) -> np.ndarray:
        values = self.values[rows]
        return np.arange(values.start, values.stop, values.step)

    def added_to(self, table: pa.Table, rows: slice) -> pa.Table:
        pandas = _described(table.schema)
        pandas["index_columns"] = [self.field]
        pandas["columns"] = [*pandas.get("columns", []), _entry(self.name, self.field)]
        table = table.append_column(self.field, pa.array(self.of(rows)))
        metadata = table.schema.metadata | {b"pandas": json.dumps(pandas)}
        return table.replace_schema_metadata(metadata)


def row_labels(schema: pa.Schema, rows: int) -> RowLabels | None:
    match _described(schema).get("index_columns"):
        case [{"name": name, "start": int(start), "stop": int(stop), "step": int(step)}] if step:
            if len(values := range(start, stop, step)) == rows:
                is_free = isinstance(name, str) and name not in schema.names
                return RowLabels(name, name if is_free else "__index_level_0__", values)
    return None


def with_range_as_column(table: pa.Table) -> pa.Table:
    labels = row_labels(table.schema, len(table))
    return table if not labels or labels.are_positions(0) else labels.added_to(table, slice(None))


def metadata_for(names: list[str], unchanged: set[str], form: Form) -> dict[bytes, Any]:
    """The input's metadata, as far as it is true of a table with these columns."""
    schema = form.stored.schema if form.stored else pa.schema([])
    metadata, pandas = dict(schema.metadata or {}), _described(schema)
    if unchanged != set(names) or names != schema.names:
        # Spark and Hugging Face trust their own list of the columns, and would miss a new one.
        metadata.pop(b"org.apache.spark.sql.parquet.row.metadata", None)
        metadata.pop(b"huggingface", None)
    written = zip(names, form.header or [], strict=False)
    if pandas:
        index = [own for own in pandas.get("index_columns", []) if own in names]
        entries = [own for own in pandas.get("columns", []) if own.get("field_name") in unchanged]
        entries += [_entry(own, own) for own in index if own not in unchanged]
        pandas |= {"index_columns": index, "columns": entries}
    elif unnamed := [own for own, name in written if not name and own in form.index]:
        entries = [_entry(None, own) for own in unnamed]
        pandas = {"index_columns": unnamed, "column_indexes": [], "columns": entries}
    return metadata | {b"pandas": json.dumps(pandas)} if pandas else metadata


def _described(schema: pa.Schema) -> dict[str, Any]:
    try:
        pandas = schema.pandas_metadata
    except ValueError:
        return {}
    return pandas if isinstance(pandas, dict) else {}


def _entry(name: Any, field: str) -> dict[str, Any]:
    """With "object" for its types, pandas takes them from the column."""
    kinds = {"pandas_type": "object", "numpy_type": "object", "metadata": None}
    return {"name": name, "field_name": field, **kinds}
