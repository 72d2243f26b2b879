"""The whole job: a table in, its kept rows out, and a verdict."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from coresift.files.source import Source
from coresift.jobs.choosing import Choice, as_trained, choose_and_reselect, weighted_rival
from coresift.jobs.lake.tables import beside_another_sample
from coresift.jobs.methods import with_remedy
from coresift.jobs.plan import Plan, make_plan
from coresift.jobs.request import Request, Say
from coresift.jobs.result import Result
from coresift.jobs.run import Run
from coresift.jobs.storing import store
from coresift.problem.coordinates import coordinates
from coresift.problem.target import Target
from coresift.selectors.auto import AutoSelector
from coresift.selectors.teacher.distilled import DistilledSample
from coresift.study.classes import class_counts, correction_advice, loss_warning, share_warning
from coresift.study.judge import judge
from coresift.study.likeness import judge_likeness
from coresift.study.measurements import INTERVAL
from coresift.study.samples import look_ahead
from coresift.study.verdict import Verdict
from coresift.support.progress import progress_bar
from coresift.support.threads import limited_libraries
from coresift.support.wording import listed, named


def select_rows(
    source: Source,
    request: Request,
    say: Say,
    check: Callable[[Plan], None] = lambda _: None,
    deliver: Callable[[Run], None] = lambda _: None,
) -> Result:
    """`check` may refuse the plan. `deliver` gets the rows before a verdict can fail."""
    start = time.monotonic(), time.process_time()
    plan = make_plan(source, request, say)
    check(plan)
    with plan.study.memory.tasks.ending():
        # The passes over a lake are part of the selection.
        return _run(plan, start if plan.table.is_sampled else None, say, deliver)


def _run(
    plan: Plan, start: tuple[float, float] | None, say: Say, deliver: Callable[[Run], None]
) -> Result:
    request, start = plan.request, start or (time.monotonic(), time.process_time())
    if plan.is_shared and len(plan.study.test) and (plan.size or not request.reference_size):
        look_ahead(plan.study, plan.size)
    with plan.model.blamed() if plan.model else nullcontext():
        judged, choice = choose_and_reselect(plan)
    end, processor = time.monotonic(), time.process_time() - start[1]
    # Workers' processor time is not ours to read, but they took at least the clock's.
    processor = max(processor, end - start[0]) if request.scheduler else processor
    run = Run(plan, judged, choice, end - start[0], plan.facts + _outcome(plan, choice))
    # First, since a pipe's reader may end the run by having had enough.
    run.facts += store(plan.table, plan.lake, request)
    deliver(run)
    end_of_line = f": {request.output}" if request.output else "."
    run.facts[len(plan.facts)] += f" in {run.select_seconds:.1f} s{end_of_line}"
    say("\n".join(run.facts[len(plan.facts) :]))
    _judge(run)
    if run.verdict:
        # The verdict's fits that ran beside the selection are no part of its time.
        (tasks := plan.study.memory.tasks).finish()
        seconds = max(processor - tasks.seconds_aside(end), 0)
        run.verdict = replace(run.verdict, select_seconds=seconds)
        say(str(run.verdict))
    plan.study.offer(None)
    run.notes += _cautions(run)
    for note in run.notes:
        say(note)
    return Result(run)


def _outcome(plan: Plan, choice: Choice) -> list[str]:
    rows, selector, target = choice.selection.rows, choice.selector, plan.problem.target
    how = type(selector).__name__
    if isinstance(selector, AutoSelector) and selector.scores_:
        how += f" ({type(selector.best_selector_).__name__} won)"
    total = target.table_rows
    kept = f"Kept {len(rows):,} of {total:,} rows ({len(rows) / total:.1%}) with {how}"
    return [kept, class_counts(target, target.take(rows))] if target.n_classes else [kept]


def _judge(run: Run) -> None:
    plan, start = run.plan, time.perf_counter()
    if plan.why_no_verdict:
        run.notes.append(f"No verdict: {plan.why_no_verdict}.")
    elif len(run.choice.selection.rows) == plan.problem.target.table_rows:
        advice = ", so train on everything" if plan.model else ""
        run.notes.append(f"No verdict: every row was kept{advice}.")
    elif plan.model is None:
        run.verdict = _likeness(run)
    else:
        try:
            run.verdict = _scored(run, plan.model.name)
        # The rows are delivered, and the user's model may fail in any way.
        except Exception as error:
            cause = f"{plan.model.name} could not be scored: {with_remedy(error)}"
            run.notes.append(f"No verdict: {cause}")
    run.verdict_seconds = time.perf_counter() - start


def _scored(run: Run, model: str) -> Verdict:
    plan, seconds = run.plan, run.select_seconds
    kept, rival = as_trained(plan, run.judged), partial(weighted_rival, plan, run.judged)
    with progress_bar("Verdict", plan.request.shows_progress) as progress:
        verdict, run.correction = judge(
            plan.study, kept, rival, model, seconds, plan.table.categories, progress
        )
    return replace(verdict, is_earlier=run.choice is not run.judged, giveaways=plan.giveaways)


def _likeness(run: Run) -> Verdict:
    plan, (kept, selector) = run.plan, run.choice
    problem, request, table_rows = plan.problem, plan.request, None
    if plan.lake and plan.table.is_sampled and request.previous is None:
        problem = beside_another_sample(plan.lake, kept.rows, request)
        kept, table_rows = replace(kept, rows=np.arange(len(kept.rows))), plan.lake.census.rows
    elif plan.table.is_sampled:
        run.notes.append("The verdict is on the stored sample, from which the rows were chosen.")
    scale = getattr(selector, "scale", True)
    metric: Any = getattr(selector, "metric", "euclidean")
    # Another seed, so that a sparse table is not judged in the projection that chose the rows.
    points = coordinates(problem, request.seed + 1, scale, metric, balances=False)
    weights, names = kept.weights if plan.table.weight_name else None, plan.table.feature_names
    with limited_libraries():
        return judge_likeness(
            problem, points, kept.rows, weights, names, request.seed, request.jobs, table_rows
        )


def _size_note(run: Run, selector: AutoSelector) -> str:
    note = (
        f"The size was sought for a held-out loss at most {selector.tolerance * 100:g}% above that "
        f"of the {selector.reference_}."
    )
    if (verdict := run.verdict) is None or not verdict.larger:
        return note
    reference = verdict.reference.score
    loss = run.plan.study.learner.scorer.loss(reference) or np.nan
    gap, noise = (reference - verdict.kept.score) / loss, INTERVAL * verdict.gap_error / loss
    if not gap > selector.tolerance:
        return note
    why = (
        f"which their noise of ±{noise:.1%} explains"
        if gap - noise <= selector.tolerance
        else "so the rows that chose the size flattered it; a lower tolerance keeps more"
    )
    return f"{note} On the verdict's own rows it is {gap:.1%} above, {why}."


def _cautions(run: Run) -> list[str]:
    table, (kept, selector) = run.plan.table, run.choice
    target, weights = table.problem.target, kept.weights if table.weight_name else None
    notes: list[str | None] = []
    if isinstance(selector, AutoSelector) and selector.reference_:
        notes.append(_size_note(run, selector))
    if run.distilled and isinstance(getattr(selector, "best_selector_", selector), DistilledSample):
        # The rows' own targets no longer matter.
        target = Target.absent(len(target.values))
    shifted = share_warning(target, target.take(kept.rows), table.problem.weights, weights)
    # A teacher's quotas give right probabilities, whatever the shares are.
    if shifted and not (selector._has_teacher and run.plan.study.learner.scorer.needs_chances):
        notes += [shifted, run.correction and correction_advice(run.correction, target)]
    if target.n_classes:
        notes.append(loss_warning(target, target.take(kept.rows)))
    if run.distilled:
        how = "the new target in"
        if table.problem.target.n_classes:
            how = "a copy of each row for each class, weighted by its chance in"
        notes.append(
            f"Train on {how} {listed(list(run.distilled), 3)}; the table's own target is untouched."
        )
    if getattr(selector, "timed_out_", False):
        notes.append(
            f"{named('max_time')} cut the search short, so another run may keep other rows."
        )
    return [note for note in notes if note]
