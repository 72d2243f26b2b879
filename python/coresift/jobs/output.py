"""A selection's kept rows, to a file or to standard output."""

import warnings
from pathlib import Path

from coresift.files.writing import check_fits, check_numeric, output_format, write_rows, write_table
from coresift.jobs.plan import Plan
from coresift.jobs.run import Run
from coresift.jobs.table import Table
from coresift.support.wording import listed


def check_output(plan: Plan, output: Path | None) -> None:
    """Refuse a format that cannot hold the rows, before they are selected."""
    table, selector = plan.table, plan.selector
    is_weighted = table.weight_name and selector.gives_weights
    if output_format(output) == "LibSVM" and (is_weighted or getattr(selector, "distil", False)):
        raise ValueError(
            "LibSVM has no place for the rows' weights or new targets; use -o OUT.parquet"
        )
    check_fits(output, table.source, plan.size or 0)
    if names := _libsvm_columns(table, output):
        check_numeric(table.source.values(names, table.rows[:1]))
        if others := [name for name in table.source.schema if name not in names]:
            message = f"LibSVM holds only the target and the features, so it lacks {listed(others)}"
            warnings.warn(message, stacklevel=1)


def write_kept(run: Run, output: Path | None) -> None:
    source = run.plan.table.source
    if names := _libsvm_columns(run.plan.table, output):
        write_table(source.values(names, run.positions), source.form, output)
    else:
        write_rows(source, run.positions, run.new_columns, output)


def _libsvm_columns(table: Table, output: Path | None) -> list[str]:
    """Empty unless the table is converted to that format."""
    is_converted = output_format(output) == "LibSVM" and not table.source.lines_as("LibSVM")
    return [*table.feature_names, table.target_name] if is_converted else []
