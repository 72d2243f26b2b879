"""Tables from OpenML, whose client keeps a cache."""

import polars as pl

from coresift.papers.datasets.catalogue import Entry
from coresift.support.extras import require


def download(name: str, entry: Entry) -> pl.DataFrame:
    """The features, nominal ones as codes in the header's order, and `target`."""
    openml = require("openml", "reproduce")
    try:
        dataset = openml.datasets.get_dataset(entry.source, download_data=True)
        table = dataset.get_data(include_ignore_attribute=entry.target_position is not None)[0]
    # The client passes on the errors of several HTTP, XML and storage libraries.
    except Exception as error:
        raise OSError(
            f"cannot fetch {name} from OpenML (id {entry.source}; {type(error).__name__}). "
            "Without a network, pass a folder of tables as --data-dir"
        ) from error
    target = dataset.default_target_attribute
    columns = [column for column in table.columns if column != target]
    if entry.target_position is not None and table.shape[1] == entry.features + 2:
        target, columns = table.columns[entry.target_position], table.columns[: entry.features]
    if (len(table), len(columns)) != (entry.rows, entry.features):
        raise ValueError(
            f"OpenML's table {entry.source} has {len(table):,} rows and {len(columns):,} features, "
            f"but the paper's {name} has {entry.rows:,} and {entry.features:,}; "
            "pass a folder with the right table as --data-dir"
        )
    features = {}
    for nth, column in enumerate(table[label] for label in columns):
        if column.dtype == "category":
            column = column.cat.codes.where(column.notna())
        features[f"x{nth}"] = column.to_numpy(float)
    return pl.DataFrame({**features, "target": table[target].tolist()})
