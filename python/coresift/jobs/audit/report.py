"""What goes into an audit's page."""

from pathlib import Path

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
from coresift.plots.axes import detached_axes
from coresift.plots.drift import draw_drift

MOST_PICTURES = 50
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
    if columns := [
        (given_name(name), finding, f"{score:.2f}")
        for finding, scores in found.columns.items()
        for name, score in scores.items()
    ]:
        sections.append(section("Columns", "", table(("column", "finding", "score"), columns)))
    sections += [_rows_section(found, own) for own in HEADINGS if len(found.counted(own))]
    values = tables.columns() if found.drift else {}
    for name, drift in list(found.drift.items())[:MOST_PICTURES]:
        names = (
            ("earlier rows", "later rows") if drift.is_in_time else ("training rows", "test rows")
        )
        ax = draw_drift(detached_axes(7, 2.8), values[name], drift.sides, names, tables.dates(name))
        caption = f"The {names[1]} differ from the {names[0]} by {drift.gap:.0%}."
        sections.append(picture(f"Drift in {given_name(name)}", caption, ax))
    return page(f"Audit of {Path(tables.train.source.name).name}", sections)


def _rows_section(found: Found, finding: str) -> str:
    tables, counted = found.tables, found.counted(finding)
    cells, positions, lines = tables.cells[:, :MOST_SHOWN_COLUMNS], tables.positions, []
    titles = ["table", "position", "score", *tables.roles.targets]

    def line(row: int, score: object) -> list[object]:
        side = "train" if row < tables.size else "test"
        label = [] if tables.labels is None else [tables.labels[row]]
        predicted = [found.predicted[row]] if finding == "label" else []
        return [side, positions[row], score, *label, *predicted, *cells.row(row)]

    for row, score, other in counted.select("row", "score", "other").head(SHOWN_ROWS).rows():
        lines += [line(row, f"{score:.2f}"), *([] if other is None else [line(other, "its match")])]
    which = f"The {SHOWN_ROWS} surest of {len(counted):,}. " * (len(counted) > SHOWN_ROWS)
    titles += ["predicted"] * (finding == "label") + cells.columns
    return section(HEADINGS[finding], f"{which}Positions count from 0.", cell_table(titles, lines))
