"""What goes into a selection's report."""

import contextlib
from operator import add
from pathlib import Path
from typing import Any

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
from coresift.plots.selection import draw_selection, draw_target
from coresift.problem.coordinates import coordinates
from coresift.problem.strata import essentials_first, least_size, stratified_order
from coresift.selectors.comparison import RANDOM, WHOLE
from coresift.study.leaks import without_records
from coresift.study.verdict import Verdict
from coresift.study.verdict_words import giveaway
from coresift.study.wrong_labels import CANNOT_TELL, WRONG, wrong_labels
from coresift.support.atomic import whole_or_nothing

SMALLER_SHARE = 0.35
DOUBTED_SAMPLE_ROWS, MOST_CLASSES = 20_000, 100


def write_report(path: Path, run: Run, record: dict[str, Any]) -> None:
    stored, kept = run.plan.table, run.choice.selection.rows
    problem, sections = stored.problem, [verdict_markup(run.verdict, run.notes)]
    if run.plan.giveaways and not run.verdict:
        sections.insert(0, section(f"Warning: {giveaway(run.plan.giveaways)}", "", ""))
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
    sections.append(section("This run", "", table((), about) + paragraphs(run.facts)))
    with whole_or_nothing(path, stored.source.form.origins) as draft:
        draft.write_text(
            page(
                f"{len(kept):,} of {rows:,} rows of {Path(stored.source.name).name}",
                sections,
            ),
            "utf-8",
        )


def _doubt_section(run: Run) -> str:
    stored, request, heading = run.plan.table, run.plan.request, "The most doubtful rows"
    problem, names = stored.problem, stored.feature_names
    order = stratified_order(problem.target, np.random.default_rng(request.seed))
    rows = np.sort(order[~problem.is_copy[order]][:DOUBTED_SAMPLE_ROWS])
    problem = without_records(problem.take(rows), [names.index(own) for own in run.plan.giveaways])
    labels = wrong_labels(problem, request.seed, request.jobs)
    worst = np.argsort(-labels.scores, kind="stable")[:SHOWN_ROWS]
    if not len(worst := worst[labels.scores[worst] > WRONG]):
        why = (
            f"Among {len(rows):,} rows, no target looks wrong." if labels.can_tell else CANNOT_TELL
        )
        return section(heading, why, "")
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
        f"Of {len(rows):,} rows, those whose target is likeliest to be wrong, going by models that "
        "did not train on them. Positions count from 0. The command audit looks at every row."
    )
    lines = map(add, leads, cells_at(stored.source, names, positions))
    return section(heading, caption, cell_table([*columns, *names], lines))


def _curve_section(run: Run, record: dict[str, Any]) -> str:
    if run.verdict:
        points = _measured_points(run, run.verdict)
        caption = "On the verdict's held-out rows. The band is the random samples' spread."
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
    plan, study, name = run.plan, run.plan.study, type(run.plan.selector).__name__
    stages = run.judged.selection.stages
    points = [(name, verdict.kept.size, verdict.kept.score)]
    points += [
        (RANDOM, sample.size, sample.score) for sample in (*verdict.samples, *verdict.larger)
    ]
    if verdict.is_whole and verdict.larger:
        points[-1] = (WHOLE, *points[-1][1:])
    kept, least = (
        as_trained(plan, run.judged),
        least_size(study.problem.target, study.problem.always_keep),
    )
    size = round(len(kept) * SMALLER_SHARE)
    if size < max(least, kept.target.n_classes):
        return points
    trials = [study.random_trial(size)]
    # A size at which the method cannot select is left off the curve.
    with contextlib.suppress(ValueError):
        if stages is not None and kept.weights is None and not kept.has_whole_groups:
            # Each start of a selection in rounds is a smaller one.
            order = essentials_first(
                np.argsort(stages, kind="stable"), kept.target, kept.always_keep
            )
            trials.append(study.trial(kept.take(order[:size])))
        elif plan.size is not None:
            trials.append(study.trial(as_trained(plan, choose(plan, study, size))))
    scored = zip((RANDOM, name), study.evaluate(trials), strict=False)
    return points + [(method, scores.size, scores.score) for method, scores in scored]
