"""The verdict on a selection, and its report."""

import contextlib
from pathlib import Path

import numpy as np
import polars as pl

from coresift.atomic import whole_or_nothing
from coresift.cli import say
from coresift.cli.selection import Bench, Selection
from coresift.cost import is_affordable
from coresift.evaluation.comparison import RANDOM, WHOLE
from coresift.evaluation.trial import Metric
from coresift.evaluation.verdict import Verdict
from coresift.files.parts import Parts
from coresift.kernels.arguments import Indices
from coresift.plots.axes import detached_axes
from coresift.plots.comparison import plot_comparison
from coresift.plots.selection import MOST_POINTS, draw_target, plot_selection
from coresift.report import Picture, render
from coresift.selectors.base import Selector

RANDOM_SAMPLES = 5
WHOLE_SECONDS = 10
CURVE_SHARES = (0.25, 0.5, 2)


def judge(bench: Bench, selection: Selection, held: Indices) -> Verdict:
    test, model, size, whole = bench.table(held), bench.model, len(selection.rows), None
    score = bench.score(selection, test)
    random = [bench.score(bench.sample(size, number), test) for number in range(RANDOM_SAMPLES)]
    if np.isnan([score, *random]).any():
        raise ValueError(f"{model.scoring} is not defined on the held-out rows")
    shape = len(bench.candidates), test.given.shape[1], test.target.n_classes
    # The whole table may be just what the user's own model cannot afford.
    if (
        not model.is_own
        and not isinstance(bench.problem.source, Parts)
        and is_affordable(model.estimator, *shape, WHOLE_SECONDS)
    ):
        whole = shape[0], bench.score(bench.sample(shape[0], 0), test)
    return Verdict(Metric.of(model.scoring), model.name, size, len(held), score, random, whole)


def write_report(
    path: Path,
    bench: Bench,
    selector: Selector,
    selection: Selection,
    held: Indices,
    verdict: Verdict | None,
    facts: list[str],
    notes: list[str],
) -> None:
    problem, pictures = bench.problem, []
    if verdict:
        curve = _curve(bench, selector, held, verdict)
        ax = plot_comparison(curve, scoring=bench.model.scoring, ax=detached_axes(7, 4))
        caption = "Other sizes, on the same held-out rows. The band is the random samples' spread."
        pictures.append(Picture("Size against score", caption, ax))
    rng = np.random.default_rng(0)
    shown = np.union1d(
        *(
            rng.choice(rows, min(len(rows), MOST_POINTS), replace=False)
            for rows in (bench.candidates, selection.rows)
        )
    )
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


def _curve(bench: Bench, selector: Selector, held: Indices, verdict: Verdict) -> pl.DataFrame:
    say("Measuring other sizes for the report.")
    test, name = bench.table(held), type(selector).__name__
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
            points += [
                (RANDOM, size, size, bench.score(bench.sample(size, number), test))
                for number in range(RANDOM_SAMPLES)
            ]
            if "keep" in selector.get_params():
                other = bench.select(selector, size)
                points.append((name, size, len(other.rows), bench.score(other, test)))
    curve = pl.DataFrame(points, ["method", "keep", "size", "score"], orient="row")
    return curve.with_columns(select_time=0.0, fit_time=0.0)
