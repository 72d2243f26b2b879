"""Running the candidates, and scoring their rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.estimators import configured
from coresift.learners.learner import Learner, Trial, raise_if_all_failed
from coresift.problem import Problem
from coresift.problem.strata import stratified_order
from coresift.selectors.auto.lineup import Lineup
from coresift.selectors.base import Context, Selection, Selector
from coresift.support.progress import Budget, Deadline

# Of the time that is left, what one candidate may use. Its rows have yet to be scored.
CANDIDATE_TIME_SHARE = 0.6


class Judged(NamedTuple):
    rows: Indices
    weights: Floats | None
    """The method's own."""
    trial: Trial


class Judge(NamedTuple):
    """Scores subsets of `pool` on rows outside it."""

    learner: Learner
    pool: Problem
    held_out: Problem

    def score(self, rows: Indices, weights: Floats | None = None) -> Judged:
        # In the table's order, as the user will train on them.
        order = np.argsort(rows)
        kept = self.pool.take(rows[order])
        if weights is not None:
            factors = kept.target.weights_in_table(kept.weights)
            kept = kept.weighted(weights[order] * (1 if factors is None else factors))
        return Judged(rows, weights, self.learner.attempt(kept, self.held_out))


class _OutOfTime(Exception):
    pass


def race(
    lineup: Lineup, judge: Judge, budget: Budget, context: Context
) -> dict[str, tuple[Selector, Judged]]:
    """Each candidate that ended in time. Raises the learner's own error if all of them failed."""
    results: dict[str, tuple[Selector, Judged]] = {}
    longest = 0.0
    for name, candidate in lineup.candidates.items():
        if results and budget.deadline.is_late(longest / (1 - CANDIDATE_TIME_SHARE)):
            break
        try:
            deadline = budget.deadline.part(CANDIDATE_TIME_SHARE)
            selector, chosen = enter(
                candidate, judge.pool, context, deadline, may_quit=bool(results)
            )
        except _OutOfTime:
            continue
        results[name] = selector, (judged := judge.score(chosen.rows, chosen.weights))
        longest = max(longest, judged.trial.seconds)
        budget.spend(1 + lineup.fits_of(selector), longest)
    raise_if_all_failed([judged.trial.failure for _, judged in results.values()])
    return results


def enter(
    candidate: Selector,
    problem: Problem,
    context: Context,
    deadline: Deadline,
    may_quit: bool = False,
) -> tuple[Selector, Selection]:
    """A fitted copy, and exactly ``context.count`` rows."""

    def quit_if_late(share: float) -> None:
        # A method with a time limit of its own ends in time by itself.
        if may_quit and not hasattr(candidate, "max_time") and deadline.is_late():
            raise _OutOfTime

    wishes = {"keep": context.count, "task": problem.target.task, "n_jobs": context.n_jobs}
    selector = configured(candidate, context.seed, **wishes)
    chosen = selector._select(problem, deadline, quit_if_late)
    rows = chosen.rows
    if len(rows) < context.count:
        order = stratified_order(problem.target, np.random.default_rng(context.seed))
        rows = np.append(rows, order[~np.isin(order, rows)][: context.count - len(rows)])
    return selector, replace(chosen, rows=rows)
