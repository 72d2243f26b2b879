"""`coresift select`: a table in, its kept rows out."""

import time
from argparse import Namespace
from collections.abc import Sequence

import numpy as np
import polars as pl

from coresift.cli import say
from coresift.fitness.metrics import default_scoring
from coresift.kernels.arguments import Indices
from coresift.selectors.base import Selector
from coresift.selectors.evocore import EvoCore
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.smits import SMITS
from coresift.tables.features import MOST_LEVELS
from coresift.tables.files import check_output, read_table, write_rows
from coresift.tables.target import Target, read_target

EVOCORE_OPTIONS = ("scoring", "group", "max_time")


def run(options: Namespace) -> None:
    table = read_table(options.table)
    check_output(options.output, options.table, table)
    names = table.cells.columns
    # A separator at the end of each line makes a last column with no name.
    last = names[-1] or names[len(names) - 2]
    target_name = last if options.target is None else _find_column(options.target, names)
    group_name = options.group and _find_column(options.group, names)
    unused = {target_name, group_name, *(_find_column(name, names) for name in options.ignore)}
    if unused.issuperset(names):
        raise ValueError(f"no feature columns are left beside the target {target_name!r}")
    y = table.values(target_name)
    usable = _rows_with_target(y, options.drop_missing_target)
    X, y = (
        pl.DataFrame([table.values(name) for name in names if name not in unused])[usable],
        y[usable],
    )
    target = read_target(y, len(y), options.task)
    _describe(options, X, target_name, target)

    selector = _selector(options, target)
    groups = (
        {"groups": table.cells[group_name][usable].cast(pl.String).fill_null("")}
        if group_name
        else {}
    )
    start = time.perf_counter()
    kept = selector.fit(X, y, **groups).sample_indices_
    seconds = time.perf_counter() - start
    write_rows(table, usable[kept], options.output)
    say(
        f"Kept {len(kept):,} of {len(X):,} rows ({len(kept) / len(X):.1%}) with "
        f"{type(selector).__name__} in {seconds:.1f} s"
        + (f": {options.output}" if options.output else ".")
    )
    if isinstance(selector, EvoCore):
        _describe_coreset(selector, options.scoring or default_scoring(target))


def _find_column(wanted: str, names: Sequence[str]) -> str:
    if wanted in names:
        return wanted
    similar = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if len(similar) == 1:
        return similar[0]
    raise ValueError(f"there is no column {wanted!r}; the columns are {_listed(similar or names)}")


def _listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def _rows_with_target(column: pl.Series, drop_missing: bool) -> Indices:
    missing = (column.fill_nan(None) if column.dtype.is_float() else column).is_null().to_numpy()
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


def _describe(options: Namespace, X: pl.DataFrame, target_name: str, target: Target) -> None:
    text = [column for column in X if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
    missing = sum(column.null_count() for column in X)
    say(
        f"Read {options.table}: {len(X):,} rows, {X.width - len(text):,} numeric and "
        f"{len(text):,} text features, {missing:,} missing cells."
    )
    if crowded := [column.name for column in text if column.n_unique() > MOST_LEVELS]:
        say(f"Only the {MOST_LEVELS} most frequent repeated values count in {_listed(crowded)}.")
    kind = f"classification, {target.n_classes:,} classes" if target.n_classes else "regression"
    say(
        f"Target {target_name!r}: {kind}"
        + (" (--task changes this)." if options.task == "auto" else ".")
    )


def _selector(options: Namespace, target: Target) -> Selector:
    method = options.method
    if method == "auto":
        method = "evocore" if target.n_classes else "smits"
    shared = {"task": target.task, "random_state": options.seed}
    if options.keep is not None:
        shared["keep"] = options.keep
    if method == "evocore":
        return EvoCore(scoring=options.scoring, max_time=options.max_time, verbose=True, **shared)
    for name in EVOCORE_OPTIONS:
        if getattr(options, name) is not None:
            say(f"Warning: --{name.replace('_', '-')} has no effect on the method {method}.")
    return SMITS(verbose=True, **shared) if method == "smits" else RandomSample(**shared)


def _describe_coreset(selector: EvoCore, scoring: str) -> None:
    chosen = selector.front_.filter(size=len(selector.sample_indices_))
    if len(chosen) and len(selector.validation_indices_):
        say(
            f"Standardised ridge on them has {scoring} {chosen['train_score'][0]:.3f} on the rows "
            f"searched and {chosen['validation_score'][0]:.3f} on "
            f"{len(selector.validation_indices_):,} validation rows."
        )
    if selector.timed_out_:
        say("--max-time cut the search short, so another run may keep other rows.")
