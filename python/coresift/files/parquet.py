"""One Parquet file."""

from pathlib import Path

import polars as pl

from coresift.support.memory import check_cells


def scan_parquet(path: Path) -> pl.LazyFrame:
    """Brackets or ``key=value`` in a file's path mean nothing here."""
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def measure_parquet(path: Path) -> tuple[pl.Schema, int]:
    """Its columns and its number of rows, from the footer alone."""
    scan = scan_parquet(path)
    return scan.collect_schema(), scan.select(pl.len()).collect().item()


def read_parquet(path: Path) -> pl.DataFrame:
    schema, rows = measure_parquet(path)
    advice = "put it in a folder and pass that, so that it is read in parts"
    check_cells(rows, len(schema), 8, advice)
    return scan_parquet(path).collect()
