"""One run of `AutoSelector`: the race, and what becomes of its winner."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coresift.learners.estimators import configured
from coresift.learners.learner import Trial
from coresift.learners.scoring import has_rare_class, standard_error
from coresift.learners.teaching import Teacher
from coresift.problem import Problem
from coresift.problem.splits import Split
from coresift.problem.strata import least_size
from coresift.selectors.auto.influence import MOST_FITTED_ROUNDS
from coresift.selectors.auto.lineup import Entry, line_up
from coresift.selectors.auto.polish import polish
from coresift.selectors.auto.race import Judge, enter, race
from coresift.selectors.base import Context, Selection, Selector
from coresift.selectors.registry import METHODS
from coresift.support.progress import Budget

# Of a time limit, what the race may use if its winner is to select again from all rows.
RACE_TIME_SHARE = 0.6
# Where the teacher races, the race is for this share of the rows. Having won, it keeps them, and
# chooses the rest from all rows. Judging then costs neither a second run nor the held-out rows.
RESUMED_SHARE = 0.75
# In standard errors.
CLEAR_LEAD = 2


class Outcome(NamedTuple):
    selection: Selection
    winner: Selector
    scores: dict[str, float]
    best_score: float
    evaluations: int
    is_reselected: bool


def search(problem: Problem, split: Split, entry: Entry, context: Context) -> Outcome:
    pool_rows, learner = np.sort(split.training), context.required_learner
    pool = problem.take(pool_rows)
    is_in_time = split.times is not None
    resumes = (entry.is_large or has_rare_class(pool.target)) and not (is_in_time or split.is_given)
    raced = int(RESUMED_SHARE * context.count) if resumes else context.count
    # So large a `keep` leaves the pool little choice, so the race is for the same share of it.
    if is_scaled := context.count > len(pool) / 2 and len(pool) < len(problem):
        raced = min(raced, context.count * len(pool) // len(problem))
    raced, refits = (
        max(raced, least_size(pool.target, pool.always_keep)),
        is_scaled or is_in_time or resumes,
    )
    lineup = line_up(pool, learner, entry._replace(size=raced, refits=refits), context.seed)
    if "teacher" in lineup.candidates and not context.deadline.is_late():
        teacher = Teacher(
            context.seed, context.n_jobs, context.count, None, learner, 2, context.deadline
        )
        problem = replace(problem, taught=teacher.teach(problem, pool_rows))
        pool = problem.take(pool_rows)
    judge = Judge(learner, pool, problem.take(split.validation) if len(split.validation) else pool)
    deadline = context.deadline.part(RACE_TIME_SHARE) if refits else context.deadline
    budget = Budget(lineup.evaluations, deadline, context.progress)
    results = race(lineup, judge, budget, replace(context, count=raced))

    scores = {name: judged.trial.score for name, (_, judged) in results.items()}
    name = _winner({name: judged.trial for name, (_, judged) in results.items()}, judge)
    winner, best = results[name]
    refits |= METHODS[name].gains_from_all_rows and not deadline.was_missed and not split.is_given
    if refits:
        if is_in_time:
            # The teacher has to learn the latest rows too.
            problem = replace(problem, taught=None)
        elif name == "teacher":
            problem = problem.keeping(pool_rows[best.rows])
        earlier = Selection(pool_rows[winner.sample_indices_], stages=winner._stages)
        if name == "influence" and lineup.rounds_are_counted:
            winner = configured(winner, context.seed, rounds=min(budget.left, MOST_FITTED_ROUNDS))
        winner, selection = enter(winner, problem, context, context.deadline)
        selection = after(earlier, selection, problem)
        budget.spend(lineup.fits_of(winner))
    else:
        if best.weights is None and not entry.is_large:
            best = polish(best, judge, budget, context)
        selection = Selection(
            pool_rows[best.rows], best.weights, winner._stages if best is results[name][1] else None
        )
    return Outcome(selection, winner, scores, best.trial.score, budget.spent, refits)


def after(earlier: Selection, resumed: Selection, problem: Problem) -> Selection:
    """`resumed`, with its rounds numbered on from those whose rows `problem` made it keep."""
    if earlier.stages is None or resumed.stages is None:
        return resumed
    stages = np.zeros(len(problem), np.intp)
    stages[earlier.rows] = earlier.stages * problem.always_keep[earlier.rows]
    return replace(
        resumed,
        stages=np.where(resumed.stages, resumed.stages + stages.max(), stages[resumed.rows]),
    )


def _winner(trials: dict[str, Trial], judge: Judge) -> str:
    """The best, unless it only narrowly leads a method that is seldom beaten in its place."""
    # A tie goes to the later candidate, which knows more about the estimator.
    name = max(reversed(trials), key=lambda own: trials[own].score)
    rivals = ["teacher"] if name == "random" or has_rare_class(judge.pool.target) else []
    rivals += ["influence"] if name in ("random", "representatives", "smits") else []
    for rival in rivals:
        if (
            rival != name
            and rival in trials
            and not _leads_clearly(trials[name], trials[rival], judge)
        ):
            return rival
    return name


def _leads_clearly(leader: Trial, rival: Trial, judge: Judge) -> bool:
    if rival.score == -np.inf:
        return True
    first, second = (
        judge.learner.assess(own.model, judge.held_out).parts for own in (leader, rival)
    )
    return not leader.score - rival.score <= CLEAR_LEAD * standard_error(first - second)
