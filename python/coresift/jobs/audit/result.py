"""What `audit` returns."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from coresift.files.memory import TableInMemory
from coresift.files.writing import PAGE_SUFFIXES, check_path, typed_rows
from coresift.jobs.audit.finding import Found
from coresift.jobs.audit.report import audit_page
from coresift.jobs.audit.words import sentences
from coresift.jobs.page import paragraphs
from coresift.jobs.record import audit_record, write_json
from coresift.jobs.values import DROPPED, ROW_FINDINGS
from coresift.kernels.arguments import Indices, check_choice
from coresift.problem.containers import take_rows
from coresift.support.atomic import whole_or_nothing


class Audit:
    """What should not be trained on. Print it to read what the command line would say.

    Attributes
    ----------
    rows : polars.DataFrame
        ``table`` ("train" or "test"), ``position`` from 0, ``finding``, ``score`` from 0 to 1, and
        ``other``, the position of the matching training row. The findings are "overlap", "label",
        "copy", "conflict" and "outlier", each with its surest rows first.
    columns : polars.DataFrame
        ``column``, ``finding`` and ``score``. The findings are "leak", "drift", "identifier" and
        "constant".
    counts : dict
        For each finding, its columns, or its rows that count: those with a score over 0.5, or for
        a label over 0.8.
    """

    def __init__(self, found: Found) -> None:
        self._found, self._sentences, tables = found, sentences(found), found.tables
        positions = pl.Series(tables.positions, dtype=pl.Int64)
        rows, sides = found.rows, pl.Series(["train", "test"])
        self.rows = rows.select(
            table=sides.gather((rows["row"] >= tables.size).cast(int)),
            position=positions.gather(rows["row"]),
            finding="finding",
            score="score",
            other=positions.gather(rows["other"]),
        )
        schema = {"column": pl.String, "finding": pl.String, "score": pl.Float64}
        self.columns = pl.DataFrame(found.column_rows, schema, orient="row")
        self.counts = found.counts
        # Now, since the user may change their table later.
        source = tables.train.source
        self._given = copy.copy(source.given) if isinstance(source, TableInMemory) else None

    def clean_positions(self, drop: str | Sequence[str] = DROPPED) -> Indices:
        """The ascending positions of the rows that `clean` returns."""
        found, is_kept = self._found, np.ones(self._found.tables.size, bool)
        for finding in [drop] if isinstance(drop, str) else drop:
            check_choice("drop", finding, ROW_FINDINGS)
            is_overlap = finding == "overlap"
            is_kept[found.repeated.in_test if is_overlap else found.counted(finding)["row"]] = False
        if not is_kept.any():
            raise ValueError("cleaning would leave no row; is the test table the training table?")
        return found.tables.train.rows[is_kept]

    def clean(self, drop: str | Sequence[str] = DROPPED) -> Any:
        """The training table without the rows that count for the findings in `drop`.

        The other rows are untouched, and in the table's own container. From a file they are a
        polars frame. For "overlap", it is the training rows that go.
        """
        source, positions = self._found.tables.train.source, self.clean_positions(drop)
        is_stored = self._given is None
        return typed_rows(source, positions) if is_stored else take_rows(self._given, positions)

    def to_dict(self) -> dict[str, Any]:
        """What `write_json` writes."""
        tables = (found := self._found).tables
        record = {
            "test": tables.test and {"name": tables.test.name, "rows": tables.tested},
            "summary": self._sentences,
            "counts": self.counts,
            "harm": {finding: harm._asdict() for finding, harm in found.harms.items()},
            "test_rows_in_known_groups": found.in_known_groups,
            "columns": self.columns.to_dicts(),
        }
        return audit_record(tables.train, found.request, record) | {"rows": self.rows.to_dicts()}

    def write_json(self, path: str | os.PathLike[str]) -> None:
        """Write the sentences, the counts, the scores with and without, and every finding."""
        check_path(Path(path), None, self._found.tables.paths)
        write_json(self.to_dict(), Path(path), self._found.tables.origins)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page. Its pictures need the ``plot`` extra."""
        check_path(Path(path), PAGE_SUFFIXES, self._found.tables.paths)
        with whole_or_nothing(Path(path), self._found.tables.origins) as draft:
            draft.write_text(audit_page(self._found, self._sentences), "utf-8")

    def __repr__(self) -> str:
        return "\n".join(self._sentences)

    def _repr_html_(self) -> str:
        return f"<div>{paragraphs(self._sentences)}</div>"
