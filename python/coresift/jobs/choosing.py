"""Running a plan's selector, and running it again where the held-out rows matter."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coresift.jobs.plan import Plan
from coresift.learners.estimators import configured
from coresift.problem import Problem, Receiver
from coresift.selectors.base import Selector, run_selector, selection_of
from coresift.selectors.importance import ImportanceSample
from coresift.selectors.selection import Selection
from coresift.selectors.summary import SummarySample
from coresift.selectors.teacher import TeacherSample
from coresift.study import Study
from coresift.study.samples import equal_samples
from coresift.support.silence import no_warnings

# A method that took this share of a rare class is short of its rows.
WANTED_SHARE = 0.2
# From this share of the rows on, weighted draws may do better than a teacher's rows.
MANY_SHARE = 0.15


class Choice(NamedTuple):
    selection: Selection
    """With ascending positions in the table's problem."""
    selector: Selector
    """Fitted."""


def choose_and_reselect(plan: Plan) -> tuple[Choice, Choice]:
    """The choice to judge, and the one to deliver. They differ if the held-out rows matter."""
    problem, study = plan.problem, plan.study
    may_reselect = plan.request.reselect and bool(len(study.test))
    is_in_time = may_reselect and problem.times is not None
    if is_in_time and getattr(plan.selector, "max_time", None):
        half = configured(plan.selector, plan.request.seed, max_time=plan.selector.max_time / 2)
        plan = plan._replace(selector=half)
    judged, everything = choose(plan, study, plan.size), np.arange(len(problem))
    if (
        getattr(judged.selector, "reference_", None)
        and not getattr(judged.selector, "scores_", 1)
        and not plan.table.is_sampled
    ):
        # No size was enough.
        targets = None if judged.selection.targets is None else problem.target.as_new_targets()
        return judged, Choice(
            Selection(everything, problem.weights, None, targets), judged.selector
        )
    if is_in_time or (may_reselect and _lacks_rows(plan, judged)):
        count = plan.size or len(judged.selection.rows)
        # The verdict's fits can run meanwhile.
        samples = equal_samples(study, min(len(judged.selection.rows), len(study.candidates)))
        study.start([study.trial(as_trained(plan, judged)), *samples])
        return judged, choose(plan, study.with_all_rows(), count, judged)
    return judged, judged


def choose(plan: Plan, study: Study, count: int | None, earlier: Choice | None = None) -> Choice:
    """From the study's candidates; with `earlier`, in the way that it settled on."""
    problem, rows, shared = study.training, study.candidates, study if plan.is_shared else None
    target, given = problem.target, problem.weights
    # A summary matches a weighted table, and so the one that a lake's pool stands for.
    if is_matched := plan.table.is_sampled and isinstance(plan.selector, SummarySample):
        problem = problem.weighted(target.weights_in_table(given))
    if earlier is None:
        size = {} if count is None else {"keep": count}
        selector = configured(plan.selector, plan.request.seed, **size)
        chosen = run_selector(selector, problem, shared)
    else:
        selector, _ = earlier.selector._reselect(problem, earlier.selection, count or 0, shared)
        chosen = selection_of(selector)
    if is_matched and not selector.gives_weights:
        chosen = replace(chosen, weights=None if given is None else given[chosen.rows])
    if chosen.weights is not None and getattr(selector, "best_selector_", selector).gives_weights:
        # They stand for the whole table, not only the rows that the selector saw.
        is_free, weights = ~problem.always_keep[chosen.rows], chosen.weights.copy()
        if target.stands_for is not None and not is_matched:
            weights *= target.stands_for[chosen.rows]
        masses = plan.problem.target.weights_in_table(plan.problem.weights)
        masses = np.ones(len(plan.problem)) if masses is None else masses
        unseen = masses.sum() - masses[rows].sum()
        free = masses[rows].sum() - weights[~is_free].sum()
        weights[is_free] *= 1 + unseen / (free or np.inf)
        chosen = replace(chosen, weights=weights)
    return Choice(replace(chosen, rows=rows[chosen.rows]), selector)


def as_trained(plan: Plan, choice: Choice) -> Problem:
    """With weights only if the user gets a column of them."""
    kept = choice.selection
    weights = kept.weights if plan.table.weight_name else None
    return replace(plan.problem.take(kept.rows), weights=weights, new_targets=kept.targets)


def weighted_rival(plan: Plan, choice: Choice) -> Problem | None:
    """As many rows with weights, where those often help much: for a rare class, or many rows."""
    study, count = plan.study, len(choice.selection.rows)
    is_plain = not (plan.selector.gives_weights or choice.selection.targets is not None)
    if not (is_plain and study.learner.weight_parameter and study.lesson and plan.is_shared):
        return None
    problem, seed = study.training, study.seed
    if problem.target.is_rare_event and study.learner.scorer.needs_chances:
        selector: Selector = TeacherSample(study.learner.estimator, keep=count, random_state=seed)
    elif count > MANY_SHARE * problem.target.table_rows and not problem.has_whole_groups:
        selector = ImportanceSample(keep=count, random_state=seed)
    else:
        return None
    problem = replace(problem, receiver=Receiver(weighs=True))
    with no_warnings():
        return selector._select(problem, study)._as_trained(problem)


def _lacks_rows(plan: Plan, choice: Choice) -> bool:
    """Whether the method took copies, or so much of a rare class that it wants more."""
    kept, target = plan.problem.take(choice.selection.rows), plan.problem.target
    if not plan.selector._has_teacher:
        return False
    if not target.n_classes or kept.is_copy.any():
        return bool(kept.is_copy.any())
    offered = target.take(plan.study.candidates).table_sizes
    is_wanted = kept.target.class_sizes > WANTED_SHARE * offered
    return bool((target.is_rare & is_wanted & (offered < target.table_sizes)).any())
