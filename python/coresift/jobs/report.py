"""What goes into a selection's report."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from coresift.jobs.choosing import as_trained, choose
from coresift.jobs.page import page, paragraphs, picture, section, table, verdict_markup
from coresift.jobs.run import Run
from coresift.judging.comparison import RANDOM, WHOLE
from coresift.judging.verdict import Verdict
from coresift.learners.scoring import show_number
from coresift.plots.axes import detached_axes
from coresift.plots.comparison import plot_comparison
from coresift.plots.selection import draw_selection, draw_target
from coresift.problem.coordinates import coordinates
from coresift.problem.strata import stratified_order
from coresift.support.atomic import whole_or_nothing

CURVE_SHARES = (0.25, 0.5, 2)
DOUBTFUL_ROWS, MOST_CLASSES = 15, 100


def write_report(path: Path, run: Run, record: dict[str, Any]) -> None:
    stored, kept, reword = run.plan.table, run.choice.selection.rows, run.plan.request.reword
    problem, sections = stored.problem, [reword(verdict_markup(run.verdict, run.notes))]
    if columns := getattr(run.verdict, "columns", None):
        worst = sorted(columns, key=lambda own: -own[1])[:MOST_CLASSES]
        gaps = [(name, f"{own:.1%}", f"{random:.1%}") for name, own, random in worst]
        caption = "The share of the rows by which each column's distribution is off the table's."
        sections.append(
            section("Each column", caption, table(("column", "kept rows", "random samples"), gaps))
        )
    if run.plan.model and (record["curve"] or run.verdict):
        sections.append(_curve_section(run, record))
    if record["race"]:
        scores = [
            (own["method"], "failed" if own["score"] is None else show_number(own["score"]))
            for own in record["race"]
        ]
        caption = "Each method's score on the rows that the selector held out for itself."
        sections.append(
            section("The race", caption, table(("method", record["metric"]["name"]), scores))
        )
    if classes := sorted(record["classes"], key=lambda own: own["rows"])[:MOST_CLASSES]:
        counts = [
            (
                own["label"],
                f"{own['rows']:,}",
                f"{own['kept']:,}",
                f"{own['kept'] / own['rows']:.1%}",
            )
            for own in classes
        ]
        sections.append(
            section(
                "Rows kept by class",
                "The smallest classes come first.",
                table(("class", "rows", "kept", "share"), counts),
            )
        )
    # A lake's pool leans to hard rows, which the picture should not.
    order = stratified_order(problem.target, np.random.default_rng(0))
    shown = np.union1d(order[: problem.target.random_rows], kept)
    ax = draw_selection(
        detached_axes(7, 4.5),
        lambda rows: coordinates(problem.take(shown[rows]), 0),
        len(shown),
        np.searchsorted(shown, kept),
        "pca",
    )
    caption = (
        "The two directions in which the standardised features vary most. A large table is sampled."
    )
    sections.append(picture("Kept and dropped rows", caption, ax))
    if len(stored.target_names) == 1:
        ax = draw_target(
            detached_axes(7, 3.5), problem.target, kept, name := stored.target_names[0]
        )
        sections.append(
            picture("The target before and after", f"The distribution of {name!r}.", ax)
        )
    if len(stored.target_names) == 1 and len(problem) > 1:
        sections.append(_doubt_section(run))
    rows = problem.target.table_rows
    about = [
        ("command", record["command"] or "coresift.select, in Python"),
        ("seed", record["seed"]),
        ("input", f"{rows:,} rows and {stored.n_features:,} features"),
        ("versions", ", ".join(f"{name} {own}" for name, own in record["versions"].items())),
    ]
    sections.append(section("This run", "", table((), about) + paragraphs(map(reword, run.facts))))
    with whole_or_nothing(path) as draft:
        draft.write_text(
            page(
                f"{len(kept):,} of {rows:,} rows of {Path(stored.source.name).name}",
                sections,
            ),
            "utf-8",
        )


def _doubt_section(run: Run) -> str:
    doubtful, among = run.most_doubtful(DOUBTFUL_ROWS)

    def shown(value: object) -> object:
        return show_number(value) if isinstance(value, float) else value

    columns = ("position", "target", "predicted", "doubt", "stage")
    rows = [[shown(value) for value in own] for own in doubtful.select(columns).rows()]
    caption = (
        f"Of {among:,} rows, those whose target is most at odds with a model that did not train on "
        "them. Positions count from 0."
    )
    return section("The most doubtful rows", caption, table(columns, rows))


def _curve_section(run: Run, record: dict[str, Any]) -> str:
    if record["curve"]:
        reference, *tried = run.judged.selector.curve_.select("method", "size", "score").rows()
        points: list[Any] = [(WHOLE if reference[0] == WHOLE else RANDOM, *reference[1:]), *tried]
        caption = f"The sizes tried, beside the {reference[0]}, on rows that the selector held out."
    else:
        points = _measured_points(run, run.verdict)  # type: ignore[arg-type]
        caption = "Other sizes, on the same held-out rows. The band is the random samples' spread."
    curve = pl.DataFrame(points, ["method", "size", "score"], orient="row").filter(
        pl.col("score").is_finite()
    )
    curve = curve.with_columns(keep="size", select_time=0.0, fit_time=0.0)
    scorer = run.plan.required_model.learner.scorer
    ax = plot_comparison(curve, scoring=scorer.scoring, ax=detached_axes(7, 4))
    ax.set_ylabel(scorer.metric.label)
    return picture("Size against score", caption, ax)


def _measured_points(run: Run, verdict: Verdict) -> list[tuple[str, int, float]]:
    plan, test, name = run.plan, run.test, type(run.plan.selector).__name__
    points = [(name, verdict.kept.size, verdict.kept.score)]
    for own in [*verdict.samples, *verdict.larger]:
        points.append(
            (
                WHOLE if own.size == test.candidates.target.table_rows else RANDOM,
                own.size,
                own.score,
            )
        )
    for size in sorted(
        {round(verdict.kept.size * share) for share in CURVE_SHARES} - {verdict.kept.size}
    ):
        if not max(test.test.target.n_classes, 1) <= size < test.candidates.target.random_rows:
            continue
        # A size at which the model cannot be fitted is left off the curve.
        with contextlib.suppress(ValueError):
            if size < verdict.kept.size:
                points += [
                    (RANDOM, size, test.measure(test.sample(size, nth))[0].score)
                    for nth in range(len(verdict.samples))
                ]
            if hasattr(plan.selector, "keep"):
                other = test.measure(as_trained(plan, choose(plan, plan.candidates, size)))[0]
                points.append((name, other.size, other.score))
    return points
