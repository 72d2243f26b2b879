"""Batches and runs for the tests of a stored pool."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from coresift import select

FIXTURES = Path(__file__).parent / "fixtures"


QUICK = {"target": "y", "method": "random", "model": "ridge", "holdout": 0, "n_jobs": 1}


def people(start, count, day=0):
    numbers = np.arange(start, start + count)
    return pl.DataFrame(
        {
            "email": [f"person{own}@example.org" for own in numbers],
            "day": np.broadcast_to(day, count).astype(np.int64),
            "x": np.sin(numbers),
            "y": numbers % 3 // 2,
        }
    )


def run(table, previous, **options):
    return select(table, previous=previous, **QUICK | {"keep": 2} | options)


def total(table, previous, **options):
    return run(table, previous, **options).to_dict()["input"]["rows"]


def all_text(path):
    """Its bytes, and its cells and dictionaries, which compression would hide."""
    return path.read_bytes().decode("latin-1") + str(pq.read_table(path).to_pydict())


def dated(start, count):
    days = pl.date(2020, 1, 1) + pl.duration(days="day")
    return people(start, count, np.arange(start, start + count)).with_columns(day=days)
