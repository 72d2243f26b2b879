"""What `select` returns."""

import os
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from coresift.files.lake.history import History
from coresift.files.lake.parts import Parts
from coresift.files.memory import TableInMemory
from coresift.files.writing import PAGE_SUFFIXES, check_path, typed_rows
from coresift.jobs.page import summary_markup
from coresift.jobs.previous import check_not_earlier
from coresift.jobs.record import selection_record, write_json
from coresift.jobs.report import write_report
from coresift.jobs.run import Run
from coresift.jobs.storing import history_of
from coresift.problem.containers import as_frame, as_table, take_rows, with_columns
from coresift.support.naming import top_level
from coresift.support.stored import upgraded, with_version


@top_level
class Result:
    """The kept rows, and the verdict on them. Print it to read what the command line would say.

    A pickle of it leaves out the table, so it can no longer `explain` or `write_report`.

    Attributes
    ----------
    rows
        The kept rows with all their columns, in the table's own container. From a file they are a
        polars frame.
    target : array
        Their target's values, with a column for each of several. None without a target.
    distilled : array or None
        Any new targets, as in `DistilledSample`. A frame of `rows` has them as further columns.
    positions : array
        Where they are in the table, ascending and from 0.
    weights : array or None
        The weights to train them with.
    verdict : Verdict or None
        None if `notes` says why. Without a target its scores are negated energy distances to the
        table, and its ``columns`` compare each column's distribution.
    selector : Selector
        The fitted method, with its `scores_` and `curve_`. Its positions are among the rows that it
        was offered.
    notes : list of str
    """

    def __init__(self, run: Run) -> None:
        self._run: Run | None = run
        kept, self.selector = run.choice
        self.positions, self.weights = run.positions, kept.weights
        target, self.verdict = run.plan.problem.target, run.verdict
        self.target = target.given[kept.rows] if target.columns else None
        self.distilled = kept.targets
        self.notes = list(run.notes)
        self._text = "\n".join([*run.facts, *[str(run.verdict)] * bool(run.verdict), *run.notes])
        self._markup = summary_markup(run.facts, run.verdict, run.notes)
        # Now, since the user may change their table later.
        if isinstance(source := run.plan.table.source, TableInMemory):
            self.rows = with_columns(take_rows(source.given, self.positions), run.distilled)

    @cached_property
    def rows(self) -> Any:
        source = self._live_run().plan.table.source
        rows = typed_rows(source, self.positions)
        if not isinstance(source, Parts) or source.given is None:
            return with_columns(rows, self._live_run().distilled)
        # The arrays that came beside the table are its last columns.
        rows = rows[:, : (given := as_table(source.given)).shape[1]]
        if (frame := as_frame(given)) is None:
            return rows.to_numpy()
        rows = with_columns(rows, self._live_run().distilled)
        return _like(rows, given) if frame.implementation.is_pandas() else rows

    def explain(self) -> pl.DataFrame:
        """Why each row was kept or not.

        Returns
        -------
        polars.DataFrame
            For each row that has a target: its ``position``, whether it was ``kept``, the
            ``stage`` that decided, its ``target``, and the columns of `score_rows`.
        """
        return self._live_run().explanation

    def to_dict(self) -> dict[str, Any]:
        """What `write_json` writes."""
        return deepcopy(self._record)

    def write_json(self, path: str | os.PathLike[str]) -> None:
        """Write the selection and its verdict, in the schema that the manual describes."""
        source = self._run and self._run.plan.table.source
        self._check_path(Path(path), None)
        write_json(self._record, Path(path), source.form.origins if source else [])

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page. It needs the ``plot`` extra."""
        run = self._live_run()
        self._check_path(Path(path), PAGE_SUFFIXES)
        write_report(Path(path), run, self._record)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return f"<div>{self._markup}</div>"

    @cached_property
    def _record(self) -> dict[str, Any]:
        return selection_record(self._live_run())

    def _check_path(self, path: Path, suffixes: tuple[str, ...] | None) -> None:
        plan = self._run and self._run.plan
        check_path(path, suffixes, plan.table.source.paths if plan else [])
        if plan:
            check_not_earlier(path, plan.table.source, plan.request)

    def _history(self) -> History:
        plan = self._live_run().plan
        return history_of(plan.table, plan.lake, plan.request)

    def _live_run(self) -> Run:
        if self._run is None:
            raise ValueError("this Result was pickled without its table; call select again")
        return self._run

    def __getstate__(self) -> dict[str, Any]:
        made = {"rows": self.rows, "_record": self._record, "_run": None}
        return with_version(vars(self) | made)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded(self, state))


def _like(rows: pl.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """With those of its types that a trip through polars loses."""
    frame = rows.to_pandas()
    for nth, (dtype, cells) in enumerate(zip(given.dtypes, rows, strict=False)):
        if isinstance(dtype, pd.PeriodDtype) and cells.dtype.is_float():
            starts = pd.to_datetime(frame.iloc[:, nth], unit="s")
            frame.isetitem(nth, starts.dt.to_period(dtype.freq))
        elif dtype.kind in "Mm" and cells.dtype.is_temporal():
            frame.isetitem(nth, frame.iloc[:, nth].astype(dtype))
        elif dtype.kind in "biu" and (cells.has_nulls() or not isinstance(dtype, np.dtype)):
            frame.isetitem(nth, pd.array(cells.to_list()))
    return frame
