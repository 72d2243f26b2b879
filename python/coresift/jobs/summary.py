"""Saying what was read, so that a misreading does not go unnoticed."""

import re

import polars as pl

from coresift.jobs.methods import Model
from coresift.jobs.request import Request
from coresift.jobs.table import Table
from coresift.learners.models import NATIVE_BOOSTERS
from coresift.learners.scoring import scores_numbers
from coresift.problem.counters import IDENTIFIER
from coresift.problem.features import MOST_LEVELS, CategoryCoder
from coresift.support.wording import counted, listed, option

# With more different texts than this share of its rows, a column is hardly categorical.
DISTINCT_SHARE, UNUSABLE_SHARE = 0.2, 0.9
DESCRIBED_ROWS = 10_000


def describe_reading(table: Table, request: Request) -> list[str]:
    """The size and the columns' kinds, and last the target."""
    is_open = request.task == "auto" and not request.loss and not scores_numbers(request.scoring)
    source, problem = table.source, table.problem
    aim = _describe_target(table, _is_ready_made(request) and is_open)
    rows = counted(problem.target.table_rows, "row")
    if problem.inputs.is_sparse:
        features, stored = counted(table.n_features, "sparse feature"), problem.inputs.table.nnz
        return [f"Read {source.name}: {rows} and {features} with {counted(stored, 'cell')}.", aim]
    cells, names = problem.inputs.cells, table.feature_names
    X = source.values(names, table.rows[:DESCRIBED_ROWS])
    text = [names[nth] for nth in cells.texts]
    dates = [column.name for column in X if column.dtype.is_temporal()]
    vectors = len(cells.vectors)
    kinds = f"{len(names) - len(text) - len(dates) - vectors:,} numeric"
    kinds += f", {len(dates)} date" * bool(dates) + f", {vectors} vector" * bool(vectors)
    notes = source.form.notes + ["decimal commas"] * (source.form.decimal == ",")
    facts = [
        f"Read {source.name}"
        + f" ({', '.join(notes)})" * bool(notes)
        + f": {rows}, {kinds} and {len(text):,} text features"
        + ("." if table.is_sampled else f", {counted(cells.count_missing(), 'missing cell')}.")
    ]
    if text:
        facts.append(f"Text: {listed(text)}.")
    if dates:
        facts.append(f"Dates, which count as seconds: {listed(dates)}.")
    return [*facts, aim]


def describe(table: Table, request: Request) -> list[str]:
    """With the columns that a model can make little of."""
    *facts, aim = describe_reading(table, request)
    problem, names, is_ready_made = table.problem, table.feature_names, _is_ready_made(request)
    if problem.inputs.is_sparse:
        return [*facts, aim]
    X = table.source.values(names, table.rows[:DESCRIBED_ROWS])
    text = {names[nth]: len(own.levels) for nth, own in problem.inputs.cells.texts.items()}
    most = (
        MOST_LEVELS
        if is_ready_made and request.model not in NATIVE_BOOSTERS
        else CategoryCoder.most_levels
    )
    crowded = {name: count for name, count in text.items() if count > most}
    counts = "count" if is_ready_made else "steer the selection"
    if unique := [name for name, count in crowded.items() if count > len(problem) * DISTINCT_SHARE]:
        facts.append(
            f"Like identifiers or free text: {listed(unique)}. Only the {most} most "
            f"frequent repeated values of each {counts}; {option('ignore')} leaves a column out."
        )
    if many := [name for name in crowded if name not in unique]:
        facts.append(
            f"Many values: {listed(many)}. Only the {most} most frequent of each {counts}."
        )
    if numbered := [column.name for column in X if X.width > 1 and _is_identifier(column)]:
        facts.append(
            f"Warning: {listed(numbered)} could be an identifier; "
            f"{option('ignore')} leaves a column out."
        )
    return [*facts, aim]


def describe_form(model: Model, table: Table) -> list[str]:
    """What the user must do to the kept rows, for their model to be the one that is scored."""
    problem, name = model.problem, model.name
    if counters := [table.feature_names[column] for column in model.counters]:
        return [f"Set aside: {listed(counters)} only counts the rows, and is no feature of {name}."]
    if not model.is_own or problem.has_given_columns or problem.inputs.is_plain:
        return []
    return [
        f"{name} cannot take the table as it is, so it is scored with text one-hot encoded, dates "
        "as seconds, and missing numbers filled with the mean."
    ]


def check_usable(table: Table) -> None:
    """Refuse a table whose every feature is text that hardly repeats."""
    if table.problem.inputs.is_sparse:
        return
    texts, least = (
        table.problem.inputs.cells.texts,
        max(MOST_LEVELS, UNUSABLE_SHARE * len(table.rows)),
    )
    if sum(len(own.levels) > least for own in texts.values()) == len(table.feature_names):
        raise ValueError(
            f"no feature is usable: {listed(table.feature_names)} hold identifiers or free text. "
            "Turn text into vectors first, and store vectors as lists, in Parquet or JSON Lines"
        )


def _is_ready_made(request: Request) -> bool:
    return request.model is None or (isinstance(request.model, str) and ":" not in request.model)


def _describe_target(table: Table, task_is_guessed: bool) -> str:
    names, target = table.target_names, table.problem.target
    if not names:
        return "No target: every feature's distribution is to be kept."
    classes = counted(target.n_classes, "class", "es")
    kind = f"classification, {classes}" if target.n_classes else "regression"
    kind = "labels, each present or absent" if target.is_multilabel else kind
    return f"Target{'s' * (len(names) > 1)} {listed(names)}: {kind}" + (
        f" ({option('task')} changes this)." if task_is_guessed else "."
    )


def _is_identifier(column: pl.Series) -> bool:
    """Whole numbers that never repeat, or many of them under a name that says so."""
    if not column.dtype.is_integer() or (distinct := column.n_unique()) <= 20:
        return False
    is_named = bool(re.search(IDENTIFIER, column.name.strip()))
    # Fewer values than that are codes of categories, or weeks.
    return distinct == len(column) or (is_named and distinct > min(100, len(column) / 4))
