"""Tables 2 and 3, beside the published values."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from coresift.papers import markdown
from coresift.papers.datasets.catalogue import CLASSIFICATION
from coresift.papers.evocore.cells import RESULTS, methods
from coresift.papers.evocore.figures import size_against_error
from coresift.papers.folder import Folder
from coresift.papers.published import caveats, read_published

# Each measure's column, its heading and its decimals.
MEASURES = [
    ("size", "size", 1),
    ("test_f1", "test F1", 3),
    ("train_f1", "training F1", 3),
    ("seconds", "fit, s", 2),
]


def report(folder: Folder, suffix: str) -> list[str]:
    cells, published = _summarise(folder.read(RESULTS)), read_published("evocore")
    present, in_paper = set(cells["dataset"]), list(CLASSIFICATION)
    parts = {
        "Table 2": (in_paper[:7], "figure-2"),
        "Table 3": (in_paper[7:], "figure-3"),
        "Other tables": (sorted(present - set(in_paper)), "other-tables"),
    }
    sections = [
        "# EvoCore and its baselines",
        "Means over the folds, ± their standard errors. Fit time is one thread's processor time. "
        "`-features` is the paper's protocol, and `evocore-paper` its search. The other methods "
        "may keep as many rows as the published EvoCore did, or a tenth of a table of your own.",
        *map(markdown.plain, caveats(folder)),
    ]
    if cells["timed_out"].any():
        sections.append(
            f"† The limit of {folder.settings['max_time']:g} s cut the search short in some folds."
        )
    for heading, (names, figure) in parts.items():
        if names := [name for name in names if name in present]:
            drawing = size_against_error(cells, published, names)
            path = folder.path / f"{figure}.{suffix}"
            sections += [f"## {heading}", markdown.figure(drawing, path, "Size against error")]
        for name in names:
            own, theirs = (_by_method(table, name) for table in (cells, published))
            sections += [f"### {markdown.plain(name)}", _table(own, theirs)]
    return sections


def _summarise(results: pl.DataFrame) -> pl.DataFrame:
    measures = pl.col([column for column, _, _ in MEASURES])
    errors = (measures.std() / pl.len().sqrt()).name.suffix("_sem")
    cells = results.filter(pl.col("error").is_null()).group_by("dataset", "method")
    return cells.agg(measures.mean(), errors, pl.col("timed_out").any(), folds=pl.len())


def _by_method(cells: pl.DataFrame, dataset: str) -> dict[str, Any]:
    return cells.filter(dataset=dataset).rows_by_key("method", named=True, unique=True)


def _table(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    rows = [
        [
            name + " †" * own["timed_out"],
            own["folds"],
            *_measures(own),
            *_measures(theirs.get(name)),
        ]
        for name in dict.fromkeys([*methods(), "whole", *sorted(ours)])
        if (own := ours.get(name))
    ]
    headings = [heading for _, heading, _ in MEASURES]
    published = [f"published {name}" for name in headings]
    return markdown.table(["method", "folds", *headings, *published], rows)


def _measures(cell: dict[str, Any] | None) -> Iterator[str]:
    for name, _, decimals in MEASURES:
        values = (cell[name], cell[f"{name}_sem"]) if cell else ()
        yield " ± ".join(f"{value:.{decimals}f}" for value in values if value is not None)
