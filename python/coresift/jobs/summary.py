"""Saying what was read, so that a misreading does not go unnoticed."""

import re

import polars as pl

from coresift.jobs.request import Request
from coresift.jobs.table import TEXT, Table
from coresift.learners.models import NATIVE_BOOSTERS
from coresift.learners.scoring import scores_numbers
from coresift.problem.features import MOST_LEVELS, CategoryCoder
from coresift.support.wording import listed, option

# With more different texts than this share of its rows, a column is hardly categorical.
DISTINCT_SHARE, UNUSABLE_SHARE = 0.2, 0.9
IDENTIFIER = r"(?i:(^|[\W_])(id|key|index|uuid|code|no|number)$|^unnamed)|[a-z]I[Dd]$"


def describe(table: Table, request: Request) -> list[str]:
    is_ready_made = request.model is None or (
        isinstance(request.model, str) and ":" not in request.model
    )
    task_is_guessed = (
        request.task == "auto"
        and is_ready_made
        and not request.loss
        and not scores_numbers(request.scoring)
    )
    most = (
        CategoryCoder.most_levels
        if is_ready_made and request.model in NATIVE_BOOSTERS
        else MOST_LEVELS
    )
    source, problem = table.source, table.problem
    aim = _describe_target(table, task_is_guessed)
    if problem.inputs.is_sparse:
        cells = f"{table.n_features:,} sparse features with {problem.inputs.table.nnz:,} cells"
        return [f"Read {source.name}: {len(problem):,} rows and {cells}.", aim]
    X = source.values(table.feature_names, table.rows)
    text = [column for column in X if column.dtype in TEXT]
    dates = [column.name for column in X if column.dtype.is_temporal()]
    vectors = [column.name for column in X if column.dtype in (pl.List, pl.Array)]
    kinds = f"{X.width - len(text) - len(dates) - len(vectors):,} numeric"
    kinds += f", {len(dates)} date" * bool(dates) + f", {len(vectors)} vector" * bool(vectors)
    notes = source.form.notes + ["decimal commas"] * (source.form.decimal == ",")
    missing = sum(
        (column.fill_nan(None) if column.dtype.is_float() else column).null_count() for column in X
    )
    facts = [
        f"Read {source.name}"
        + f" ({', '.join(notes)})" * bool(notes)
        + f": {problem.target.table_rows:,} rows, {kinds} and {len(text):,} text features"
        + ("." if table.is_sampled else f", {missing:,} missing cells.")
    ]
    if text:
        facts.append(f"Text: {listed([column.name for column in text])}.")
    if dates:
        facts.append(f"Dates, which count as seconds: {listed(dates)}.")
    crowded = {column.name: count for column in text if (count := column.n_unique()) > most}
    if unique := [name for name, count in crowded.items() if count > len(X) * DISTINCT_SHARE]:
        facts.append(
            f"Like identifiers or free text: {listed(unique)}. Only the {most} most "
            f"frequent repeated values of each count; {option('ignore')} leaves a column out."
        )
    if many := [name for name in crowded if name not in unique]:
        facts.append(f"Many values: {listed(many)}. Only the {most} most frequent of each count.")
    if numbered := [column.name for column in X if X.width > 1 and _is_identifier(column)]:
        facts.append(
            f"Warning: {listed(numbered)} could be an identifier, and steers the selection as a "
            f"number; {option('ignore')} leaves a column out."
        )
    return [*facts, aim]


def check_usable(table: Table) -> None:
    """Refuse a table whose every feature is text that hardly repeats."""
    if table.problem.inputs.is_sparse:
        return
    columns = table.source.values(table.feature_names, table.rows)
    least = max(MOST_LEVELS, UNUSABLE_SHARE * len(columns))
    if all(column.dtype in TEXT and column.n_unique() > least for column in columns):
        raise ValueError(
            f"no feature is usable: {listed(columns.columns)} hold identifiers or free text. Turn "
            "text into vectors first, and store vectors as lists, in Parquet or JSON Lines"
        )


def _describe_target(table: Table, task_is_guessed: bool) -> str:
    names, target = table.target_names, table.problem.target
    if not names:
        return "No target: every feature's distribution is to be kept."
    kind = f"classification, {target.n_classes:,} classes" if target.n_classes else "regression"
    kind = "labels, each present or absent" if target.is_multilabel else kind
    return f"Target{'s' * (len(names) > 1)} {listed(names)}: {kind}" + (
        f" ({option('task')} changes this)." if task_is_guessed else "."
    )


def _is_identifier(column: pl.Series) -> bool:
    """Whole numbers that never repeat, or many of them under a name that says so."""
    if not column.dtype.is_integer() or (distinct := column.n_unique()) <= 20:
        return False
    return distinct == len(column) or bool(re.search(IDENTIFIER, column.name.strip()))
