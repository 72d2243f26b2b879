"""What goes into an audit's page."""

from pathlib import Path

import numpy as np
import polars as pl

from coresift.files.names import given_name
from coresift.jobs.audit.finding import Found
from coresift.jobs.page import (
    MOST_SHOWN_COLUMNS,
    SHOWN_ROWS,
    cell_table,
    page,
    paragraphs,
    picture,
    section,
    table,
)
from coresift.kernels.arguments import Indices
from coresift.plots.axes import detached_axes
from coresift.plots.drift import draw_drift

MOST_PICTURES = 50
SIDES = {False: ("training rows", "test rows"), True: ("earlier rows", "later rows")}
HEADINGS = {
    "overlap": "Test rows that are in the training table",
    "label": "Targets that look wrong",
    "copy": "Copies",
    "conflict": "Equal features with different targets",
    "outlier": "Outliers",
}


def audit_page(found: Found, sentences: list[str]) -> str:
    tables = found.tables
    sections = [paragraphs(sentences)]
    if columns := [(name, finding, f"{score:.2f}") for name, finding, score in found.column_rows]:
        sections.append(section("Columns", "", table(("column", "finding", "score"), columns)))
    values = tables.columns() if found.drift else {}
    for name, drift in list(found.drift.items())[:MOST_PICTURES]:
        names = SIDES[drift.is_in_time]
        ax = draw_drift(detached_axes(7, 2.8), values[name], drift.sides, names, tables.dates(name))
        caption = f"The {names[1]} differ from the {names[0]} by {drift.gap:.0%}."
        sections.append(picture(f"Drift in {given_name(name)}", caption, ax))
    sections += [_rows_section(found, own) for own in HEADINGS if len(found.counted(own))]
    return page(f"Audit of {Path(tables.train.source.name).name}", sections)


def _rows_section(found: Found, finding: str) -> str:
    tables, counted = found.tables, found.counted(finding)
    cells, positions, lines = tables.cells[:, :MOST_SHOWN_COLUMNS], tables.positions, []
    shown = counted.head(SHOWN_ROWS // 2 if counted["other"].count() else SHOWN_ROWS)
    rows, reasons = shown["row"].to_numpy(), {}
    if finding == "label":
        reasons["predicted"] = found.predicted[rows].tolist()
    elif finding == "outlier":
        reasons["furthest out"] = _furthest_out(tables.cells, rows)

    def line(row: int, score: str, *reason: object) -> list[object]:
        side = "train" if row < tables.size else "test"
        label = [] if tables.labels is None else [tables.labels[row]]
        return [side, positions[row], score, *label, *reason, *cells.row(row)]

    for nth, (row, score, other) in enumerate(shown.select("row", "score", "other").rows()):
        lines.append(line(row, f"{score:.2f}", *(own[nth] for own in reasons.values())))
        lines += [] if other is None else [line(other, "its match")]
    which = f"The {len(shown)} surest of {len(counted):,}. " * (len(counted) > len(shown))
    titles = ["table", "position", "score", *tables.roles.targets, *reasons, *cells.columns]
    return section(HEADINGS[finding], f"{which}Positions count from 0.", cell_table(titles, lines))


def _furthest_out(cells: pl.DataFrame, rows: Indices) -> list[str]:
    """Each row's number that is the most standard deviations from its column's mean."""
    numbers = cells.select(pl.selectors.numeric().cast(pl.Float64))
    if not numbers.width:
        return [""] * len(rows)
    finite = pl.all().filter(pl.all().is_finite())
    sizes = numbers.select(((pl.all() - finite.mean()) / finite.std().fill_null(0)).abs())[rows]
    names = [numbers.columns[nth] for nth in np.nan_to_num(sizes.to_numpy()).argmax(axis=1)]
    return [f"{numbers[name][int(row)]} in {name}" for name, row in zip(names, rows, strict=True)]
