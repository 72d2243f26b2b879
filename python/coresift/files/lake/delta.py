"""A Delta table's current files. deltalake reads the log, and each file is read where it lies."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl
import pyarrow as pa

from coresift.files.arrow_types import to_polars
from coresift.files.lake.logged import Logged, LoggedFile, as_path
from coresift.files.lake.storage import File
from coresift.files.lake.stores import allows_http, s3_settings
from coresift.files.parquet import ParquetFile
from coresift.support.extras import require

# A feature that is not among these may change what the files mean.
FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint"}
FEATURES |= {"vacuumProtocolCheck", "variantType", "variantType-preview"}
PHYSICAL_NAME, COLUMN_ID = "delta.columnMapping.physicalName", b"delta.columnMapping.id"


@dataclass(frozen=True)
class DeltaFile(LoggedFile):
    schema: pa.Schema
    physical: pa.Schema
    """The same columns under the names that they have in the files."""
    partition: dict[str, pa.Array]
    """The one value of each column that only the log holds."""
    deleted: np.ndarray
    """The positions of the rows that its deletion vector removes."""

    def size(self) -> tuple[int, dict[str, float]]:
        with File.at(self.address).opened() as stream:
            file = ParquetFile(stream)
            self._check_ids(file.schema)
            sizes = file.cell_bytes()
        names = zip(self.schema.names, self.physical.names, strict=True)
        return file.rows - len(self.deleted), {name: sizes.get(own, 0) for name, own in names}

    def read(self, names: list[str], rows: slice) -> pl.DataFrame:
        places = np.arange(rows.start, rows.stop)
        places += np.searchsorted(self.deleted - np.arange(len(self.deleted)), places, "right")
        fields = {own: self.physical.field(self.schema.names.index(own)) for own in names}
        with File.at(self.address).opened() as stream:
            file, span = ParquetFile(stream), slice(int(places[0]), int(places[-1]) + 1)
            wanted = [own.name for own in fields.values() if own.name in file.schema.names]
            table = file.read_rows(wanted, span, []) if wanted else pa.table({})
        if wanted and len(self.deleted):
            table = table.take(places - span.start)
        columns = {}
        for name, field in fields.items():
            if name in self.partition:
                cells = pa.repeat(self.partition[name][0], len(places))
            elif field.name in wanted:
                cells = table[field.name].combine_chunks()
            else:
                # The column was added after the file was written.
                cells = pa.nulls(len(places), field.type)
            columns[name] = cells.cast(field.type).view(self.schema.field(name).type)
        return to_polars(pa.table(columns))

    def _check_ids(self, stored: pa.Schema) -> None:
        """Columns are found by name, which would silently miss those that only an id tells."""
        names = {own.metadata.get(COLUMN_ID): own.name for own in self.physical if own.metadata}
        for field in stored:
            number = (field.metadata or {}).get(b"PARQUET:field_id")
            if number and names.get(number, field.name) != field.name:
                raise OSError(f"only an id tells which column {field.name!r} is; rewrite the table")


def read_delta(address: str) -> Logged:
    deltalake = require("deltalake", "delta")
    settings = s3_settings(address)
    table = deltalake.DeltaTable(address, storage_options=settings | allows_http(settings))
    if unknown := set(table.protocol().reader_features or ()) - FEATURES:
        raise OSError(f"it needs the Delta feature {min(unknown)}, which coresift does not read")
    schema, physical = pa.schema(table.schema().to_arrow()), json.loads(table.schema().to_json())
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        physical = _with_physical_names(physical)
    physical = pa.schema(deltalake.Schema.from_json(json.dumps(physical)).to_arrow())
    actions, deleted = pa.table(table.get_add_actions(flatten=True)), dict(_deleted_rows(table))
    files: list[LoggedFile] = []
    root, identity = as_path(unquote(table.table_uri)).rstrip("/"), table.metadata().id
    for nth, path in enumerate(map(unquote, actions["path"].to_pylist())):
        values = {
            name: pa.array([actions[f"partition.{name}"][nth]])
            for name in table.metadata().partition_columns
        }
        # A shallow clone's files lie in another table.
        place = as_path(path) if ":/" in path else f"{root}/{path}"
        gone = deleted.pop(place, np.empty(0, np.intp))
        version = f"{identity} {path} {hashlib.sha256(gone.tobytes()).hexdigest()} {schema.names}"
        version += f" {physical.names}"
        files.append(DeltaFile(place, version, schema, physical, values, gone))
    if deleted:
        raise OSError(f"rows are deleted from {min(deleted)}, which is not among its files")
    return Logged(root, identity, to_polars(schema.empty_table()).schema, files)


def _deleted_rows(table: Any) -> Iterator[tuple[str, np.ndarray]]:
    if "deletionVectors" in (table.protocol().reader_features or ()):
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
            for path, kept in zip(batch["filepath"], batch["selection_vector"], strict=True):
                is_kept = kept.values.to_numpy(zero_copy_only=False)
                yield as_path(unquote(path.as_py())), np.flatnonzero(~is_kept)


def _with_physical_names(described: Any) -> Any:
    if isinstance(described, list):
        return list(map(_with_physical_names, described))
    if not isinstance(described, dict):
        return described
    renamed = {key: _with_physical_names(own) for key, own in described.items()}
    physical = described.get("metadata", {}).get(PHYSICAL_NAME)
    return renamed | {"name": physical} if physical else renamed
