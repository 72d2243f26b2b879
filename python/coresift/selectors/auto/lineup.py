"""Which methods race, and with what budget. Only shapes and the learner's kind decide."""

from typing import Any, NamedTuple

from coresift.learners.estimators import configured
from coresift.learners.kinds import Shape, innermost, nominal_seconds, parameters_of
from coresift.learners.learner import Learner
from coresift.learners.models import make_model
from coresift.learners.ridge import batched_settings
from coresift.problem import Problem
from coresift.selectors.auto.influence import MOST_FITTED_ROUNDS, MOST_KEPT
from coresift.selectors.auto.pool import pool_size
from coresift.selectors.base import Selector
from coresift.selectors.registry import METHODS, Conditions
from coresift.selectors.teacher import default_rounds
from coresift.selectors.teacher.distilling import TUNING_FITS

# A small table's default budget is worth about this long for each 10,000 rows.
SECONDS = 25
LEAST_EVALUATIONS, MOST_EVALUATIONS = 6, 32
MOST_GROWTH_ROUNDS = 10
# With fewer rounds than this, a cheap substitute for the estimator guides more of them.
LEAST_ROUNDS = 5
# A ranking costs more than everything else here beyond this many cells.
MOST_RANKED_CELLS = 2_000_000
LEAST_DISTILLING_EVALUATIONS = 14
LEAST_WIDE_COLUMNS = 100


class Lineup(NamedTuple):
    candidates: dict[str, Selector]
    evaluations: int


class Entry(NamedTuple):
    """What the race is asked for."""

    size: int
    evaluations: int | None
    is_large: bool
    is_weighted: bool
    distils: bool
    refits: bool
    """Whether any winner will select again from all rows."""


def is_for_teacher(pool: Problem, learner: Learner, entry: Entry) -> bool:
    """The other methods mend a mean's errors, row by row."""
    is_special = learner.taught_loss.name in ("quantile", "tweedie") or pool.has_whole_groups
    return entry.is_large or pool.target.is_rare_event or is_special or entry.distils


def line_up(pool: Problem, learner: Learner, entry: Entry, seed: int) -> Lineup:
    """Each candidate costs one evaluation, and one more for each of its rounds."""

    def candidate(name: str, rounds: int, guide: Any = None) -> Selector:
        metric = {"scoring": learner.scorer.scoring, "pos_label": learner.scorer.positive_label}
        return configured(
            METHODS[name].make(),
            seed,
            estimator=learner.estimator,
            rounds=rounds,
            guide=guide,
            **metric,
        )

    count, evaluations, features = entry.size, entry.evaluations, pool.width
    is_taught = is_for_teacher(pool, learner, entry)
    shape = Shape(count, features, pool.target.n_classes, min(len(pool), pool_size(count)))
    cost = nominal_seconds(learner.estimator, shape)
    # Boosting grows trees for each class, so a forest can guide many rounds for the price of one.
    substitute = make_model("forest", pool.target.task)
    is_wide = pool.is_mostly_vectors or features >= LEAST_WIDE_COLUMNS
    is_wide_linear = is_wide and learner.kind.name == "linear" and count <= MOST_KEPT
    can_substitute = (
        not is_taught
        and pool.is_plain
        and not (pool.is_mostly_vectors or is_wide_linear)
        and MOST_GROWTH_ROUNDS * nominal_seconds(substitute, shape) < 2 * cost
    )
    if evaluations is None and not (is_taught or is_wide_linear):
        affordable = int(SECONDS * max(len(pool) / 10_000, 1) / cost)
        evaluations = max(
            2 if can_substitute else LEAST_EVALUATIONS, min(MOST_EVALUATIONS, affordable)
        )
    has_neighbours = bool(parameters_of(innermost(learner.estimator)).get("n_neighbors"))
    conditions = Conditions(
        is_large=entry.is_large,
        is_taught=is_taught,
        is_weighted=entry.is_weighted,
        distils=entry.distils,
        is_in_time=pool.times is not None,
        counts_neighbours=has_neighbours and learner.kind.name == "neighbours",
        is_batched_ridge=batched_settings(learner, pool) is not None,
        is_wide_linear=is_wide_linear,
        is_ranking_worthwhile=learner.kind.name == "kernel"
        and (evaluations or 0) > 2 * LEAST_EVALUATIONS
        and not pool.is_mostly_vectors
        and 1 < len(pool) <= MOST_RANKED_CELLS / features,
    )
    names = [
        name
        for name, method in METHODS.items()
        if method.races(conditions) and _serves(method.selector_class, pool)
    ]
    names = ["random", "teacher"] if pool.has_whole_groups else names
    in_rounds = "teacher" if is_taught else "growth"
    if entry.distils and (evaluations is None or evaluations >= LEAST_DISTILLING_EVALUATIONS):
        # The teacher's rows have half the rounds, since new targets nearly always beat them.
        rounds = default_rounds(count, len(pool), learner)
        rounds = min(rounds, ((evaluations or 10**9) - 2 * TUNING_FITS - len(names)) // 3)
        shares = {"teacher": rounds // 2, "distil": rounds}
        return Lineup(
            {name: candidate(name, shares.get(name, 0)) for name in names}, evaluations or 10**9
        )
    names = [name for name in names if name != "distil"]
    others = [name for name in names if name != in_rounds]
    most_rounds = default_rounds(count, len(pool), learner) if is_taught else MOST_GROWTH_ROUNDS
    runs = 2 if entry.refits or is_taught else 1
    if is_wide_linear and not is_taught:
        # Influence only fits the estimator once it has won.
        runs, most_rounds = 1, MOST_FITTED_ROUNDS
    evaluations = evaluations or len(names) + runs * most_rounds
    rounds = min((evaluations - len(names)) // runs, most_rounds)
    is_substituted = can_substitute and evaluations > 1 and rounds < LEAST_ROUNDS
    if is_substituted:
        names, rounds = [*others[: evaluations - 1], in_rounds], most_rounds
    elif is_taught and evaluations > 1:
        # Even without a round, the teacher's first rows are better than random ones.
        names = [*others[: evaluations - 1], in_rounds]
        rounds = max((evaluations - len(names)) // runs, 0) if rounds < 1 else rounds
    elif rounds < 1:
        names = others[:evaluations]
    guide = substitute if is_substituted else None
    return Lineup(
        {name: candidate(name, rounds * (name == in_rounds), guide) for name in names}, evaluations
    )


def _serves(kind: type[Selector], pool: Problem) -> bool:
    return (kind.keeps_sparse or not pool.is_wide_sparse) and (
        kind.takes_several_targets or pool.target.columns == 1
    )
