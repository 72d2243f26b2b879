"""From a request to all that a selection needs, refusing what cannot work before it starts."""

from dataclasses import replace
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

from coresift.files.lake.parts import Parts
from coresift.files.source import Source
from coresift.jobs.lake import Lake
from coresift.jobs.lake.tables import pool_table, sample_lake
from coresift.jobs.methods import Model, choose_model, load_own_model, load_selector, set_up
from coresift.jobs.opening import after_previous
from coresift.jobs.request import Request, Say
from coresift.jobs.summary import describe
from coresift.jobs.table import Table, read_table
from coresift.kernels.arguments import Indices
from coresift.learners.estimators import task_of
from coresift.problem import Problem
from coresift.problem.splits import Split, hold_out, split_around
from coresift.selectors.auto import AutoSelector
from coresift.selectors.base import Selector, count_kept

HOLDOUT_SHARE, LEAST_HELD, MOST_HELD = 0.2, 10, 10_000
# The encoding's means and levels come from at most about this many rows.
TYPICAL_ROWS = 200_000
WEIGHT_COLUMN = "weight"


class Plan(NamedTuple):
    request: Request
    table: Table
    model: Model | None
    """None without a target."""
    selector: Selector
    """Set up, but not fitted."""
    size: int | None
    """Of the whole table, whatever is held out. None if the method finds the size."""
    candidates: Indices
    held: Indices
    why_no_verdict: str | None
    facts: list[str]
    lake: Lake | None
    """For a table in parts, of which `table` is then the pool."""

    @property
    def problem(self) -> Problem:
        """As the model sees it."""
        return self.table.problem.given_as(self.model.form if self.model else None)

    @property
    def required_model(self) -> Model:
        if self.model is None:
            raise ValueError("this needs a target")
        return self.model


def make_plan(source: Source, request: Request, say: Say) -> Plan:
    method = load_selector(request.method or request.method_name)
    if request.model is None and not request.no_target:
        # Rows are judged under the model that they are chosen for.
        request = replace(request, model=getattr(method, "estimator", None))
    own_model = load_own_model(request.model)
    if request.no_target:
        _check_without_target(method, request)
    task, lake = task_of(own_model, request.task), None
    if isinstance(source := after_previous(source, request), Parts):
        table = pool_table(lake := sample_lake(source, request, task, method, say), request)
    else:
        table = read_table(source, request, task, say, isinstance(own_model, Pipeline))
    facts = describe(table, request)
    say("\n".join(facts))
    said = len(facts)
    method._check_target(table.problem.target)
    method, count = _with_size(method, table, request)
    table, method = _with_weights(table, method, request)
    candidates, held, why_no_verdict = _set_aside(table.problem, count, request)
    # The scout learns from the candidates alone, so the verdict's rows play no part.
    if lake and lake.add_hard_rows(table.problem, candidates):
        positions = table.rows[held]
        table = pool_table(lake, request)._replace(weight_name=table.weight_name)
        split = split_around(table.problem, np.searchsorted(table.rows, positions), request.seed)
        candidates, held = _candidates_and_held(table.problem, split, request)
    problem = table.problem
    problem.inputs.typical_rows = candidates[:: 1 + len(candidates) // TYPICAL_ROWS]
    size = None if getattr(method, "keep", None) == "auto" else count or len(problem)
    model = None
    if not request.no_target:
        model = choose_model(
            request, own_model, [request.method_name], problem, size, calibrates=True
        )
        facts.append(f"Metric: {model.learner.scorer.metric.label} of {model.name}.")
    if request.max_time is not None and not hasattr(method, "max_time"):
        facts.append(f"Warning: --max-time has no effect on the method {request.method_name}.")
    if request.scheduler and not isinstance(source, Parts):
        facts.append("Warning: --scheduler has no effect on a single file.")
    if table.weight_name and model and not model.learner.weight_parameter:
        facts.append(f"Warning: {model.name} takes no weights, so it is trained without them.")
    say("\n".join(facts[said:]))
    selector = set_up(method, model, problem.target, request, request.shows_progress)
    return Plan(
        request, table, model, selector, count, candidates, held, why_no_verdict, facts, lake
    )


def _check_without_target(method: Selector, request: Request) -> None:
    if method.needs_target:
        raise ValueError(
            f"{request.method_name} needs a target; with --no-target, use summary, representatives "
            "or random"
        )
    for option, value in [
        ("model", request.model),
        ("scoring", request.scoring),
        ("positive", request.pos_label),
    ]:
        if value is not None:
            raise ValueError(f"--{option} needs a target, so it cannot go with --no-target")


def _with_size(method: Selector, table: Table, request: Request) -> tuple[Selector, int | None]:
    name, is_sampled = request.method_name, table.is_sampled
    keep = getattr(method, "keep", None) if request.keep is None else request.keep
    goal = {
        own: value
        for own in ("tolerance", "reference_size")
        if (value := getattr(request, own)) is not None
    }
    if not hasattr(method, "keep") and (keep is not None or is_sampled):
        lacks = "cannot work on a sample of so large a table" if keep is None else "takes no --keep"
        raise ValueError(f"{name} chooses its own size, so it {lacks}")
    if keep != "auto":
        if goal:
            raise ValueError(f"--{min(goal).replace('_', '-')} is only for --keep auto")
        return method, None if keep is None else count_kept(keep, table.problem)
    if not isinstance(method, AutoSelector):
        lack = "a target" if request.no_target else f"the method auto, not {name}"
        raise ValueError(f"--keep auto needs {lack}")
    return method.set_params(keep="auto", **goal), None


def _with_weights(table: Table, method: Selector, request: Request) -> tuple[Table, Selector]:
    """The column for a method's own weights, and the method with them switched on."""
    name = request.method_name
    if request.weighted and hasattr(method, "weighted"):
        method = method.set_params(weighted=True)
    elif request.weighted and not method.gives_weights:
        raise ValueError(f"--weighted needs a method that makes weights, which {name} does not")
    if table.weight_name and table.problem.weights is None and not method.gives_weights:
        raise ValueError(
            f"there is no column {table.weight_name!r}, and {name} makes no weights to put in "
            "a new one"
        )
    if table.weight_name or not (
        request.weighted or (method.gives_weights and method._sees_rare_classes)
    ):
        return table, method
    if WEIGHT_COLUMN in table.source.schema:
        raise ValueError(
            f"the table has a column {WEIGHT_COLUMN!r} already; name a new one for the weights "
            "with --weight-column"
        )
    return table._replace(weight_name=WEIGHT_COLUMN), method


def _set_aside(
    problem: Problem, count: int | None, request: Request
) -> tuple[Indices, Indices, str | None]:
    """The candidates, the rows for the verdict, and the reason if there are none."""
    rows, holdout = len(problem), request.holdout
    if holdout is None:
        size = min(round(problem.target.random_rows * HOLDOUT_SHARE), MOST_HELD)
    elif isinstance(holdout, Integral) and holdout >= 0:
        size = int(holdout)
    elif isinstance(holdout, Real) and 0 <= holdout < 1:
        size = round(holdout * problem.target.table_rows)
    else:
        raise ValueError(
            f"--holdout {holdout!r} is impossible: give a row count, or a share under 1"
        )
    dropped = rows - (count or 1)
    if holdout == 0:
        reason = "--holdout is 0"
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
    candidates = np.union1d(split.training, np.flatnonzero(problem.always_keep))
    return candidates, np.setdiff1d(split.validation, candidates)
