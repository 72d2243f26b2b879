"""The fewest rows whose held-out loss is near the whole table's."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.learners.estimators import configured
from coresift.learners.learner import Assessment, Learner
from coresift.learners.models import LARGE_ROWS
from coresift.learners.scoring import has_rare_class, loss_of, standard_error
from coresift.learners.teaching import teach
from coresift.learners.timing import whole_fit_seconds
from coresift.problem import Problem
from coresift.problem.splits import Split
from coresift.problem.strata import essentials_first, least_size, stratified_order
from coresift.selectors.auto.even import even_order
from coresift.selectors.auto.race import enter
from coresift.selectors.auto.search import RESUMED_SHARE, Outcome, after
from coresift.selectors.base import Context, Selection
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.registry import METHODS
from coresift.selectors.teacher import TeacherSample, start_rounds
from coresift.selectors.teacher.rounds import Rounds
from coresift.support.progress import Budget
from coresift.support.silence import no_warnings

FIRST_SHARE, LEAST_FIRST_ROWS = 0.005, 40
# The next size is larger by the first factor whose bound the loss still misses its goal by.
STEPS = ((0.2, 2.0), (0.04, 1.5), (-math.inf, 1.25))
# One of the teacher's rounds adds at most this share to the rows.
ROUND_GROWTH = 0.1
# Beyond this share of the table a round costs nearly a whole fit, so each size is one larger step.
COSTLY_SHARE, COSTLY_STEP = 0.12, 1.4
# The gap must be within the tolerance by this many of its standard errors.
ALLOWANCE = 1.0
# The random sample leaves the race after losing at this many sizes in a row.
MOST_DEFEATS = 2
# The teacher's rows level off at its own loss, so the random sample returns at this share of the
# table. On a smaller table the teacher is furthest behind a booster, and so takes more care.
RETURN_SHARE, MOST_THOROUGH_ROWS = 0.2, 150_000
# The teacher passes over a rare class's surprising rows, which a large sample has room for.
EVEN_SHARE = 0.08
LONG_SECONDS = 300
WHOLE = "whole table"


class Goal(NamedTuple):
    tolerance: float
    reference_size: int | None
    evaluations: int | None


class Point(NamedTuple):
    method: str
    size: int
    score: float
    gap: float
    """The loss's excess over the reference's, as a share of it."""
    gap_error: float

    def miss(self, tolerance: float) -> float:
        return self.gap + ALLOWANCE * np.nan_to_num(self.gap_error) - tolerance


def find_size(
    problem: Problem, split: Split, goal: Goal, context: Context
) -> tuple[Outcome, list[Point]]:
    """The outcome, and the curve, which opens with the reference."""
    learner, pool_rows = context.required_learner, np.sort(split.training)
    pool = problem.take(pool_rows)
    held_out = problem.take(split.validation) if len(split.validation) else pool
    order = stratified_order(pool.target, np.random.default_rng(context.seed))
    order = essentials_first(order, pool.target, pool.always_keep)
    name, reference_rows = _reference(pool, held_out, order, goal, context)
    # Of a table too large to hold, the reference is what there is to fall back on.
    is_sampled = problem.target.stands_for is not None
    most = len(reference_rows) if is_sampled else len(pool)
    with no_warnings():
        reference = learner.assess(learner.fit(pool.take(reference_rows)), held_out)
        if np.isnan(reference.score):
            raise ValueError(
                f"keep='auto' needs a score, but {learner.scorer.scoring} is not defined on the "
                "held-out rows"
            )
        curve = [Point(name, len(reference_rows), reference.score, 0.0, 0.0)]
        budget = Budget(goal.evaluations or 2**62, context.deadline, lambda _: None)
        budget.spend(1)
        least = least_size(pool.target, pool.always_keep)
        size = min(max(round(FIRST_SHARE * len(pool)), LEAST_FIRST_ROWS, 2 * least), len(pool))
        if learner.kind.name == "boosting" and len(pool) < MOST_THOROUGH_ROWS:
            booster = learner.booster._replace(is_thorough=True)
            pool = replace(
                pool, taught=teach(pool, None, context.seed, context.n_jobs, booster=booster)
            )
        rounds, defeats = start_rounds(pool, replace(context, count=size)), 0
        while True:
            start = context.deadline.elapsed
            is_costly = size > COSTLY_SHARE * len(pool) > COSTLY_SHARE * LARGE_ROWS
            _grow(rounds, size, 1 if is_costly else ROUND_GROWTH, budget)
            subsets = {"teacher": rounds.kept} | (
                {"random": order[:size]}
                if defeats < MOST_DEFEATS or size > RETURN_SHARE * len(pool)
                else {}
            )
            if (
                learner.scorer.is_calibrated
                and has_rare_class(pool.target)
                and size > EVEN_SHARE * len(pool)
            ):
                subsets["even"] = even_order(pool, context.seed)[:size]
            points = [_measure(*own, pool, held_out, learner, reference) for own in subsets.items()]
            curve += points
            best = min(points, key=lambda point: point.miss(goal.tolerance))
            defeats = defeats + 1 if best.method == "teacher" and best.score > -np.inf else 0
            budget.spend(len(points), context.deadline.elapsed - start)
            context.progress(math.log(size / least + 1) / math.log(len(pool) / least + 1))
            miss = best.miss(goal.tolerance)
            step = next(factor for bound, factor in STEPS if miss > bound)
            grown = math.ceil(size * (COSTLY_STEP if is_costly else step))
            if miss <= 0 or grown >= most or budget.left < len(points):
                break
            size = grown
        is_enough, is_cut_short = miss <= 0, miss > 0 and grown < most
        if not (is_enough or is_cut_short):
            winner = RandomSample(
                keep=most if is_sampled else 1.0, task=problem.target.task, random_state=0
            )
            outcome = Outcome(
                winner._select(problem), winner, {}, reference.score, budget.spent, False
            )
        else:
            chosen = Selection(
                subsets[best.method], stages=rounds.stages if best.method == "teacher" else None
            )
            scores = {point.method: point.score for point in points}
            outcome = _finish(problem, split, chosen, best, replace(context, count=size))
            outcome = outcome._replace(
                scores=scores, evaluations=budget.spent + getattr(outcome.winner, "n_rounds_", 0)
            )
    _warn_if_unmet(
        len(outcome.selection.rows), problem.target.table_rows, best, is_cut_short, goal, name
    )
    return outcome, curve


def _reference(
    pool: Problem, held_out: Problem, order: Indices, goal: Goal, context: Context
) -> tuple[str, Indices]:
    if (size := min(goal.reference_size or len(pool), pool.target.random_rows)) < len(pool):
        size = max(size, least_size(pool.target, pool.always_keep))
        return f"random sample of {size:,} rows", np.sort(order[:size])
    seconds = (
        whole_fit_seconds(LONG_SECONDS, context.required_learner, pool, held_out, context.seed)
        if len(pool) > LARGE_ROWS
        else 0
    )
    if seconds > LONG_SECONDS:
        warnings.warn(
            f"keep='auto' starts with a fit on the whole table, which smaller fits predict to take "
            f"{seconds / 60:,.0f} minutes; reference_size= (--reference-size) compares with a "
            "random sample instead",
            stacklevel=2,
        )
    return WHOLE, np.arange(len(pool))


def _grow(rounds: Rounds, size: int, growth: float, budget: Budget) -> None:
    """Two evaluations are left for scoring the rows."""
    steps = math.ceil(math.log(size / len(rounds.kept), 1 + growth))
    for own in np.unique(np.geomspace(len(rounds.kept), size, steps + 1).round().astype(int))[1:]:
        if budget.left <= 2:
            break
        rounds.grow(own, size)
        budget.spend(1)
    rounds.fill(size)


def _measure(
    method: str,
    rows: Indices,
    pool: Problem,
    held_out: Problem,
    learner: Learner,
    reference: Assessment,
) -> Point:
    try:
        own = learner.assess(learner.fit(pool.take(np.sort(rows))), held_out)
    # The reference worked, so these rows are too few for the estimator.
    except Exception:
        return Point(method, len(rows), -np.inf, np.inf, np.nan)
    loss = loss_of(reference.score) or np.finfo(float).eps
    gap = np.nan_to_num((reference.score - own.score) / loss, nan=np.inf)
    return Point(
        method, len(rows), own.score, float(gap), standard_error(reference.parts - own.parts) / loss
    )


def _finish(
    problem: Problem, split: Split, chosen: Selection, best: Point, context: Context
) -> Outcome:
    """The judged rows, unless the held-out ones are the latest or hold part of a rare class."""
    rows, learner = np.sort(split.training)[chosen.rows], context.required_learner
    method = METHODS[best.method].make()
    wishes = {
        "estimator": learner.estimator,
        "scoring": learner.scorer.scoring,
        "pos_label": learner.scorer.positive_label,
    }
    winner = configured(method, context.seed, keep=len(rows), **wishes)
    if split.times is None and (split.is_given or not has_rare_class(problem.target)):
        # With every row given, fitting it only records them.
        winner._select(problem.take(np.sort(rows)))
        winner.sample_indices_ = np.sort(chosen.rows)
        if isinstance(winner, TeacherSample):
            winner.order_ = chosen.rows
        return Outcome(Selection(rows, stages=chosen.stages), winner, {}, best.score, 0, False)
    if split.times is None:
        problem = problem.keeping(rows[: int(RESUMED_SHARE * len(rows))])
    count = max(len(rows), least_size(problem.target, problem.always_keep))
    winner, selection = enter(winner, problem, replace(context, count=count), context.deadline)
    return Outcome(
        after(Selection(rows, stages=chosen.stages), selection, problem),
        winner,
        {},
        best.score,
        0,
        True,
    )


def _warn_if_unmet(
    kept: int, rows: int, last: Point, is_cut_short: bool, goal: Goal, reference: str
) -> None:
    within = f"within {goal.tolerance * 100:g}% of the loss of the {reference}"
    if is_cut_short:
        message = (
            f"the search was stopped before any size came {within}; keeping {kept:,} rows, whose "
            f"loss is {last.gap:.1%} higher"
        )
    elif kept > rows / 2:
        message = (
            f"no size up to half the table is surely {within}; keeping {kept:,} of {rows:,} rows. "
            "A larger tolerance keeps fewer"
        )
    else:
        return
    warnings.warn(message, stacklevel=2)
