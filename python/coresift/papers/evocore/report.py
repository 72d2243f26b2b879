"""Tables 2 and 3, beside the published values."""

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
            sections += [
                f"## {heading}",
                markdown.figure(drawing, folder.path / f"{figure}.{suffix}", "Size against error"),
            ]
        for name in names:
            sections += [
                f"### {markdown.plain(name)}",
                _table(cells.filter(dataset=name), published),
            ]
    return sections


def _summarise(results: pl.DataFrame) -> pl.DataFrame:
    measures = pl.col([column for column, _, _ in MEASURES])
    return (
        results.filter(pl.col("error").is_null())
        .group_by("dataset", "method")
        .agg(
            measures.mean(),
            (measures.std() / pl.len().sqrt()).name.suffix("_sem"),
            pl.col("timed_out").any(),
            folds=pl.len(),
        )
    )


def _table(cells: pl.DataFrame, published: pl.DataFrame) -> str:
    ours = {cell["method"]: cell for cell in cells.iter_rows(named=True)}
    theirs = {
        cell["method"]: cell
        for cell in published.filter(dataset=cells["dataset"][0]).iter_rows(named=True)
    }
    rows = [
        [
            name + " †" * cell["timed_out"],
            cell["folds"],
            *_measures(cell),
            *_measures(theirs.get(name)),
        ]
        for name in dict.fromkeys([*methods(), "whole", *sorted(ours)])
        if (cell := ours.get(name))
    ]
    headings = [heading for _, heading, _ in MEASURES]
    return markdown.table(
        ["method", "folds", *headings, *(f"published {name}" for name in headings)], rows
    )


def _measures(cell: dict[str, Any] | None) -> list[str]:
    if cell is None:
        return [""] * len(MEASURES)
    return [
        " ± ".join(
            f"{value:.{decimals}f}"
            for value in (cell[name], cell[f"{name}_sem"])
            if value is not None
        )
        for name, _, decimals in MEASURES
    ]
