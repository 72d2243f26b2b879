"""A formula for a stored table, with its error on held-out rows."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import root_mean_squared_error

from coresift.files.source import Source
from coresift.jobs.request import Request, Say
from coresift.jobs.table import Table, read_table
from coresift.problem import Problem
from coresift.problem.features import TableEncoder
from coresift.problem.splits import Split, hold_out
from coresift.selectors.importance import ImportanceSample
from coresift.symbolic.formula import FormulaRegressor

MOST_HELD_OUT, LEAST_ROWS_TO_HOLD_OUT = 10_000, 25
# A formula is nearly as good if its error is at most this much higher.
NEAR_SHARE = 0.03


class Formula(NamedTuple):
    table: Table
    model: FormulaRegressor
    split: Split
    rmse: float
    mean_rmse: float
    """On the held-out rows, or NaN without any: the formula's error, and that of the mean."""
    fills: dict[str, float]
    """What stands in for the missing cells of each numeric column that has any."""
    shorter: FormulaRegressor | None
    shorter_rmse: float
    """The smallest formula that is nearly as good, if that is another, and its held-out error."""


def find_formula(source: Source, request: Request, settings: dict[str, Any], say: Say) -> Formula:
    """`settings` are the regressor's own."""
    table = read_table(source, request, "regression", say)
    if len(table.target_names) != 1 or not table.feature_names:
        raise ValueError("a formula needs one target and named feature columns")
    held_out = _held_out_rows(request.holdout, len(table.problem))
    split = hold_out(table.problem, held_out, request.seed)
    table.problem.inputs.typical_rows = np.sort(split.training)
    training, test = map(table.problem.take, (split.training, split.validation))
    encoder = table.problem.inputs.encoder(TableEncoder)
    names = _encoded_names(table.feature_names, encoder)

    def frame(problem: Problem) -> pl.DataFrame:
        return pl.DataFrame(problem.features, schema=names, orient="row")

    model = FormulaRegressor(
        **settings,
        selector=ImportanceSample(n_jobs=request.jobs),
        max_time=request.max_time,
        random_state=request.seed,
        n_jobs=request.jobs,
        verbose=request.shows_progress,
    ).fit(frame(training), training.target.values, training.weights)
    shorter, rmse, mean_rmse, shorter_rmse = _nearly_as_good(model), np.nan, np.nan, np.nan
    if len(test) and (test.weights is None or test.weights.any()):
        mean = np.full(len(test), np.average(training.target.values, weights=training.weights))
        rmse, shorter_rmse, mean_rmse = (
            float(root_mean_squared_error(test.target.values, guess, sample_weight=test.weights))
            for guess in (*(one.predict(frame(test)) for one in (model, shorter or model)), mean)
        )
    fills = {
        name: mean
        for name, mean in zip(names, encoder.means_.tolist(), strict=False)
        if name in model.features_used_ + (shorter or model).features_used_
        and table.source.column(name)[table.rows].has_nulls()
    }
    return Formula(table, model, split, rmse, mean_rmse, fills, shorter, shorter_rmse)


def _nearly_as_good(model: FormulaRegressor) -> FormulaRegressor | None:
    front = model.front_.with_columns(
        error=pl.col("validation_rmse").fill_nan(None).fill_null(pl.col("train_rmse"))
    )
    enough = (1 + NEAR_SHARE) * front.filter("chosen")["error"][0]
    nodes = front.filter(pl.col("error") <= enough)["nodes"][0]
    return model.pick(nodes) if nodes < model.n_nodes_ else None


def _held_out_rows(holdout: float | None, rows: int) -> int:
    if holdout is None:
        return min(rows // 5, MOST_HELD_OUT) if rows >= LEAST_ROWS_TO_HOLD_OUT else 0
    if (count := holdout if isinstance(holdout, int) else round(holdout * rows)) >= rows:
        raise ValueError(f"--holdout would leave none of the {rows:,} rows to fit")
    return count


def _encoded_names(columns: list[str], encoder: TableEncoder) -> list[str]:
    """A level's indicator is called ``column=level``."""
    names = [name for position, name in enumerate(columns) if position not in encoder.levels_]
    for position, levels in encoder.levels_.items():
        for level in levels:
            name = columns[position] + (" is missing" if level is None else f"={level}")
            while name in names:
                name += "'"
            names.append(name)
    if not names:
        raise ValueError("no column holds numbers, or any text that repeats")
    return names
