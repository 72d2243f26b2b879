"""Running a plan's selector."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coresift.jobs.plan import Plan
from coresift.kernels.arguments import Indices
from coresift.learners.estimators import configured
from coresift.learners.scoring import RARE_SHARE
from coresift.selectors.base import Selection, Selector, run_selector
from coresift.selectors.summary import SummarySample

# A method that took this share of a rare class is short of its rows.
WANTED_SHARE = 0.2


class Choice(NamedTuple):
    selection: Selection
    """With ascending positions in the table's problem."""
    selector: Selector
    """Fitted."""


def choose_and_reselect(plan: Plan) -> tuple[Choice, Choice]:
    """The choice to judge, and the one to deliver. They differ if the held-out rows matter."""
    problem, may_reselect = plan.problem, plan.request.reselect and bool(len(plan.held))
    is_in_time = may_reselect and problem.times is not None
    if is_in_time and getattr(plan.selector, "max_time", None):
        half = configured(plan.selector, plan.request.seed, max_time=plan.selector.max_time / 2)
        plan = plan._replace(selector=half)
    judged, everything = choose(plan, plan.candidates, plan.size), np.arange(len(problem))
    if getattr(plan.selector, "keep", None) == "auto" and len(judged.selection.rows) == len(
        plan.candidates
    ):
        return judged, judged._replace(selection=Selection(everything, problem.weights))
    if is_in_time or (
        may_reselect and plan.selector._sees_rare_classes and _lacks_rare_rows(plan, judged)
    ):
        return judged, choose(plan, everything, plan.size, judged.selector)
    return judged, judged


def choose(plan: Plan, rows: Indices, count: int | None, earlier: Selector | None = None) -> Choice:
    """From the ascending `rows`; with `earlier`, in the way that it settled on."""
    problem = plan.problem.take(rows)
    target, given = problem.target, problem.weights
    # A summary matches a weighted table, and so the one that a lake's pool stands for.
    if is_matched := plan.table.is_sampled and isinstance(plan.selector, SummarySample):
        problem = problem.weighted(target.weights_in_table(given))
    if earlier is None:
        selector = configured(
            plan.selector, plan.request.seed, **({} if count is None else {"keep": count})
        )
        chosen = run_selector(selector, problem)
    else:
        selector = earlier._refit(problem)
        chosen = Selection(selector.sample_indices_, selector.sample_weight_, selector._stages)
    if is_matched and not selector.gives_weights:
        chosen = replace(chosen, weights=None if given is None else given[chosen.rows])
    if chosen.weights is not None and getattr(selector, "best_selector_", selector).gives_weights:
        # They stand for the whole table, not only the rows that the selector saw.
        is_free, weights = ~problem.always_keep[chosen.rows], chosen.weights.copy()
        if target.stands_for is not None and not is_matched:
            weights *= target.stands_for[chosen.rows]
        masses = plan.problem.target.weights_in_table(plan.problem.weights)
        masses = np.ones(len(plan.problem)) if masses is None else masses
        unseen, free = (
            masses.sum() - masses[rows].sum(),
            masses[rows].sum() - weights[~is_free].sum(),
        )
        weights[is_free] *= 1 + unseen / (free or np.inf)
        chosen = replace(chosen, weights=weights)
    return Choice(replace(chosen, rows=rows[chosen.rows]), selector)


def as_trained(plan: Plan, choice: Choice) -> Selection:
    """Among the candidates, and with weights only if the user gets a column of them."""
    rows = np.searchsorted(plan.candidates, choice.selection.rows)
    return Selection(rows, choice.selection.weights if plan.table.weight_name else None)


def _lacks_rare_rows(plan: Plan, choice: Choice) -> bool:
    """Whether the method took so much of a rare class that it would want the held-out rows too."""
    if not (target := plan.problem.target).n_classes:
        return False
    sizes, offered = target.table_sizes, target.take(plan.candidates).table_sizes
    is_rare = sizes < 2 * RARE_SHARE * sizes.mean()
    is_wanted = target.take(choice.selection.rows).class_sizes > WANTED_SHARE * offered
    return bool((is_rare & is_wanted & (offered < sizes)).any())
