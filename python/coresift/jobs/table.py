"""From a request to a stored table, the roles of its columns, and the problem that they make."""

import glob
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from coresift.files.labels import target_cells
from coresift.files.memory import TableInMemory
from coresift.files.parts import Parts
from coresift.files.reading import TableFile, read_standard_input
from coresift.files.source import Hints, Source
from coresift.jobs.request import Request, Say
from coresift.kernels.arguments import Floats, Indices
from coresift.problem import Problem
from coresift.problem.features import TableEncoder
from coresift.problem.inputs import Form, Inputs
from coresift.problem.target import Target, Task, read_target, read_weights
from coresift.support.wording import listed

TEXT = (pl.String, pl.Categorical, pl.Enum)
FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Table(NamedTuple):
    source: Source
    problem: Problem
    """The rows that have a target."""
    rows: Indices
    """Where those are in the source."""
    feature_names: list[str]
    target_names: list[str]
    weight_name: str | None

    @property
    def target_name(self) -> str:
        if len(self.target_names) != 1:
            raise ValueError(
                f"this output needs one target, but there are {len(self.target_names)}"
            )
        return self.target_names[0]

    @property
    def n_features(self) -> int:
        return len(self.feature_names) or self.problem.inputs.table.shape[1]


class InputsInParts(Inputs):
    """Features too large to hold, which are read and encoded anew for each set of rows."""

    def __init__(self, load: Callable[[Indices | slice], pl.DataFrame]) -> None:
        super().__init__(None)
        self._load = load

    def read(self, form: Form, rows: Indices | None = None) -> Any:
        if rows is None:
            table = self._load(slice(None))
        else:
            ascending, places = np.unique(rows, return_inverse=True)
            table = self._load(ascending)[places]
        return table if form is None else self.encoder(form).transform(table)

    def _fit(self, encoder: TableEncoder) -> TableEncoder:
        return encoder.fit(self._load(self.typical_rows))


def open_source(tables: Sequence[str], hints: Hints) -> Source:
    if list(tables) == ["-"]:
        return read_standard_input(hints)
    paths, is_one_file = [], len(tables) == 1 and Path(tables[0]).is_file()
    for name in tables:
        if (path := Path(name)).is_dir():
            found = sorted(path.glob("*.parquet"))
        else:
            # Path.glob takes no absolute pattern.
            found = [path] if path.exists() else sorted(map(Path, glob.glob(name, recursive=True)))  # noqa: PTH207
        if not found:
            raise ValueError(f"there is no file {name}" + "/*.parquet" * path.is_dir())
        paths += found
    if is_one_file or (len(paths) == 1 and paths[0].suffix.lower() != ".parquet"):
        return TableFile(paths[0], hints)
    return Parts(list(dict.fromkeys(paths)))


def read_table(
    source: Source, request: Request, task: Task, say: Say, as_given: bool = False
) -> Table:
    """With `as_given`, the features of a table in memory stay in the user's own container."""
    names = source.schema.names()
    group, time, forced = (
        name and _find_column(name, names)
        for name in (request.group, request.time, request.always_keep)
    )
    weight = request.weight_column and _match(request.weight_column, names)
    others = {group, time, forced, weight, *(_find_column(name, names) for name in request.ignore)}
    others.update(source.form.index)
    targets, matrix = _target_names(source, request, others), getattr(source, "matrix", None)
    # Beside a sparse matrix, the other columns only play their roles.
    others.update(targets)
    features = [name for name in names if name not in others and matrix is None]
    if not features and matrix is None:
        beside = f" beside the target {listed(targets)}" * bool(targets)
        raise ValueError(f"no feature columns are left{beside}")
    ys = [target_cells(source, _column(source, name), task) for name in targets]
    known = [_rows_with_target(y, request.drop_missing_target, say) for y in ys]
    rows = reduce(np.intersect1d, known or [np.arange(len(source.values((features or names)[:1])))])
    inputs: Inputs
    if matrix is not None:
        (inputs := Inputs(matrix if len(rows) == matrix.shape[0] else matrix[rows])).check()
    elif isinstance(source, Parts):
        inputs = InputsInParts(lambda own: source.values(features, rows[own]))
    elif as_given and isinstance(source, TableInMemory):
        (inputs := Inputs(source.as_given(features, rows))).check()
    else:
        (inputs := Inputs(source.values(features, rows))).check()
    problem = Problem(
        _read_targets([y[rows] for y in ys], len(rows), task),
        _read_flags(_column(source, forced)[rows]) if forced else np.zeros(len(rows), bool),
        _read_weights(_column(source, weight)[rows]) if weight else None,
        _ranks(_column(source, group)[rows]) if group else None,
        _read_times(_column(source, time)[rows]) if time else None,
        inputs,
        is_one_vector=not request.scale,
    )
    return Table(source, problem, rows, features, targets, weight or request.weight_column)


def _target_names(source: Source, request: Request, taken: set[str | None]) -> list[str]:
    names = source.schema.names()
    if request.no_target:
        if request.target:
            raise ValueError("--target and --no-target exclude each other")
        return []
    last_free = next((name for name in reversed(names) if name not in taken), names[-1])
    wanted = request.target or [source.form.target or last_free]
    return list(dict.fromkeys(_find_column(name, names) for name in wanted))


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


def _read_weights(column: pl.Series) -> Floats | None:
    if not _filled(column, "--weight-column").dtype.is_numeric():
        raise ValueError(
            f"--weight-column {column.name!r} must hold numbers, but has {column[0]!r}"
        )
    return read_weights(column, len(column))


def _read_flags(column: pl.Series) -> np.ndarray:
    words = column.cast(pl.String).str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    if len(strange := column.filter(~words.is_in(list(FLAGS)))):
        raise ValueError(
            f"--always-keep {column.name!r} must hold 1 or 0, true or false, or yes or no, but has "
            f"{strange[0]!r}"
        )
    return words.is_in([word for word in FLAGS if FLAGS[word]]).fill_null(False).to_numpy()


def _read_times(column: pl.Series) -> Indices:
    if _filled(column, "--time").dtype in TEXT:
        raise ValueError(
            f"--time {column.name!r} must hold dates or numbers, but has {column[0]!r}"
        )
    return _ranks(column)


def _read_targets(ys: list[pl.Series], rows: int, task: Task) -> Target:
    if len(ys) == 1:
        return _read_target(ys[0], task)
    return read_target(pl.DataFrame(ys) if ys else None, rows, task)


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
    return Target(classes[labels], labels.astype(np.float64), classes)


def _rows_with_target(column: pl.Series, drop_missing: bool, say: Say) -> Indices:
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
