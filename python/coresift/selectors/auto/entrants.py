"""Which methods race, and with what budget."""

from typing import Any, NamedTuple

from coresift.fitness.metrics import is_batched
from coresift.fitness.ridge import ridge_settings
from coresift.learners.cost import expected_seconds
from coresift.learners.estimators import family_of, final_step
from coresift.learners.models import make_model
from coresift.selectors.auto.growth import Growth
from coresift.selectors.auto.prototypes import Prototypes
from coresift.selectors.auto.terrain import sample_size
from coresift.selectors.base import Selector, Table
from coresift.selectors.evocore import EvoCore
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.representatives import Representatives
from coresift.selectors.smits import SMITS
from coresift.tables.containers import read_plain_numbers

# The default budget is worth about this long for each 10,000 rows, up to the second limit.
SECONDS, MOST_SECONDS = 25, 120
LEAST_EVALUATIONS, MOST_EVALUATIONS = 6, 32
MOST_ROUNDS = 10
# A ranking costs more than everything else here beyond this many cells.
MOST_SMITS_CELLS = 2_000_000


class Field(NamedTuple):
    entrants: dict[str, Selector]
    evaluations: int
    growth_is_counted: bool
    """Whether growth fits the user's estimator, rather than a cheap stand-in."""


def line_up(
    table: Table, estimator: Any, scoring: Any, count: int, evaluations: int | None, refits: bool
) -> Field:
    """Each entrant costs one evaluation, and growth one more a round, or two if it `refits`."""
    features, is_plain = table.given.shape[1], read_plain_numbers(table.given) is not None
    shape = count, features, table.target.n_classes, min(len(table), sample_size(count))
    cost = expected_seconds(estimator, *shape)
    # Boosting grows trees for each class, so a forest can guide many rounds for the price of one.
    forest = make_model("forest", table.target.task)
    can_stand_in = is_plain and MOST_ROUNDS * expected_seconds(forest, *shape) < 2 * cost
    if evaluations is None:
        seconds = min(SECONDS * max(len(table) / 10_000, 1), MOST_SECONDS)
        least = 2 if can_stand_in else LEAST_EVALUATIONS
        evaluations = max(least, min(MOST_EVALUATIONS, int(seconds / cost)))
    entrants: dict[str, Selector] = {"random": RandomSample(), "representatives": Representatives()}
    if family_of(estimator) == "neighbors" and hasattr(final_step(estimator), "n_neighbors"):
        entrants["prototypes"] = Prototypes(estimator)
    if is_plain and is_batched(scoring, table.target) and ridge_settings(estimator):
        entrants["evocore"] = EvoCore(estimator, scoring=scoring)
    if evaluations > 2 * LEAST_EVALUATIONS and 1 < len(table) <= MOST_SMITS_CELLS / features:
        entrants["smits"] = SMITS()
    rounds = min((evaluations - len(entrants) - 1) // (1 + refits), MOST_ROUNDS)
    if can_stand_in and evaluations > 1 and rounds < MOST_ROUNDS / 2:
        others = dict(list(entrants.items())[: evaluations - 1])
        return Field({**others, "growth": Growth(forest, rounds=MOST_ROUNDS)}, evaluations, False)
    if rounds > 0:
        entrants["growth"] = Growth(estimator, rounds=rounds)
    return Field(dict(list(entrants.items())[:evaluations]), evaluations, True)
