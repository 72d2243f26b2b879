"""Tables from OpenML, whose client keeps a cache."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from coresift.papers.datasets.catalogue import Original
from coresift.support.extras import require
from coresift.support.wording import option


def download(name: str, entry: Original) -> pl.DataFrame:
    """The features, nominal ones as codes in the header's order, and `target`."""
    # The client trusts its cache, where a damaged file fails to load or has lost rows.
    with suppress(ValueError):
        return _read(_fetch(name, entry, afresh=False), name, entry)
    return _read(_fetch(name, entry, afresh=True), name, entry)


def _fetch(name: str, entry: Original, afresh: bool) -> Any:
    datasets = require("openml", "reproduce").datasets
    try:
        return datasets.get_dataset(entry.source, download_data=True, force_refresh_cache=afresh)
    # The client passes on the errors of several HTTP, XML and storage libraries.
    except Exception as error:
        raise OSError(
            f"cannot fetch {name} from OpenML (id {entry.source}; {type(error).__name__}). "
            f"Without a network, pass a folder of tables as {option('data_dir')}"
        ) from error


def _read(dataset: Any, name: str, entry: Original) -> pl.DataFrame:
    try:
        table = dataset.get_data(include_ignore_attribute=entry.target_position is not None)[0]
    # It passes on those of pickle, pandas and two formats' readers too.
    except Exception as error:
        raise ValueError(
            f"OpenML's file for {name} (id {entry.source}) cannot be read; "
            f"pass a folder with the table as {option('data_dir')}"
        ) from error
    target = dataset.default_target_attribute
    columns = [column for column in table.columns if column != target]
    if entry.target_position is not None and table.shape[1] == entry.features + 2:
        target, columns = table.columns[entry.target_position], table.columns[: entry.features]
    if (len(table), len(columns)) != (entry.rows, entry.features):
        raise ValueError(
            f"OpenML's table {entry.source} has {len(table):,} rows and {len(columns):,} features, "
            f"but the paper's {name} has {entry.rows:,} and {entry.features:,}; "
            f"pass a folder with the right table as {option('data_dir')}"
        )
    features = {f"x{nth}": _numbers(table[label]) for nth, label in enumerate(columns)}
    return pl.DataFrame({**features, "target": table[target].tolist()})


def _numbers(column: Any) -> np.ndarray:
    # A Parquet file may hold a nominal column as plain text, which is then coded in sorted order.
    if column.dtype.kind == "O":
        column = column.astype("category").cat.codes.where(column.notna())
    return column.to_numpy(float, na_value=np.nan)
