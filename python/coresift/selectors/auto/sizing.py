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
from coresift.learners.teaching import Teacher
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
from coresift.selectors.teacher import TeacherSample, default_rounds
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
    pool = problem.take(np.sort(split.training))
    held_out = problem.take(split.validation) if len(split.validation) else pool
    order = stratified_order(pool.target, np.random.default_rng(context.seed))
    order = essentials_first(order, pool.target, pool.always_keep)
    name, reference_rows = _reference(pool, held_out, order, goal, context)
    # Of a table too large to hold, the reference is what there is to fall back on.
    is_sampled = problem.target.stands_for is not None
    most = len(reference_rows) if is_sampled else len(pool)
    with no_warnings():
        search = _Search(pool, held_out, order, goal, context)
        search.start(name, reference_rows)
        is_cut_short = search.run(most)
        if is_cut_short or search.best.miss(goal.tolerance) <= 0:
            outcome = _finish(problem, split, search, context)
        else:
            winner = RandomSample(
                keep=most if is_sampled else 1.0, task=problem.target.task, random_state=0
            )
            chosen, score = winner._select(problem), search.curve[0].score
            outcome = Outcome(chosen, winner, {}, score, search.budget.spent, False)
    kept, rows = len(outcome.selection.rows), problem.target.table_rows
    _warn_if_unmet(kept, rows, search.best, is_cut_short, goal, name)
    return outcome, search.curve


class _Search:
    """Nested selections of `pool`. Any start of `order` is a random one."""

    def __init__(
        self, pool: Problem, held_out: Problem, order: Indices, goal: Goal, context: Context
    ) -> None:
        self._pool, self._held_out, self._order = pool, held_out, order
        self._tolerance, self._context = goal.tolerance, context
        self._learner, self._defeats = context.required_learner, 0
        self.budget = Budget(goal.evaluations or 2**62, context.deadline, lambda _: None)

    def start(self, name: str, reference_rows: Indices) -> None:
        """Fit the reference and the teacher."""
        pool, learner, context = self._pool, self._learner, self._context
        self._reference = learner.assess(learner.fit(pool.take(reference_rows)), self._held_out)
        if np.isnan(self._reference.score):
            raise ValueError(
                f"keep='auto' needs a score, but {learner.scorer.scoring} is not defined on the "
                "held-out rows"
            )
        self.curve = [Point(name, len(reference_rows), self._reference.score, 0.0, 0.0)]
        self.budget.spend(1)
        self._least = least = least_size(pool.target, pool.always_keep)
        size = max(round(FIRST_SHARE * len(pool)), LEAST_FIRST_ROWS, 2 * least)
        self.size = min(size, len(pool))
        taught = Teacher(
            context.seed,
            context.n_jobs,
            len(pool) // 8,
            None,
            learner,
            4 if len(pool) < MOST_THOROUGH_ROWS else 2,
        ).teach(pool)
        self.rounds = Rounds(pool, taught, learner, self.size, context.seed, context.n_jobs)

    def run(self, most: int) -> bool:
        """Try sizes below `most` until one is enough. True if the budget ended the search."""
        rows, least = len(self._pool), self._least
        while True:
            is_costly = self.size > COSTLY_SHARE * rows > COSTLY_SHARE * LARGE_ROWS
            self._try_size(1 if is_costly else ROUND_GROWTH)
            self._context.progress(math.log(self.size / least + 1) / math.log(rows / least + 1))
            miss = self.best.miss(self._tolerance)
            step = next(factor for bound, factor in STEPS if miss > bound)
            grown = math.ceil(self.size * (COSTLY_STEP if is_costly else step))
            if miss <= 0 or grown >= most:
                return False
            if self.budget.left < len(self.points):
                return True
            self.size = grown

    def _try_size(self, growth: float) -> None:
        start = self._context.deadline.elapsed
        _grow(self.rounds, self.size, growth, self.budget)
        self.subsets = self._candidates()
        self.points = [
            _measure(*own, self._pool, self._held_out, self._learner, self._reference)
            for own in self.subsets.items()
        ]
        self.curve += self.points
        self.best = best = min(self.points, key=lambda point: point.miss(self._tolerance))
        is_taught_best = best.method == "teacher" and best.score > -np.inf
        self._defeats = self._defeats + 1 if is_taught_best else 0
        self.budget.spend(len(self.points), self._context.deadline.elapsed - start)

    def _candidates(self) -> dict[str, Indices]:
        pool, size, subsets = self._pool, self.size, {"teacher": self.rounds.kept}
        if self._defeats < MOST_DEFEATS or size > RETURN_SHARE * len(pool):
            subsets["random"] = self._order[:size]
        is_rare = self._learner.scorer.is_calibrated and has_rare_class(pool.target)
        if is_rare and size > EVEN_SHARE * len(pool):
            subsets["even"] = even_order(pool, self._context.seed)[:size]
        return subsets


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
    rounds.aim_at(size)
    for own in rounds.sizes(steps):
        if budget.left <= 2:
            break
        rounds.grow(own)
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


def _finish(problem: Problem, split: Split, search: _Search, context: Context) -> Outcome:
    """The judged rows, unless the held-out ones are the latest or hold part of a rare class."""
    best, budget, learner = search.best, search.budget, context.required_learner
    places = search.subsets[best.method]
    stages = search.rounds.stages if best.method == "teacher" else None
    chosen = Selection(np.sort(split.training)[places], stages=stages)
    winner = configured(
        METHODS[best.method].make(),
        context.seed,
        keep=len(places),
        estimator=learner.estimator,
        scoring=learner.scorer.scoring,
        pos_label=learner.scorer.positive_label,
        rounds=max(min(default_rounds(len(places), len(problem)), budget.left), 1),
    )
    is_in_time = split.times is not None
    reselects = is_in_time or (
        has_rare_class(problem.target) and not split.is_given and budget.left > 0
    )
    if reselects:
        if not is_in_time:
            problem = problem.keeping(chosen.rows[: int(RESUMED_SHARE * len(places))])
        count = max(len(places), least_size(problem.target, problem.always_keep))
        winner, again = enter(winner, problem, replace(context, count=count), context.deadline)
        chosen = after(chosen, again, problem)
        budget.spend(getattr(winner, "n_rounds_", 0))
    else:
        # With every row given, fitting it only records them.
        winner._select(problem.take(np.sort(chosen.rows)))
        winner.sample_indices_ = np.sort(places)
        if isinstance(winner, TeacherSample):
            winner.order_ = places
    scores = {point.method: point.score for point in search.points}
    return Outcome(chosen, winner, scores, best.score, budget.spent, reselects)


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
