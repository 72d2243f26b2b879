"""The whole job: a table in, its kept rows out, and a verdict."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from coresift.files.parts import Parts
from coresift.files.writing import TABLE_SUFFIXES, check_fits, check_path
from coresift.jobs.choosing import Choice, Chooser
from coresift.jobs.methods import Model, choose_model, load_own_model, load_selector, set_up
from coresift.jobs.report import size_curve, write_report
from coresift.jobs.request import Request, Say
from coresift.jobs.result import Result
from coresift.jobs.summary import describe
from coresift.jobs.table import Table, open_source, read_table
from coresift.judging.classes import class_counts, correction_advice, loss_warning, share_warning
from coresift.judging.held_out import HeldOutTest
from coresift.judging.verdict import Verdict
from coresift.kernels.arguments import Indices
from coresift.learners.estimators import task_of
from coresift.learners.scoring import RARE_SHARE
from coresift.problem import Problem
from coresift.problem.splits import hold_out
from coresift.selectors.auto import AutoSelector
from coresift.selectors.base import Selection, Selector, count_kept
from coresift.support.extras import require

HOLDOUT_SHARE, LEAST_HELD, MOST_HELD = 0.2, 10, 10_000
# The encoding's means and levels come from at most about this many rows.
TYPICAL_ROWS = 200_000
WHOLE_SECONDS = 10
WEIGHT_COLUMN = "weight"
# A method that took this share of a rare class is short of its rows.
WANTED_SHARE = 0.2


def select_rows(request: Request, say: Say, deliver: Callable[[Result], None]) -> Result:
    """`deliver` gets the rows before they are judged, so that no failure can lose them."""
    source, own_model = open_source(request), load_own_model(request.model)
    method = load_selector(request.method)
    if request.output:
        check_path(request.output, TABLE_SUFFIXES, source.paths)
    if request.report:
        check_path(request.report, (".html", ".htm"), source.paths)
        require("matplotlib", "plot")
    table = read_table(source, request, task_of(own_model, request.task), say)
    facts = describe(table, request.task == "auto" and own_model is None)
    say("\n".join(facts))
    count, problem = _count(method, table.problem, request), table.problem
    check_fits(request.output, source, count or 0)
    table, method = _with_weights(table, method, request)
    candidates, held, skipped = _set_aside(problem, count, request)
    problem.inputs.typical_rows = candidates[:: 1 + len(candidates) // TYPICAL_ROWS]
    model = choose_model(
        request, own_model, [request.method], problem, count or len(problem), calibrates=True
    )
    _check_request(table, method, model, request, say)
    facts.append(f"Metric: {model.learner.scorer.metric.label} of {model.name}.")
    say(facts[-1])

    may_reselect = request.reselect and not skipped
    reselects = may_reselect and problem.times is not None
    if reselects and request.max_time:
        request = replace(request, max_time=request.max_time / 2)
    selector = set_up(method, model, problem.target, request, verbose=True)
    chooser, start = (
        Chooser(table, problem.given_as(model.form), selector, request),
        time.perf_counter(),
    )
    with model.blamed():
        judged = choice = chooser.choose(candidates, count)
        reselects |= (
            may_reselect and method._calibrates and _lacks_rare_rows(problem, candidates, judged)
        )
        if reselects:
            choice = chooser.choose(np.arange(len(problem)), count, judged.selector)
    result = Result(table, choice, facts)
    deliver(result)
    facts.append(_outcome(problem, choice, request, time.perf_counter() - start))
    say(facts[-1])
    if problem.target.n_classes:
        facts.append(class_counts(problem.target, problem.target.take(choice.rows)))
        say(facts[-1])

    test = HeldOutTest(
        model.learner, chooser.problem.take(candidates), chooser.problem.take(held), request.seed
    )

    def as_trained(own: Choice) -> Selection:
        """With the weights only if they are written out, since that is how the user will train."""
        return Selection(
            np.searchsorted(candidates, own.rows), own.weights if table.weight_name else None
        )

    if skipped:
        result.notes.append(f"No verdict: {skipped}.")
    else:
        try:
            result.verdict = _judge(test, as_trained(judged), model, table, reselects)
            say(str(result.verdict))
            if (
                method._calibrates
                and not method.gives_weights
                and (correction := result.verdict.correction)
            ):
                result.notes.append(correction_advice(correction, problem.target))
        # The rows are delivered, and the user's model may fail in any way.
        except Exception as error:
            result.notes.append(f"No verdict: {model.name} could not be scored: {error}")
    result.notes += _cautions(table, choice)
    for note in result.notes:
        say(note)
    if request.report:
        curve = None
        if result.verdict:
            say("Measuring other sizes for the report.")
            curve = size_curve(
                test,
                result.verdict,
                selector,
                lambda size: as_trained(chooser.choose(candidates, size)),
            )
        write_report(request.report, result, curve, model.learner.scorer.scoring)
        say(f"Report: {request.report}")
    return result


def _count(method: Selector, problem: Problem, request: Request) -> int | None:
    """Of the whole table, whatever is held out. None for a method that chooses its size."""
    if not hasattr(method, "keep") and request.keep is not None:
        raise ValueError(f"{request.method} chooses its own size, so it takes no --keep")
    keep = getattr(method, "keep", None) if request.keep is None else request.keep
    return None if keep is None else count_kept(keep, problem)


def _with_weights(table: Table, method: Selector, request: Request) -> tuple[Table, Selector]:
    """The column for a method's own weights, and the method with them switched on."""
    if request.weighted and hasattr(method, "weighted"):
        method = method.set_params(weighted=True)
    elif request.weighted and not method.gives_weights:
        raise ValueError(
            f"--weighted needs a method that makes weights, which {request.method} does not"
        )
    if table.weight_name or not (request.weighted or request.method == "importance"):
        return table, method
    if WEIGHT_COLUMN in table.source.schema:
        raise ValueError(
            f"the table has a column {WEIGHT_COLUMN!r} already; name a new one for the weights "
            "with --weight-column"
        )
    return table._replace(weight_name=WEIGHT_COLUMN), method


def _lacks_rare_rows(problem: Problem, candidates: Indices, choice: Choice) -> bool:
    """Whether the method took so much of a rare class that it would want the held-out rows too."""
    if not (target := problem.target).n_classes:
        return False
    is_rare = target.class_sizes < 2 * RARE_SHARE * len(problem) / target.n_classes
    is_wanted = (
        target.take(choice.rows).class_sizes > WANTED_SHARE * target.take(candidates).class_sizes
    )
    return bool(
        (is_rare & is_wanted & (target.take(candidates).class_sizes < target.class_sizes)).any()
    )


def _check_request(
    table: Table, method: Selector, model: Model, request: Request, say: Say
) -> None:
    is_in_parts = isinstance(table.source, Parts)
    if is_in_parts and not hasattr(method, "keep"):
        raise ValueError(f"{request.method} chooses its own size, so it cannot work on parts")
    if table.weight_name and table.problem.weights is None and not method.gives_weights:
        raise ValueError(
            f"there is no column {table.weight_name!r}, and {request.method} makes no weights to "
            "put in a new one"
        )
    if request.max_time is not None and not hasattr(method, "max_time"):
        say(f"Warning: --max-time has no effect on the method {request.method}.")
    if request.scheduler and not is_in_parts:
        say("Warning: --scheduler has no effect on a single file.")
    if table.weight_name and not model.learner.weight_parameter:
        say(f"Warning: {model.name} takes no weights, so it is trained without them.")


def _set_aside(
    problem: Problem, count: int | None, request: Request
) -> tuple[Indices, Indices, str | None]:
    """The candidates, the rows for the verdict, and the reason if there are none."""
    rows, holdout = len(problem), request.holdout
    if holdout is None:
        size = min(round(rows * HOLDOUT_SHARE), MOST_HELD)
    else:
        size = holdout if isinstance(holdout, int) else round(holdout * rows)
    dropped = rows - (count or 1)
    if holdout == 0:
        reason = "--holdout is 0"
    elif size >= dropped:
        reason = f"keeping {count or 1:,} of {rows:,} rows leaves too few to hold out {size:,}"
    else:
        # The method, not the hold-out, should choose most of the rows that are dropped.
        size = min(size, max(dropped // 2, LEAST_HELD)) if holdout is None else size
        candidates, held = hold_out(problem, size, request.seed)[:2]
        if not request.reselect:
            candidates = np.union1d(candidates, np.flatnonzero(problem.always_keep))
            held = np.setdiff1d(held, candidates)
        if len(held) >= LEAST_HELD and len(candidates) > (count or 1):
            return np.sort(candidates), held, None
        reason = f"too few rows can be held out ({len(held):,}) or remain ({len(candidates):,})"
    return np.arange(rows), np.empty(0, np.intp), reason


def _judge(
    test: HeldOutTest, kept: Selection, model: Model, table: Table, is_earlier: bool
) -> Verdict:
    size, scoring = len(kept.rows), model.learner.scorer.scoring
    trial = test.trial(kept)
    score, random = trial.score, test.random_scores(size)
    if np.isnan([score, *random]).any():
        raise ValueError(f"{scoring} is not defined on the held-out rows")
    if isinstance(table.source, Parts):
        whole, left_out = None, "it is in parts"
    else:
        whole = test.whole_score(WHOLE_SECONDS)
        left_out = f"smaller fits predict over {WHOLE_SECONDS} s"
    return Verdict(
        model.learner.scorer.metric,
        model.name,
        size,
        len(test.test),
        score,
        random,
        None if whole is None else (len(test.candidates), whole),
        left_out,
        is_earlier,
        test.correction(trial.model),
    )


def _outcome(problem: Problem, choice: Choice, request: Request, seconds: float) -> str:
    kept, selector = len(choice.rows), choice.selector
    how = "the partitions' own selections" if selector is None else type(selector).__name__
    if isinstance(selector, AutoSelector) and selector.scores_:
        how += f" ({type(selector.best_selector_).__name__} won)"
    return (
        f"Kept {kept:,} of {len(problem):,} rows ({kept / len(problem):.1%}) "
        f"with {how} in {seconds:.1f} s" + (f": {request.output}" if request.output else ".")
    )


def _cautions(table: Table, choice: Choice) -> list[str]:
    problem, weights = table.problem, choice.weights if table.weight_name else None
    notes = [
        share_warning(problem.target, problem.target.take(choice.rows), problem.weights, weights)
    ]
    if problem.target.n_classes:
        notes.append(loss_warning(problem.target, problem.target.take(choice.rows)))
    if choice.weights is not None and not table.weight_name:
        notes.append(
            "These rows are meant to be weighted; --weight-column NAME writes the weights."
        )
    if getattr(choice.selector, "timed_out_", False):
        notes.append("--max-time cut the search short, so another run may keep other rows.")
    return [note for note in notes if note]
