"""The index that pandas stores with a frame, and the metadata that describes it."""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa

from coresift.files.source import Form

# What an index without a name is called in Parquet, or after pandas has read its own CSV.
UNNAMED = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)*")


def index_columns(schema: pa.Schema) -> list[str]:
    described = _described(schema).get("index_columns", [])
    return [name for name in schema.names if name in described or UNNAMED.fullmatch(name)]


def with_range_as_column(table: pa.Table) -> pa.Table:
    """pandas stores evenly spaced labels as their range, which no longer fits once rows are gone.

    Plain positions from 0 are no labels, and stay out.
    """
    pandas = _described(table.schema)
    match pandas.get("index_columns"):
        case [{"name": name, "start": int(start), "stop": int(stop), "step": int(step)}] if (
            name,
            start,
            step,
        ) != (None, 0, 1) and len(range(start, stop, step)) == len(table):
            is_free = isinstance(name, str) and name not in table.column_names
            field = name if is_free else "__index_level_0__"
            pandas["index_columns"] = [field]
            pandas["columns"] = [*pandas.get("columns", []), _entry(name, field)]
            table = table.append_column(field, pa.array(np.arange(start, stop, step)))
            metadata = table.schema.metadata | {b"pandas": json.dumps(pandas)}
            return table.replace_schema_metadata(metadata)
    return table


def metadata_for(names: list[str], unchanged: set[str], form: Form) -> dict[bytes, Any]:
    """The input's metadata, as far as it is true of a table with these columns."""
    schema = form.stored.schema if form.stored else pa.schema([])
    metadata, pandas = dict(schema.metadata or {}), _described(schema)
    if unchanged != set(names) or names != schema.names:
        # Spark and Hugging Face trust their own list of the columns, and would miss a new one.
        metadata.pop(b"org.apache.spark.sql.parquet.row.metadata", None)
        metadata.pop(b"huggingface", None)
    if pandas:
        pandas["index_columns"] = [own for own in pandas.get("index_columns", []) if own in names]
        pandas["columns"] = [
            own for own in pandas.get("columns", []) if own.get("field_name") in unchanged
        ] + [_entry(own, own) for own in pandas["index_columns"] if own not in unchanged]
    elif unnamed := [
        own
        for own, written in zip(names, form.header or [], strict=False)
        if not written and own in form.index
    ]:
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
