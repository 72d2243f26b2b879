"""An Iceberg table's current files, each of which pyiceberg reads where it lies."""

import functools
from dataclasses import dataclass
from typing import Any

import polars as pl

from coresift.files.arrow_types import to_polars
from coresift.files.lake.logged import Logged, LoggedFile, as_path
from coresift.files.lake.stores import s3_settings
from coresift.support.extras import require


@dataclass(frozen=True)
class IcebergFile(LoggedFile):
    metadata: str
    task: Any
    is_sliced = False

    def size(self) -> tuple[int, dict[str, float]]:
        file, columns = self.task.file, _table(self.metadata).schema().fields
        rows = file.record_count
        if self.task.delete_files:
            rows = len(self.read([columns[0].name], slice(None)))
        sizes, count = file.column_sizes or {}, max(file.record_count, 1)
        return rows, {own.name: sizes.get(own.field_id, 0) / count for own in columns}

    def read(self, names: list[str], rows: slice) -> pl.DataFrame:
        table, arrow = _table(self.metadata), require("pyiceberg.io.pyarrow", "iceberg")
        scan = table.scan(selected_fields=tuple(names))
        reader = arrow.ArrowScan(table.metadata, table.io, scan.projection(), scan.row_filter)
        return to_polars(reader.to_table([self.task]))[rows]


def read_iceberg(metadata: str) -> Logged:
    _table.cache_clear()
    table, files = _table(metadata), list[LoggedFile]()
    identity, schema = str(table.metadata.table_uuid), table.schema()
    for task in table.scan().plan_files():
        path, deletes = task.file.file_path, sorted(own.file_path for own in task.delete_files)
        version = f"{identity} {path} {deletes} {schema}"
        files.append(IcebergFile(as_path(path), version, metadata, task))
    columns = to_polars(schema.as_arrow().empty_table()).schema
    return Logged(as_path(table.location()), identity, columns, files)


@functools.lru_cache(1)
def _table(metadata: str) -> Any:
    """Each Dask worker opens it once, with its own credentials."""
    place = {f"s3.{name.replace('_', '-')}": own for name, own in s3_settings(metadata).items()}
    return require("pyiceberg.table", "iceberg").StaticTable.from_metadata(metadata, place)
