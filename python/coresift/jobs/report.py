"""What goes into a selection's report."""

import contextlib
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from coresift.jobs.choosing import as_trained, choose
from coresift.jobs.page import (
    MOST_SHOWN_COLUMNS,
    SHOWN_ROWS,
    cell_table,
    page,
    paragraphs,
    picture,
    section,
    table,
    verdict_markup,
)
from coresift.jobs.run import Run
from coresift.jobs.table import cells_at
from coresift.learners.metric import show_number
from coresift.plots.axes import detached_axes
from coresift.plots.comparison import plot_comparison
from coresift.plots.selection import draw_target
from coresift.problem.strata import least_size, stratified_order
from coresift.selectors.comparison import RANDOM, WHOLE
from coresift.study.leaks import without_records
from coresift.study.verdict import Verdict
from coresift.study.wrong_labels import CANNOT_TELL, WRONG, wrong_labels
from coresift.support.atomic import whole_or_nothing
from coresift.support.silence import no_warnings
from coresift.support.wording import counted

# The curve's other sizes, as shares of the kept rows. A larger one would cost more than the run.
SMALLER_SHARES = (0.4, 0.15)
KEPT, WARNING = "kept rows", "Warning: "
DOUBTED_SAMPLE_ROWS, MOST_CLASSES = 20_000, 100


class Doubts(NamedTuple):
    warnings: list[str]
    markup: str


def write_report(path: Path, run: Run, record: dict[str, Any]) -> None:
    """What needs action comes first: the warnings, the advice, and the targets that look wrong."""
    stored, kept = run.plan.table, run.choice.selection.rows
    problem, doubts = stored.problem, _doubts(run)
    warnings = [line for line in (*run.facts, *run.notes) if line.startswith(WARNING)]
    facts, notes = ([own for own in part if own not in warnings] for part in (run.facts, run.notes))
    sections = [
        paragraphs(warnings + doubts.warnings, "note"),
        verdict_markup(run.verdict, notes),
        doubts.markup if doubts.warnings else "",
    ]
    if columns := getattr(run.verdict, "columns", None):
        worst = sorted(columns, key=lambda own: -own[1])[:MOST_CLASSES]
        gaps = [(name, f"{own:.1%}", f"{random:.1%}") for name, own, random in worst]
        caption = "The share of the rows by which each column's distribution is off the table's."
        sections.append(
            section("Each column", caption, table(("column", "kept rows", "random samples"), gaps))
        )
    if run.plan.model and (run.verdict or record["curve"]):
        sections.append(_curve_section(run, record))
    if len(record["race"]) > 1:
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
    if len(stored.target_names) == 1:
        ax = draw_target(
            detached_axes(7, 3.5), problem.target, kept, name := stored.target_names[0]
        )
        sections.append(
            picture("The target before and after", f"The distribution of {name!r}.", ax)
        )
    sections.append("" if doubts.warnings else doubts.markup)
    rows = counted(problem.target.table_rows, "row")
    about = [
        ("command", record["command"] or "coresift.select, in Python"),
        ("seed", record["seed"]),
        ("input", f"{rows} and {counted(stored.n_features, 'feature')}"),
        ("versions", ", ".join(f"{name} {own}" for name, own in record["versions"].items())),
    ]
    sections.append(section("This run", "", table((), about) + paragraphs(facts)))
    title = f"{len(kept):,} of {rows} of {Path(stored.source.name).name}"
    with whole_or_nothing(path, stored.source.form.origins) as draft:
        draft.write_text(page(title, sections), "utf-8")


def _doubts(run: Run) -> Doubts:
    stored, request, heading = run.plan.table, run.plan.request, "The most doubtful rows"
    problem, names = stored.problem, stored.feature_names
    if len(stored.target_names) != 1 or len(problem) < 2:
        return Doubts([], "")
    order = stratified_order(problem.target, np.random.default_rng(request.seed))
    rows = np.sort(order[~problem.is_copy[order]][:DOUBTED_SAMPLE_ROWS])
    problem = without_records(problem.take(rows), [names.index(own) for own in run.plan.giveaways])
    labels = wrong_labels(problem, request.seed, request.jobs)
    wrong, among = int((labels.scores > WRONG).sum()), counted(len(rows), "row")
    if not wrong:
        why = f"Among {among}, no target looks wrong." if labels.can_tell else CANNOT_TELL
        return Doubts([], section(heading, why, ""))
    worst = np.argsort(-labels.scores, kind="stable")[: min(wrong, SHOWN_ROWS)]
    positions, names = stored.rows[rows[worst]], names[:MOST_SHOWN_COLUMNS]
    columns = {
        "position": positions,
        "target": problem.target.given[worst],
        "predicted": labels.predicted[worst],
        "score": labels.scores[worst].round(2),
        "stage": run.stages[rows[worst]],
    }
    leads = zip(*(own.tolist() for own in columns.values()), strict=True)
    caption = (
        "Those whose target is likeliest to be wrong, going by models that did not train on them. "
        "Positions count from 0. The command audit looks at every row."
    )
    lines = map(add, leads, cells_at(stored.source, names, positions))
    warning = f"{WARNING}the target looks wrong in {wrong:,} of {among} checked; see below."
    return Doubts([warning], section(heading, caption, cell_table([*columns, *names], lines)))


def _curve_section(run: Run, record: dict[str, Any]) -> str:
    if run.verdict:
        points = _measured_points(run, run.verdict)
        caption = (
            "On the verdict's held-out rows. Each size of kept rows is a selection of its own."
        )
    else:
        reference, *tried = run.judged.selector.curve_.select("method", "size", "score").rows()
        points = [(WHOLE if reference[0] == WHOLE else RANDOM, reference[1], reference[2]), *tried]
        caption = f"The sizes tried, beside the {reference[0]}, on rows that the selector held out."
    curve = pl.DataFrame(points, ["method", "size", "score"], orient="row").filter(
        pl.col("score").is_finite()
    )
    curve = curve.with_columns(keep="size", select_time=0.0, fit_time=0.0)
    scorer = run.plan.required_model.learner.scorer
    ax = plot_comparison(curve, scoring=scorer.scoring, ax=detached_axes(7, 4))
    ax.set_ylabel(scorer.metric.label)
    return picture("Size against score", caption, ax)


def _measured_points(run: Run, verdict: Verdict) -> list[tuple[str, int, float]]:
    plan, study = run.plan, run.plan.study
    points = [(KEPT, verdict.kept.size, verdict.kept.score)]
    points += [(RANDOM, own.size, own.score) for own in (*verdict.samples, *verdict.larger)]
    if verdict.is_whole and verdict.larger:
        points.append((WHOLE, *points[-1][1:]))
    least = max(least_size(study.problem.target, study.problem.always_keep), 2)
    for size in (round(verdict.kept.size * share) for share in SMALLER_SHARES):
        if size < least or not hasattr(plan.selector, "keep"):
            break
        # The method, or the user's model, may fail in any way on so few rows.
        with contextlib.suppress(Exception), no_warnings():
            kept = as_trained(plan, choose(plan, study, size))
            ours, random = study.evaluate([study.trial(kept), study.random_trial(len(kept))])
            points += [(KEPT, ours.size, ours.score), (RANDOM, random.size, random.score)]
    return points
