"""One run of `AutoSelector`: the race, and what becomes of its winner."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coresift.learners.learner import Trial
from coresift.learners.scoring import has_rare_class, standard_error
from coresift.learners.student import make_student
from coresift.learners.teaching import teach
from coresift.problem import Problem
from coresift.problem.splits import Split
from coresift.problem.strata import least_size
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
        seen = make_student(learner, problem, context.seed).problem
        problem = replace(
            problem,
            taught=teach(seen, None, context.seed, context.n_jobs, pool_rows, learner.booster),
        )
        pool = problem.take(pool_rows)
    judge = Judge(learner, pool, problem.take(split.validation) if len(split.validation) else pool)
    deadline = context.deadline.part(RACE_TIME_SHARE) if refits else context.deadline
    budget = Budget(lineup.evaluations, deadline, context.progress)
    results = race(lineup, judge, budget, replace(context, count=raced))

    scores = {name: judged.trial.score for name, (_, judged) in results.items()}
    # A tie goes to the later candidate, which knows more about the estimator.
    name = max(reversed(scores), key=scores.__getitem__)
    is_doubted = name == "random" or (name != "teacher" and has_rare_class(pool.target))
    if (
        is_doubted
        and "teacher" in results
        and not _leads_clearly(results[name][1].trial, results["teacher"][1].trial, judge)
    ):
        name = "teacher"
    winner, best = results[name]
    refits |= METHODS[name].gains_from_all_rows and not deadline.was_missed and not split.is_given
    if refits:
        if is_in_time:
            # The teacher has to learn the latest rows too.
            problem = replace(problem, taught=None)
        elif name == "teacher":
            problem = problem.keeping(pool_rows[best.rows])
        earlier = Selection(pool_rows[winner.sample_indices_], stages=winner._stages)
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


def _leads_clearly(leader: Trial, teacher: Trial, judge: Judge) -> bool:
    """The teacher's rows are seldom beaten here, so a narrow lead is taken for chance."""
    if teacher.score == -np.inf:
        return True
    first, second = (
        judge.learner.assess(own.model, judge.held_out).parts for own in (leader, teacher)
    )
    return not leader.score - teacher.score <= CLEAR_LEAD * standard_error(first - second)
