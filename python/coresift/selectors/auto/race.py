"""`AutoSelector` at a given size: the race, and what becomes of its winner."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coresift.learners.estimators import configured
from coresift.learners.fits import Scores, raise_if_all_failed
from coresift.learners.kinds import wrapped_by
from coresift.learners.outputs import chances_of
from coresift.learners.smooth import is_smooth
from coresift.learners.views import KnownChances, KnownNumbers
from coresift.problem import Problem
from coresift.problem.splits import Split
from coresift.problem.strata import least_size, stratified_order
from coresift.selectors.auto.influence import MOST_FITTED_ROUNDS
from coresift.selectors.auto.lineup import Entry, Lineup, is_for_teacher, line_up
from coresift.selectors.auto.polish import polish
from coresift.selectors.base import RESUMED_SHARE, Context, Selector
from coresift.selectors.registry import METHODS
from coresift.selectors.selection import Selection
from coresift.study import Study
from coresift.study.student import has_boosted_student, make_stand_in
from coresift.support.progress import Budget

# Of a time limit, what the race may use if its winner is to select again from all rows.
RACE_TIME_SHARE = 0.6
# Of the time that is left, what one candidate may use. Its rows have yet to be scored.
CANDIDATE_TIME_SHARE = 0.6
# In standard errors.
CLEAR_LEAD = 2


class Outcome(NamedTuple):
    selection: Selection
    winner: Selector
    scores: dict[str, float]
    best_score: float
    is_reselected: bool


class Entrant(NamedTuple):
    selector: Selector
    selection: Selection
    """In the whole problem."""
    scores: Scores


class _OutOfTime(Exception):
    pass


def race(problem: Problem, split: Split, entry: Entry, context: Context) -> Outcome:
    study, pool, fits = context.study, problem.take(np.sort(split.training)), context.study.n_fits
    is_in_time, is_taught = split.times is not None, is_for_teacher(pool, study.learner, entry)
    # Having won with most of the rows, the teacher chooses the rest from all rows. Judging then
    # costs neither a second run nor the held-out rows.
    resumes = is_taught and not (is_in_time or split.is_given)
    raced = int(RESUMED_SHARE * context.count) if resumes else context.count
    # So large a `keep` leaves the pool little choice, so the race is for the same share of it.
    if is_scaled := context.count > len(pool) / 2 and len(pool) < len(problem):
        raced = min(raced, context.count * len(pool) // len(problem))
    raced = max(raced, least_size(pool.target, pool.always_keep))
    reselects = is_scaled or is_in_time or resumes
    lineup = line_up(
        pool, study.learner, entry._replace(size=raced, refits=reselects), context.seed
    )
    deadline = context.deadline.part(RACE_TIME_SHARE) if reselects else context.deadline
    budget = Budget(lineup.evaluations, deadline, context.progress)
    entrants = _run(lineup, problem, split, budget, replace(context, count=raced))

    scores = {name: entrant.scores.score for name, entrant in entrants.items()}
    winner, selection, best = entrants[name := _winner(entrants, pool)]
    left = lineup.evaluations - (study.n_fits - fits)
    if name == "influence":
        winner.set_params(rounds=min(left, MOST_FITTED_ROUNDS))
    reselects |= METHODS[name].gains_from_all_rows and not (deadline.was_missed or split.is_given)
    if reselects:
        winner, selection = reselect(winner, problem, selection, context)
    elif selection.weights is None and not (entry.is_large or problem.has_whole_groups):
        rows = polish(selection.rows, problem, split, budget, context)
        selection = selection if rows is selection.rows else Selection(rows)
        best = study.fit(problem.take(rows)).on(best.test)
    return Outcome(selection, winner, scores, best.score, reselects)


def reselect(
    winner: Selector, problem: Problem, earlier: Selection, context: Context
) -> tuple[Selector, Selection]:
    """The winner's choice of exactly ``context.count`` rows from all of `problem`."""
    winner, chosen = winner._reselect(
        problem, earlier, context.count, context.study, context.deadline, lambda _: None
    )
    return winner, _filled_up(chosen, problem, context)


def _run(
    lineup: Lineup, problem: Problem, split: Split, budget: Budget, context: Context
) -> dict[str, Entrant]:
    """Each candidate that ended in time. Raises the learner's own error if all of them failed."""
    study, pool_rows = context.study, np.sort(split.training)
    pool, validation = (
        problem.take(pool_rows),
        split.validation if len(split.validation) else pool_rows,
    )
    held_out, entrants, longest = problem.take(validation), dict[str, Entrant](), 0.0

    def kept(chosen: Selection) -> Problem:
        part = replace(problem.take(chosen.rows), new_targets=chosen.targets)
        if chosen.weights is None:
            return part
        factors = part.target.weights_in_table(part.weights)
        return part.weighted(chosen.weights * (1 if factors is None else factors))

    has_stand_in = "teacher" in lineup.candidates and _has_stand_in(study, problem, lineup)
    for name, candidate in lineup.candidates.items():
        if entrants and budget.deadline.is_late(longest / (1 - CANDIDATE_TIME_SHARE)):
            break
        fits, deadline = study.n_fits, budget.deadline.part(CANDIDATE_TIME_SHARE)
        try:
            selector, chosen = _enter(
                candidate, pool, replace(context, deadline=deadline), bool(entrants)
            )
        except _OutOfTime:
            continue
        chosen, start = replace(chosen, rows=pool_rows[chosen.rows]), deadline.elapsed
        if has_stand_in and (student := make_stand_in(study, problem, context.count)):
            outputs = student.outputs(chosen.rows, validation)
            classes = problem.target.classes
            known = (
                KnownChances(classes, chances_of(outputs))
                if len(classes)
                else KnownNumbers(outputs)
            )
            scores = Scores(study.learner, known, held_out)
        else:
            scores = study.fit(kept(chosen)).on(held_out)
        entrants[name], longest = (
            Entrant(selector, chosen, scores),
            max(longest, deadline.elapsed - start),
        )
        budget.spend(max(study.n_fits - fits, 1), longest)
    # Only a booster is cheap enough for a second opinion.
    is_doubted = (
        has_stand_in and study.learner.kind.name == "boosting" and _best(entrants) != "teacher"
    )
    if is_doubted and budget.left >= len(entrants):
        for name, entrant in entrants.items():
            entrants[name] = entrant._replace(
                scores=study.fit(kept(entrant.selection)).on(held_out)
            )
    raise_if_all_failed(entrant.scores.failure for entrant in entrants.values())
    return entrants


def _has_stand_in(study: Study, problem: Problem, lineup: Lineup) -> bool:
    """Whether a student of our own may judge, so that the user's model need not be fitted."""
    learner = study.learner
    return (
        (wrapped_by(learner.estimator) is None or learner.kind.name != "boosting")
        and (is_smooth(learner, problem) or has_boosted_student(learner, problem))
        and not learner.scorer.needs_model
        and learner.loss.name not in ("unknown", "rank")
        and problem.target.columns == 1
        and problem.target.n_classes != 1
        and not {"importance", "distil"} & lineup.candidates.keys()
    )


def _enter(
    candidate: Selector, pool: Problem, context: Context, may_quit: bool
) -> tuple[Selector, Selection]:
    def quit_if_late(share: float) -> None:
        # A method with a time limit of its own ends in time by itself.
        if may_quit and not hasattr(candidate, "max_time") and context.deadline.is_late():
            raise _OutOfTime

    wishes = {"keep": context.count, "task": pool.target.task, "n_jobs": context.n_jobs}
    selector = configured(candidate, context.seed, **wishes)
    # With one group left, a method could not hold any out.
    pool = (
        pool
        if pool.has_whole_groups or pool.groups is None or np.ptp(pool.groups)
        else replace(pool, groups=None)
    )
    chosen = selector._select(pool, context.study, context.deadline, quit_if_late)
    return selector, _filled_up(chosen, pool, context)


def _filled_up(chosen: Selection, problem: Problem, context: Context) -> Selection:
    if (lacking := context.count - len(chosen.rows)) <= 0 or problem.has_whole_groups:
        return chosen
    order = stratified_order(problem.target, np.random.default_rng(context.seed))
    return replace(
        chosen, rows=np.append(chosen.rows, order[~np.isin(order, chosen.rows)][:lacking])
    )


def _best(entrants: dict[str, Entrant]) -> str:
    # A tie goes to the later candidate, which knows more about the estimator.
    return max(reversed(entrants), key=lambda name: entrants[name].scores.score)


def _winner(entrants: dict[str, Entrant], pool: Problem) -> str:
    """The best, unless it only narrowly leads a method that is seldom beaten in its place."""
    name = _best(entrants)
    rivals = ["distil", "teacher"] if name == "random" or pool.target.is_rare_event else []
    rivals = [] if name == "distil" else rivals
    rivals += ["influence"] if name in ("random", "representatives") else []
    for rival in (rival for rival in rivals if rival != name and rival in entrants):
        first, second = entrants[name].scores, entrants[rival].scores
        if second.is_known and first.score - second.score <= CLEAR_LEAD * first.lead_error(second):
            return rival
    return name
