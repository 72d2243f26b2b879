"""What `audit` returns."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from coresift.files.memory import TableInMemory
from coresift.files.names import given_name, with_given_names
from coresift.files.writing import check_path, with_types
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
        self.rows = found.rows.select(
            table=pl.when(pl.col("row") < tables.size)
            .then(pl.lit("train"))
            .otherwise(pl.lit("test")),
            position=positions.gather(found.rows["row"]),
            finding="finding",
            score="score",
            other=positions.gather(found.rows["other"]),
        )
        self.columns = pl.DataFrame(
            [
                (given_name(name), finding, score)
                for finding, scores in found.columns.items()
                for name, score in scores.items()
            ],
            {"column": pl.String, "finding": pl.String, "score": pl.Float64},
            orient="row",
        )
        self.counts = {finding: len(own) for finding, own in found.columns.items()}
        self.counts |= {finding: len(found.counted(finding)) for finding in ROW_FINDINGS}
        self._inputs = [path for source in tables.sources for path in source.paths]
        self._origins = [own for source in tables.sources for own in source.form.origins]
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
        if self._given is not None:
            return take_rows(self._given, positions)
        return with_given_names(with_types(pl.concat(source.cells(positions)), source.form))

    def to_dict(self) -> dict[str, Any]:
        """What `write_json` writes."""
        tables = (found := self._found).tables
        record = {
            "test": tables.test
            and {"name": tables.test.name, "rows": len(tables.both) - tables.size},
            "summary": self._sentences,
            "counts": self.counts,
            "harm": {finding: harm._asdict() for finding, harm in found.harms.items()},
            "test_rows_in_known_groups": found.in_known_groups,
            "columns": self.columns.to_dicts(),
        }
        return audit_record(tables.train, found.request, record) | {"rows": self.rows.to_dicts()}

    def write_json(self, path: str | os.PathLike[str]) -> None:
        """Write the sentences, the counts, the scores with and without, and every finding."""
        check_path(Path(path), None, self._inputs)
        write_json(self.to_dict(), Path(path), self._origins)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page. Its pictures need the ``plot`` extra."""
        check_path(Path(path), (".html", ".htm"), self._inputs)
        with whole_or_nothing(Path(path), self._origins) as draft:
            draft.write_text(audit_page(self._found, self._sentences), "utf-8")

    def __repr__(self) -> str:
        return "\n".join(self._sentences)

    def _repr_html_(self) -> str:
        return f"<div>{paragraphs(self._sentences)}</div>"
