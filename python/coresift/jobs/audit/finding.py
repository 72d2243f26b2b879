"""The audit's checks, each in its turn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from coresift.files.names import given_name
from coresift.files.source import Source
from coresift.jobs.audit.columns import Drift, find_drift, find_unusable
from coresift.jobs.audit.harm import Harm, find_harm
from coresift.jobs.audit.rows import COUNTS, Repeated, find_repeated, findings
from coresift.jobs.audit.tables import Tables, read_tables
from coresift.jobs.request import Request, Say
from coresift.jobs.summary import describe_reading
from coresift.jobs.values import ROW_FINDINGS
from coresift.study.leaks import giveaways, without_records
from coresift.study.wrong_labels import wrong_labels
from coresift.support.progress import progress_bar
from coresift.support.threads import limited_libraries


class Found(NamedTuple):
    tables: Tables
    request: Request
    rows: pl.DataFrame
    """The surest of each finding first, with `row` and `other` among the rows of both tables."""
    columns: dict[str, dict[str, float]]
    """For each finding, its columns and their scores."""
    repeated: Repeated
    drift: dict[str, Drift]
    harms: dict[str, Harm]
    predicted: np.ndarray
    """Each training row's target by models that did not train on it, unless it is a copy."""
    can_tell_labels: bool
    in_known_groups: int
    """The test rows whose group the training table has too."""

    def counted(self, finding: str) -> pl.DataFrame:
        return self.rows.filter(COUNTS, finding=finding)

    @property
    def counts(self) -> dict[str, int]:
        rows = {finding: len(self.counted(finding)) for finding in ROW_FINDINGS}
        return {finding: len(own) for finding, own in self.columns.items()} | rows

    @property
    def column_rows(self) -> list[tuple[str, str, float]]:
        """Each column's name, finding and score."""
        return [
            (given_name(name), finding, score)
            for finding, scores in self.columns.items()
            for name, score in scores.items()
        ]


def find_all(source: Source, test: Source | None, request: Request, say: Say) -> Found:
    tables = read_tables(source, test, request, say)
    *facts, aim = describe_reading(tables.train, request)
    tested = tables.tested
    facts += [f"Read {test.name}: {tested:,} test row{'s' * (tested != 1)}."] if test else []
    say("\n".join(facts + [aim] * bool(tables.roles.targets)))
    names, seed, n_jobs = tables.train.feature_names, request.seed, request.jobs
    with limited_libraries(), progress_bar("Audit", request.shows_progress) as progress:
        identifiers, constants = find_unusable(tables)
        drift = find_drift(tables, identifiers)
        progress(0.1)
        repeated = find_repeated(tables, identifiers, seed, n_jobs)
        progress(0.5)
        counted = repeated.findings.filter(COUNTS)
        train = replace(tables.train.problem, originals=repeated.originals)
        distinct = np.delete(np.arange(tables.size), counted.filter(finding="copy")["row"])
        leaks = giveaways(train, names)
        leaking, unused = ([names.index(name) for name in own] for own in (leaks, identifiers))
        scores, predicted, can_tell = np.zeros(tables.size), np.empty(tables.size, object), True
        if train.target.columns:
            usable = without_records(train.ignoring(unused).take(distinct), leaking)
            predicted[distinct], scores[distinct], can_tell = wrong_labels(usable, seed, n_jobs)
            scores = np.maximum(scores, repeated.outvoted * can_tell)
            scores[tables.has_infinite(tables.roles.targets)[: tables.size]] = 1
        progress(0.9)
        overlap = counted.filter(finding="overlap")["row"].to_numpy()
        unused = [*set(unused) - set(leaking), *range(len(names), tables.cells.width)]
        harms = find_harm(tables, train, leaking, unused, overlap, seed, n_jobs)
    rows = pl.concat([repeated.findings, findings("label", distinct, scores)]).sort(
        pl.col("finding").cast(pl.Enum(ROW_FINDINGS)), -pl.col("score"), "row"
    )
    columns = {
        "leak": dict(sorted(leaks.items(), key=lambda item: -item[1])),
        "drift": {name: own.gap for name, own in drift.items()},
        "identifier": dict.fromkeys(identifiers, 1.0),
        "constant": dict.fromkeys(constants, 1.0),
    }
    shared = 0
    if test and (group := tables.roles.group):
        groups = tables.cells[group]
        shared = int(groups[tables.size :].is_in(groups[: tables.size].implode()).sum())
    return Found(
        tables, request, rows, columns, repeated, drift, harms, predicted, can_tell, shared
    )
