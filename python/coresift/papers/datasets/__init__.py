"""The papers' data sets, by name."""

import glob
import os
import warnings
from pathlib import Path

import polars as pl

from coresift.papers.datasets.catalogue import BY_TASK
from coresift.papers.datasets.dataset import Dataset, from_frame
from coresift.papers.datasets.download import download
from coresift.papers.datasets.synthetic import GENERATORS
from coresift.support.silence import no_warnings
from coresift.support.wording import named


def load_dataset(name: str, *, data_dir: str | os.PathLike[str] | None = None) -> Dataset:
    """Load one of the two papers' data sets, prepared as they prepared it.

    Parameters
    ----------
    name : str
        Its name in the papers, such as "concrete", "keijzer-6" or "credit-g".
    data_dir : path, optional
        A folder with ``regression/NAME.parquet`` or ``classification/NAME.parquet``, which may also
        be a table of your own. By default the table comes from OpenML, which needs the
        ``reproduce`` extra.

    Returns
    -------
    dataset
        With ``name``, ``X`` (nominal features as codes, and missing cells filled), ``y``, and
        ``splits``, each fold's training rows and test rows.

    Examples
    --------
    >>> dataset = load_dataset("keijzer-6")
    >>> [len(rows) for rows in dataset.splits[0]]
    [50, 120]
    """
    return load(name, list(BY_TASK), data_dir)


def paper_names(task: str) -> list[str]:
    return sorted([*BY_TASK[task], *GENERATORS]) if task == "regression" else list(BY_TASK[task])


def load(name: str, tasks: list[str], data_dir: str | os.PathLike[str] | None) -> Dataset:
    folder = None if data_dir is None else Path(data_dir)
    if folder is not None and not folder.is_dir():
        raise ValueError(f"{named('data_dir')} {folder} is not a folder")
    if name in GENERATORS and "regression" in tasks:
        return GENERATORS[name]()
    for task in tasks:
        table = None if folder is None else _read(folder / task, name, task)
        if table is None and (entry := BY_TASK[task].get(name)):
            wanted = (
                f"{task}/{name}.parquet with {entry.rows:,} rows, {entry.features} features and "
                "a column 'target'"
            )
            if isinstance(entry.source, str):
                raise ValueError(
                    f"{name} has no OpenML id: {entry.source}. "
                    f"Pass a {named('data_dir')} that holds {wanted}"
                )
            if folder is not None:
                raise ValueError(f"{named('data_dir')} {folder} lacks {wanted}")
            table = download(name, entry)
        if table is not None:
            # Some tables have a class with fewer rows than there are folds.
            with no_warnings():
                return from_frame(name, table, task)
    known = ", ".join(name for task in tasks for name in paper_names(task))
    raise ValueError(f"there is no data set {name!r}; the names are {known}")


def _read(folder: Path, name: str, task: str) -> pl.DataFrame | None:
    entry = BY_TASK[task].get(name)
    # NAME-1234.parquet is a copy that has only so many of the rows.
    parts = sorted(folder.glob(f"{glob.escape(name)}-[0-9]*.parquet")) if entry else []
    path = next((path for path in [folder / f"{name}.parquet", *parts] if path.is_file()), None)
    if path is None:
        return None
    try:
        table = pl.read_parquet(path, glob=False)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"cannot read {path}: {error}") from None
    shape = len(table), len(set(table.columns) - {"target", "fold"})
    if entry and shape != entry[:2]:
        warnings.warn(
            f"{path} has {shape[0]:,} rows and {shape[1]:,} features, but the paper's table has "
            f"{entry.rows:,} and {entry.features:,}",
            stacklevel=2,
        )
    return table
