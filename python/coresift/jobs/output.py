"""A job's kept rows, to a file or to standard output."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from coresift.files.json_lines import with_key
from coresift.files.reading import TableFile
from coresift.files.source import Lines, Source
from coresift.files.writing import (
    check_fits,
    check_numeric,
    output_format,
    write_lines,
    write_table,
)
from coresift.jobs.plan import Plan
from coresift.jobs.run import Run
from coresift.kernels.arguments import Indices
from coresift.support.wording import listed


def check_output(plan: Plan, output: Path | None) -> None:
    """Refuse a format that cannot hold the rows, before they are selected."""
    table = plan.table
    is_extended = (table.weight_name and plan.selector.gives_weights) or getattr(
        plan.selector, "distil", False
    )
    if output_format(output) == "LibSVM" and is_extended:
        raise ValueError(
            "LibSVM has no place for the rows' weights or new targets; use -o OUT.parquet"
        )
    if _lines(table.source, output):
        return
    check_fits(output, table.source, plan.size or 0)
    if output_format(output) == "LibSVM":
        names = [*table.feature_names, table.target_name]
        check_numeric(table.source.values(names, table.rows[:1]))
        if others := [name for name in table.source.schema if name not in names]:
            message = f"LibSVM holds only the target and the features, so it lacks {listed(others)}"
            warnings.warn(message, stacklevel=1)


def write_rows(run: Run, output: Path | None) -> None:
    table, source = run.plan.table, run.plan.table.source
    if output and (lines := _lines(source, output)):
        kept: Iterable[str] = lines.text[run.positions]
        for name, values in run.new_columns.items():
            kept = with_key(kept, pl.Series(name, values))
        write_lines(kept, source.form, output)
    elif output_format(output) == "LibSVM":
        names = [*table.feature_names, table.target_name]
        write_table([source.values(names, run.positions)], source.form, output)
    else:
        write_table(run.cells(), source.form, output)


def check_plain_output(source: Source, rows: int, output: Path) -> None:
    if not _lines(source, output):
        check_fits(output, source, rows)


def write_plain_rows(source: Source, positions: Indices, output: Path) -> None:
    """With no new columns."""
    if lines := _lines(source, output):
        write_lines(lines.text[positions], source.form, output)
    else:
        write_table(source.cells(positions), source.form, output)


def _lines(source: Source, output: Path | None) -> Lines | None:
    lines = source.lines if isinstance(source, TableFile) else None
    return lines if lines and lines.format == output_format(output) else None
