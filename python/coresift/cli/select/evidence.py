"""The verdict on a selection, and its report."""

import contextlib
from pathlib import Path

import numpy as np
import polars as pl

from coresift.cli.console import say
from coresift.cli.select.bench import Bench, Selection
from coresift.cli.select.page import Picture, render
from coresift.evaluation.comparison import RANDOM, WHOLE
from coresift.evaluation.trial import Metric
from coresift.evaluation.verdict import Verdict
from coresift.files.parts import Parts
from coresift.learners.cost import is_affordable
from coresift.plots.axes import detached_axes
from coresift.plots.comparison import plot_comparison
from coresift.plots.selection import MOST_POINTS, draw_target, plot_selection
from coresift.selectors.base import Selector
from coresift.support.atomic import whole_or_nothing

WHOLE_SECONDS = 10
CURVE_SHARES = (0.25, 0.5, 2)


def judge(bench: Bench, selection: Selection) -> Verdict:
    test, model, size, whole = bench.test, bench.model, len(selection.rows), None
    score, random = bench.score(selection), bench.random_scores(size)
    if np.isnan([score, *random]).any():
        raise ValueError(f"{model.scoring} is not defined on the held-out rows")
    shape = len(bench.candidates), test.given.shape[1], test.target.n_classes
    # The whole table may be just what the user's own model cannot afford.
    if (
        not model.is_own
        and not isinstance(bench.problem.source, Parts)
        and is_affordable(model.estimator, *shape, WHOLE_SECONDS)
    ):
        whole = shape[0], bench.score(bench.sample(shape[0], 0))
    return Verdict(Metric.of(model.scoring), model.name, size, len(test), score, random, whole)


def write_report(
    path: Path,
    bench: Bench,
    selector: Selector,
    selection: Selection,
    verdict: Verdict | None,
    facts: list[str],
    notes: list[str],
) -> None:
    problem, pictures = bench.problem, []
    if verdict:
        curve = _curve(bench, selector, verdict)
        ax = plot_comparison(curve, scoring=bench.model.scoring, ax=detached_axes(7, 4))
        caption = "Other sizes, on the same held-out rows. The band is the random samples' spread."
        pictures.append(Picture("Size against score", caption, ax))
    rng = np.random.default_rng(0)
    some, kept = (
        rng.permutation(rows)[:MOST_POINTS] for rows in (bench.candidates, selection.rows)
    )
    shown = np.union1d(some, kept)
    ax = plot_selection(
        problem.features(shown), np.isin(shown, selection.rows), ax=detached_axes(7, 4.5)
    )
    caption = (
        "The two directions in which the standardised features vary most. A large table is sampled."
    )
    pictures.append(Picture("Kept and dropped rows", caption, ax))
    ax = draw_target(detached_axes(7, 3.5), problem.target, selection.rows, problem.target_name)
    pictures.append(
        Picture("The target before and after", f"The distribution of {problem.target_name!r}.", ax)
    )
    title = f"{len(selection.rows):,} of {len(problem):,} rows of {problem.source.paths[0].name}"
    with whole_or_nothing(path) as draft:
        draft.write_text(render(title, facts, verdict, notes, pictures), "utf-8")


def _curve(bench: Bench, selector: Selector, verdict: Verdict) -> pl.DataFrame:
    say("Measuring other sizes for the report.")
    test, name = bench.test, type(selector).__name__
    points = [
        (name, verdict.size, verdict.size, verdict.score),
        *((RANDOM, verdict.size, verdict.size, score) for score in verdict.random),
    ]
    points += [(WHOLE, verdict.whole[0], *verdict.whole)] if verdict.whole else []
    for size in {round(verdict.size * share) for share in CURVE_SHARES} - {verdict.size}:
        if not max(test.target.n_classes, 1) <= size < len(bench.candidates):
            continue
        # A size at which the model cannot be fitted is left off the curve.
        with contextlib.suppress(ValueError):
            points += [(RANDOM, size, size, score) for score in bench.random_scores(size)]
            if "keep" in selector.get_params():
                other = bench.select(selector, size)
                points.append((name, size, len(other.rows), bench.score(other)))
    curve = pl.DataFrame(points, ["method", "keep", "size", "score"], orient="row")
    return curve.with_columns(select_time=0.0, fit_time=0.0)
