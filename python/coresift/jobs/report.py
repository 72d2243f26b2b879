"""The pictures in a selection's report."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import polars as pl

from coresift.jobs.page import Picture, render
from coresift.jobs.result import Result
from coresift.judging.comparison import RANDOM, WHOLE
from coresift.judging.held_out import HeldOutTest
from coresift.judging.verdict import Verdict
from coresift.plots.axes import detached_axes
from coresift.plots.comparison import plot_comparison
from coresift.plots.selection import draw_selection, draw_target
from coresift.selectors.base import Selection, Selector
from coresift.support.atomic import whole_or_nothing

CURVE_SHARES = (0.25, 0.5, 2)


def write_report(path: Path, result: Result, curve: pl.DataFrame | None, scoring: str) -> None:
    table, kept, pictures = result.table, result.choice.rows, []
    problem = table.problem
    if curve is not None:
        ax = plot_comparison(curve, scoring=scoring, ax=detached_axes(7, 4))
        caption = "Other sizes, on the same held-out rows. The band is the random samples' spread."
        pictures.append(Picture("Size against score", caption, ax))
    ax = draw_selection(
        detached_axes(7, 4.5), lambda rows: problem.take(rows).features, len(problem), kept, "pca"
    )
    caption = (
        "The two directions in which the standardised features vary most. A large table is sampled."
    )
    pictures.append(Picture("Kept and dropped rows", caption, ax))
    ax = draw_target(detached_axes(7, 3.5), problem.target, kept, table.target_name)
    pictures.append(
        Picture("The target before and after", f"The distribution of {table.target_name!r}.", ax)
    )
    title = f"{len(kept):,} of {len(problem):,} rows of {table.source.paths[0].name}"
    with whole_or_nothing(path) as draft:
        draft.write_text(
            render(title, result.facts, result.verdict, result.notes, pictures), "utf-8"
        )


def size_curve(
    test: HeldOutTest, verdict: Verdict, selector: Selector, select: Callable[[int], Selection]
) -> pl.DataFrame:
    name = type(selector).__name__
    points = [
        (name, verdict.size, verdict.size, verdict.score),
        *((RANDOM, verdict.size, verdict.size, score) for score in verdict.random),
    ]
    points += [(WHOLE, verdict.whole[0], *verdict.whole)] if verdict.whole else []
    for size in {round(verdict.size * share) for share in CURVE_SHARES} - {verdict.size}:
        if not max(test.test.target.n_classes, 1) <= size < len(test.candidates):
            continue
        # A size at which the model cannot be fitted is left off the curve.
        with contextlib.suppress(ValueError):
            points += [(RANDOM, size, size, score) for score in test.random_scores(size)]
            if hasattr(selector, "keep"):
                other = select(size)
                points.append((name, size, len(other.rows), test.score(other)))
    curve = pl.DataFrame(points, ["method", "keep", "size", "score"], orient="row")
    return curve.with_columns(select_time=0.0, fit_time=0.0)
