"""From a request to all that a selection needs, refusing what cannot work before it starts."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from coresift.files.lake.parts import Parts
from coresift.files.source import Source
from coresift.jobs.lake import Lake
from coresift.jobs.lake.tables import pool_table, sample_lake
from coresift.jobs.methods import Model, choose_model, load_own_model, task_for
from coresift.jobs.previous import after_previous
from coresift.jobs.request import Request, Say
from coresift.jobs.selector import check_without_target, load_selector, set_up, with_options
from coresift.jobs.summary import check_usable, describe, describe_form
from coresift.jobs.table import Table, read_table
from coresift.kernels.arguments import Indices, check_length
from coresift.learners.estimators import reads_text, require_weight_parameter
from coresift.learners.loss_names import is_ranker
from coresift.learners.losses import UNKNOWN
from coresift.problem import Problem
from coresift.problem.containers import as_array
from coresift.problem.copies import copies_warning, with_originals
from coresift.problem.splits import Split, hold_out, split_around, split_marks, with_marked
from coresift.problem.strata import rows_for_values
from coresift.selectors.base import Selector
from coresift.selectors.keep import warn_of_one_row
from coresift.selectors.random_sample import RandomSample
from coresift.study import Study
from coresift.study.leaks import giveaways
from coresift.study.verdict_words import giveaway
from coresift.support.wording import named, option

HOLDOUT_SHARE, LEAST_HELD, MOST_HELD = 0.2, 10, 20_000
# The encoding's means and levels come from at most about this many rows.
TYPICAL_ROWS = 200_000


class Plan(NamedTuple):
    request: Request
    table: Table
    model: Model | None
    """None without a target."""
    selector: Selector
    """Set up, but not fitted."""
    size: int | None
    """Of the whole table, whatever is held out. None if the method finds the size."""
    study: Study
    is_shared: bool
    """Whether the selector works in `study`: it has a teacher, and no model or seed of its own."""
    why_no_verdict: str | None
    facts: list[str]
    giveaways: tuple[str, ...]
    lake: Lake | None
    """For a table in parts, of which `table` is then the pool."""

    @property
    def problem(self) -> Problem:
        """As the model sees it."""
        return self.study.problem

    @property
    def required_model(self) -> Model:
        if self.model is None:
            raise ValueError("this needs a target")
        return self.model


def make_plan(source: Source, request: Request, say: Say) -> Plan:
    warn_of_one_row(request.keep)
    method = load_selector(request.method or request.method_name)
    if request.model is None and not request.no_target:
        # Rows are judged under the model that they are chosen for.
        request = replace(request, model=getattr(method, "estimator", None))
    own_model = load_own_model(request.model)
    request = replace(request, whole_groups=request.whole_groups or is_ranker(own_model))
    if request.whole_groups and request.group is None:
        raise ValueError(f"a ranker, or {option('whole_groups', True)}, needs {option('group')}")
    if request.no_target:
        check_without_target(method, request)
    task, lake = task_for(request, own_model), None
    if isinstance(source := after_previous(source, request), Parts):
        table = pool_table(lake := sample_lake(source, request, task, method, say), request)
    else:
        table = read_table(source, request, task, say)
    facts = describe(table, request)
    say("\n".join(facts))
    said = len(facts)
    if not (isinstance(method, RandomSample) or reads_text(own_model)):
        check_usable(table)
    method, table, count = with_options(method, table, request)
    table = _prepared(table, request, count)
    candidates, held, why_no_verdict = _set_aside(table.problem, count, request)
    # The scout learns from the candidates alone, so the verdict's rows play no part.
    if lake and lake.add_hard_rows(table.problem, candidates):
        positions, weight_name = table.rows[held], table.weight_name
        table = pool_table(lake, request)._replace(weight_name=weight_name)
        table = _prepared(table, request, count)
        split = split_around(table.problem, np.searchsorted(table.rows, positions), request.seed)
        candidates, held = _candidates_and_held(table.problem, split, request)
    problem = table.problem
    problem.inputs.typical_rows = candidates[:: 1 + len(candidates) // TYPICAL_ROWS]
    size = None if getattr(method, "keep", None) == "auto" else count or len(problem)
    model = None
    if not request.no_target:
        model = choose_model(request, own_model, [request.method_name], table, size)
        table = table._replace(problem=(problem := model.problem))
        facts += describe_form(model, table)
        facts.append(f"Metric: {model.learner.scorer.metric.label} of {model.name}.")
        if method._needs_weights:
            require_weight_parameter(model.estimator)
    facts += [f"Warning: {text}." for text in _warnings(table, method, model, held, request)]
    if leaks := tuple(giveaways(problem, table.feature_names)):
        facts.append(
            f"Warning: {giveaway(leaks)}. If it is not known when you predict, leave it out with "
            f"{option('ignore', leaks[0])}."
        )
    say("\n".join(facts[said:]))
    selector = set_up(method, model, problem.target, request, request.shows_progress)
    if problem.times is not None and request.holdout is None and not request.whole_groups:
        # The whole share is held out, so that it spans more time, but not all of it is scored.
        held = held[np.argsort(problem.times[held], kind="stable")]
        held = np.sort(held[:: 1 + (len(held) - 1) // MOST_HELD or 1])
    problem = _with_given_rows(problem, method, table)
    study = Study.of(problem, model and model.learner, request.seed, request.jobs)
    study = study.holding_out(candidates, held)
    wishes = {"estimator": own_model, "random_state": request.seed}
    wishes |= {"scoring": request.scoring, "pos_label": request.pos_label}
    is_alike = all(getattr(method, name, None) in (None, value) for name, value in wishes.items())
    is_shared = bool(method._has_teacher and model and is_alike)
    return Plan(
        request, table, model, selector, count, study, is_shared, why_no_verdict, facts, leaks, lake
    )


def _prepared(table: Table, request: Request, count: int | None) -> Table:
    """With its copies known, and a row of each value of `by` marked to be kept."""
    if request.whole_groups and table.is_sampled:
        raise ValueError("the table is too large to load, and a sample of it has no whole groups")
    problem = replace(table.problem, has_whole_groups=request.whole_groups)
    problem = problem if request.no_target else with_originals(problem)
    if table.by is not None:
        order = np.random.default_rng(request.seed).permutation(len(problem))
        if problem.times is not None:
            order = order[np.argsort(problem.times[order], kind="stable")]
        problem = problem.keeping(rows_for_values(table.by.codes, problem.always_keep, order))
        if (needed := problem.always_keep.sum()) > (count or len(problem) // 2):
            raise ValueError(
                f"{option('by', request.by)} keeps a row of each value, which takes {needed:,} "
                "rows; keep more, or name a column with fewer values"
            )
    return table._replace(problem=problem)


def _with_given_rows(problem: Problem, method: Selector, table: Table) -> Problem:
    """A selector's own predictions and splits name the source's rows, of which it gets a part."""
    teacher, cv = getattr(method, "teacher", None), getattr(method, "cv", None)
    if teacher is None and cv is None:
        return problem
    source = table.source
    total = source.size if isinstance(source, Parts) else len(source.values(table.target_names))
    if teacher is not None and not hasattr(teacher, "fit") and np.ndim(teacher):
        check_length("teacher", len(predictions := as_array(teacher)), total)
        problem = replace(problem, predictions=predictions[table.rows])
    marks = split_marks(cv, total)
    return problem if marks is None else replace(problem, splits=marks[table.rows])


def _warnings(
    table: Table, method: Selector, model: Model | None, held: Indices, request: Request
) -> Iterator[str]:
    problem, groups = table.problem, table.problem.groups
    if request.max_time is not None and not hasattr(method, "max_time"):
        yield f"{named('max_time')} has no effect on the method {request.method_name}"
    if request.scheduler and not isinstance(table.source, Parts):
        yield f"{named('scheduler')} has no effect on a single file"
    if table.weight_name and model and not model.learner.weight_parameter:
        yield f"{model.name} takes no weights, so it is trained without them"
    if model and model.learner.loss == UNKNOWN:
        yield (
            f"the loss of {model.name} is unknown, so the rows are chosen for the loss "
            f"{model.learner.taught_loss}; a pinball or deviance metric as {named('scoring')} "
            "changes that"
        )
    if table.by is not None and table.is_sampled:
        yield f"{named('by')} only knows the values among the {len(problem):,} rows that were drawn"
    if problem.originals is not None:
        yield copies_warning(problem)
    if groups is not None and problem.times is not None and len(held) and not request.whole_groups:
        earlier = groups[problem.times < problem.times[held].min()]
        if np.isin(groups[held], earlier).mean() > 0.5:
            yield (
                "the groups span the period, so the verdict is on later rows of the same groups; "
                f"to judge new groups, drop {option('time')}"
            )


def _set_aside(
    problem: Problem, count: int | None, request: Request
) -> tuple[Indices, Indices, str | None]:
    """The candidates, the rows for the verdict, and the reason if there are none."""
    rows, holdout = len(problem), request.holdout
    if holdout is None:
        size = round(problem.target.random_rows * HOLDOUT_SHARE)
        size = min(size, MOST_HELD) if problem.times is None else size
    elif isinstance(holdout, Integral) and holdout >= 0:
        size = int(holdout)
    elif isinstance(holdout, Real) and 0 <= holdout < 1:
        size = round(holdout * problem.target.table_rows)
    else:
        raise ValueError(
            f"{option('holdout', holdout)} is impossible: give a row count, or a share under 1"
        )
    dropped = rows - (count or 1)
    if holdout == 0:
        reason = f"{named('holdout')} is 0"
    elif request.no_target:
        # The kept rows are compared with the whole table.
        return np.arange(rows), np.empty(0, np.intp), None
    elif size >= dropped:
        reason = f"keeping {count or 1:,} of {rows:,} rows leaves too few to hold out {size:,}"
    else:
        # The method, not the hold-out, should choose most of the rows that are dropped.
        size = min(size, max(dropped // 2, LEAST_HELD)) if holdout is None else size
        split = hold_out(problem, size, request.seed)
        candidates, held = _candidates_and_held(problem, split, request)
        if len(held) >= LEAST_HELD and len(candidates) > (count or 1):
            return candidates, held, None
        reason = f"too few rows can be held out ({len(held):,}) or remain ({len(candidates):,})"
    return np.arange(rows), np.empty(0, np.intp), reason


def _candidates_and_held(
    problem: Problem, split: Split, request: Request
) -> tuple[Indices, Indices]:
    if request.reselect:
        return np.sort(split.training), split.validation
    candidates = with_marked(split.training, problem.always_keep)
    return candidates, np.sort(split.validation[~np.isin(split.validation, candidates)])
