"""From a command's options to a table, its target and the roles of its columns."""

import glob
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import polars as pl

from coresift.cli.console import listed, say
from coresift.files.parts import Parts
from coresift.files.reading import TableFile
from coresift.files.source import Hints, Source
from coresift.kernels.arguments import Floats, Indices
from coresift.tables.target import Target, Task, read_target, read_weights

TEXT = (pl.String, pl.Categorical, pl.Enum)


@dataclass(frozen=True)
class Problem:
    """Positions are among the rows that have a target."""

    source: Source
    feature_names: list[str]
    target_name: str
    rows: Indices
    """Where those rows are in the source."""
    target: Target
    groups: Indices | None = None
    times: Indices | None = None
    weights: Floats | None = None
    weight_name: str | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def features(self, positions: Indices) -> pl.DataFrame:
        return self.source.values(self.feature_names, self.rows[positions])


def open_source(options: Namespace) -> Source:
    paths, is_one_file = [], len(options.tables) == 1 and Path(options.tables[0]).is_file()
    for name in options.tables:
        if (path := Path(name)).is_dir():
            found = sorted(path.glob("*.parquet"))
        else:
            # Path.glob takes no absolute pattern.
            found = [path] if path.exists() else sorted(map(Path, glob.glob(name, recursive=True)))  # noqa: PTH207
        if not found:
            raise ValueError(f"there is no file {name}" + "/*.parquet" * path.is_dir())
        paths += found
    if is_one_file or (len(paths) == 1 and paths[0].suffix.lower() != ".parquet"):
        hints = {field.name: getattr(options, field.name) for field in fields(Hints)}
        return TableFile(paths[0], Hints(**hints))
    return Parts(list(dict.fromkeys(paths)))


def read_problem(source: Source, options: Namespace, weight_option: str | None = None) -> Problem:
    names = source.schema.names()
    group = options.group and _find_column(options.group, names)
    time = options.time and _find_column(options.time, names)
    weight = weight_option and _match(weight_option, names)
    others = {group, time, weight, *(_find_column(name, names) for name in options.ignore)}
    last_free = next((name for name in reversed(names) if name not in others), names[-1])
    target = _find_column(options.target or source.form.target or last_free, names)
    features = [name for name in names if name != target and name not in others]
    if not features:
        raise ValueError(f"no feature columns are left beside the target {target!r}")
    y = _column(source, target)
    rows = _rows_with_target(y, options.drop_missing_target)
    weights = None
    if weight:
        column = _filled(_column(source, weight)[rows], "--weight-column")
        if not column.dtype.is_numeric():
            raise ValueError(f"--weight-column {weight!r} must hold numbers, but has {column[0]!r}")
        weights = read_weights(column, len(rows))
    return Problem(
        source,
        features,
        target,
        rows,
        _read_target(y[rows], options.task),
        _ranks(_column(source, group)[rows]) if group else None,
        _read_times(_column(source, time)[rows]) if time else None,
        weights,
        weight or weight_option,
    )


def _find_column(wanted: str, names: Sequence[str]) -> str:
    if (name := _match(wanted, names)) is None:
        raise ValueError(f"there is no column {wanted!r}; the columns are {listed(names)}")
    return name


def _match(wanted: str, names: Sequence[str]) -> str | None:
    if wanted in names:
        return wanted
    similar = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if len(similar) > 1:
        raise ValueError(
            f"{wanted!r} could be any of the columns {listed(similar)}; spell it exactly"
        )
    return next(iter(similar), None)


def _column(source: Source, name: str) -> pl.Series:
    column = source.values([name]).to_series()
    return column.fill_nan(None) if column.dtype.is_float() else column


def _filled(column: pl.Series, option: str) -> pl.Series:
    if column.null_count():
        raise ValueError(f"{option} {column.name!r} is missing in {column.null_count():,} rows")
    return column


def _ranks(column: pl.Series) -> Indices:
    """Equal cells get equal numbers, in the cells' order, from 0."""
    column = column.cast(pl.String) if column.dtype in TEXT else column
    ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    return ranks - ranks.min()


def _read_times(column: pl.Series) -> Indices:
    if _filled(column, "--time").dtype in TEXT:
        raise ValueError(
            f"--time {column.name!r} must hold dates or numbers, but has {column[0]!r}"
        )
    return _ranks(column)


def _read_target(y: pl.Series, task: Task) -> Target:
    if y.dtype not in TEXT:
        return read_target(y, len(y), task)
    if task == "regression":
        # A nominal column of an ARFF file may hold numbers.
        numbers = y.cast(pl.String).cast(pl.Float64, strict=False)
        if len(words := y.filter(numbers.is_null())):
            raise ValueError(
                f"regression needs numbers, but the target {y.name!r} holds text such as "
                f"{words[0]!r}"
            )
        return read_target(numbers, len(y), task)
    # Through polars, because millions of Python strings would not fit in memory.
    labels, classes = _ranks(y), y.cast(pl.String).unique().sort().to_numpy()
    if task == "auto" and len(classes) > max(100, len(y) / 2):
        raise ValueError(
            f"the target {y.name!r} has {len(classes):,} different texts in {len(y):,} rows, like "
            "an identifier; choose another with --target, or pass --task classification"
        )
    return Target(classes[labels], labels.astype(np.float64), len(classes))


def _rows_with_target(column: pl.Series, drop_missing: bool) -> Indices:
    missing = column.is_null().to_numpy()
    if missing.any():
        problem = (
            f"the target {column.name!r} is missing in {missing.sum():,} of {len(column):,} rows"
        )
        if missing.all():
            raise ValueError(f"{problem}; choose another with --target")
        if not drop_missing:
            raise ValueError(
                f"{problem}, first in data row {missing.argmax() + 1}; "
                "--drop-missing-target leaves those rows out"
            )
        say(f"Left out: {problem}.")
    return np.flatnonzero(~missing)
