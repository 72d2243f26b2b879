"""Which methods race, and with what budget. Only shapes and the learner's kind decide."""

from typing import NamedTuple

from coresift.learners.estimators import configured
from coresift.learners.kinds import Shape, innermost, nominal_seconds, parameters_of
from coresift.learners.learner import Learner
from coresift.learners.models import make_model
from coresift.learners.ridge import batched_settings
from coresift.problem import Problem
from coresift.selectors.auto.pool import pool_size
from coresift.selectors.base import Selector
from coresift.selectors.registry import METHODS, Conditions

# The default budget is worth about this long for each 10,000 rows, up to the second limit.
SECONDS, MOST_SECONDS = 25, 120
LEAST_EVALUATIONS, MOST_EVALUATIONS = 6, 32
MOST_ROUNDS = 10
# A ranking costs more than everything else here beyond this many cells.
MOST_RANKED_CELLS = 2_000_000


class Lineup(NamedTuple):
    candidates: dict[str, Selector]
    evaluations: int
    growth_is_counted: bool
    """Whether growth fits the user's estimator, rather than a cheap substitute."""

    def fits_of(self, selector: Selector) -> int:
        """How often a fitted candidate fitted the user's estimator, outside batches."""
        return getattr(selector, "n_rounds_", 0) if self.growth_is_counted else 0


def line_up(
    pool: Problem, learner: Learner, count: int, evaluations: int | None, refits: bool, seed: int
) -> Lineup:
    """Each candidate costs one evaluation, and growth one more a round, or two if it `refits`."""
    features, target = pool.width, pool.target
    shape = Shape(count, features, target.n_classes, min(len(pool), pool_size(count)))
    cost = nominal_seconds(learner.estimator, shape)
    # Boosting grows trees for each class, so a forest can guide many rounds for the price of one.
    forest = make_model("forest", target.task)
    can_substitute = pool.is_plain and MOST_ROUNDS * nominal_seconds(forest, shape) < 2 * cost
    if evaluations is None:
        seconds = min(SECONDS * max(len(pool) / 10_000, 1), MOST_SECONDS)
        least = 2 if can_substitute else LEAST_EVALUATIONS
        evaluations = max(least, min(MOST_EVALUATIONS, int(seconds / cost)))
    conditions = Conditions(
        is_in_time=pool.times is not None,
        counts_neighbours=bool(parameters_of(innermost(learner.estimator)).get("n_neighbors"))
        and learner.kind.name == "neighbours",
        is_batched_ridge=batched_settings(learner, pool) is not None,
        can_rank=evaluations > 2 * LEAST_EVALUATIONS
        and 1 < len(pool) <= MOST_RANKED_CELLS / features,
    )
    names = [name for name, method in METHODS.items() if method.races(conditions)]
    others = [name for name in names if name != "growth"]
    rounds = min((evaluations - len(names)) // (1 + refits), MOST_ROUNDS)
    is_substituted = can_substitute and evaluations > 1 and rounds < MOST_ROUNDS / 2
    if is_substituted:
        names, rounds = [*others[: evaluations - 1], "growth"], MOST_ROUNDS
    elif rounds < 1:
        names = others[:evaluations]
    candidates = {
        name: configured(
            METHODS[name].make(),
            seed,
            estimator=forest if is_substituted and name == "growth" else learner.estimator,
            scoring=learner.scorer.scoring,
            rounds=rounds,
        )
        for name in names
    }
    return Lineup(candidates, evaluations, not is_substituted)
