"""Which column is what."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from coresift.files.names import inner_name
from coresift.files.source import Source
from coresift.jobs.request import Request
from coresift.support.wording import listed, option

FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class Roles(NamedTuple):
    features: list[str]
    targets: list[str]
    group: str | None
    time: str | None
    always_keep: str | None
    weight: str | None
    by: str | None = None
    """It stays a feature."""

    def used(self, names: list[str]) -> list[str]:
        wanted = {*self.features, *self.targets, *self[2:]}
        return [name for name in names if name in wanted]


def find_roles(source: Source, request: Request) -> Roles:
    names = source.schema.names()
    group, time, forced, by = (
        name and find_column(name, names)
        for name in (request.group, request.time, request.always_keep, request.by)
    )
    weight = request.weight_column and match_column(request.weight_column, names)
    others = {group, time, forced, weight, *(find_column(name, names) for name in request.ignore)}
    others.update(source.form.index)
    others.update(targets := _target_names(source, request, others))
    # Beside a sparse matrix, the other columns only play their roles.
    features = [name for name in names if name not in others and source.matrix is None]
    if not features and source.matrix is None:
        beside = f" beside the target {listed(targets)}" * bool(targets)
        raise ValueError(f"no feature columns are left{beside}")
    return Roles(features, targets, group, time, forced, weight, by)


def _target_names(source: Source, request: Request, taken: set[str | None]) -> list[str]:
    names = source.schema.names()
    if request.no_target:
        if request.target:
            raise ValueError(f"{option('target')} and {option('target', False)} exclude each other")
        return []
    taken = taken.union(source.appended)
    last_free = next((name for name in reversed(names) if name not in taken), names[-1])
    wanted = request.target or source.form.targets or [last_free]
    return list(dict.fromkeys(find_column(name, names) for name in wanted))


def find_column(wanted: str, names: Sequence[str]) -> str:
    if (name := match_column(wanted, names)) is None:
        raise ValueError(f"there is no column {wanted!r}; the columns are {listed(names)}")
    return name


def match_column(wanted: str, names: Sequence[str]) -> str | None:
    for name in (inner_name(wanted), wanted):
        if name in names:
            return name
    similar = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if len(similar) > 1:
        raise ValueError(
            f"{wanted!r} could be any of the columns {listed(similar)}; spell it exactly"
        )
    return next(iter(similar), None)


def read_flags(column: pl.Series) -> np.ndarray:
    words = column.cast(pl.String).str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    if len(strange := column.filter(~words.is_in(list(FLAGS)))):
        raise ValueError(
            f"{option('always_keep', column.name)} must hold 1 or 0, true or false, or yes or no, "
            f"but has {strange[0]!r}"
        )
    return words.is_in([word for word in FLAGS if FLAGS[word]]).fill_null(False).to_numpy()
