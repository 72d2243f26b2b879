"""Which methods race, and with what budget. No clock decides, so one seed gives one result."""

from typing import NamedTuple

from coresift.learners.estimators import configured
from coresift.learners.families import Booster, Family, Kernel, Linear, Neighbours
from coresift.learners.learner import Learner
from coresift.learners.losses import Quantiles
from coresift.learners.parameters import count_trees
from coresift.problem import Problem
from coresift.selectors.auto.influence import MOST_FITTED_ROUNDS, MOST_KEPT
from coresift.selectors.base import Selector
from coresift.selectors.registry import METHODS
from coresift.selectors.teacher import default_rounds

# On a small table. What the race leaves of them goes to swaps.
MOST_EVALUATIONS, LEAST_EVALUATIONS, GROWTH_ROUNDS = 32, 8, 10
# A booster gets fewer of them if its fits would grow more trees than this in all.
MOST_TREES = 12_800
LEAST_DISTILLING_EVALUATIONS, DISTILLING_FITS = 14, 6
LEAST_WIDE_COLUMNS = 100
# A ranking costs more than everything else here beyond this many cells.
MOST_RANKED_CELLS, LEAST_RANKING_EVALUATIONS = 2_000_000, 12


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


def is_for_teacher(pool: Problem, learner: Learner, entry: Entry) -> bool:
    """The other methods mend a mean's errors, row by row."""
    is_special = not learner.taught_loss.follows_mean or pool.has_whole_groups
    is_rare = pool.target.is_rare_event or pool.target.is_mostly_zeros
    return entry.is_large or is_rare or is_special or entry.distils


def line_up(pool: Problem, learner: Learner, entry: Entry, runs: int, seed: int) -> Lineup:
    """Each candidate costs one evaluation, and one more for each round of each of its `runs`."""
    is_taught, most, family = (
        is_for_teacher(pool, learner, entry),
        entry.evaluations,
        learner.family,
    )
    is_wide = pool.is_mostly_vectors or pool.width >= LEAST_WIDE_COLUMNS
    is_wide_linear = is_wide and isinstance(family, Linear) and entry.size <= MOST_KEPT
    has_neighbours = isinstance(family, Neighbours) and bool(family.parameters.get("n_neighbors"))
    is_rankable = not pool.is_mostly_vectors and 1 < len(pool) <= MOST_RANKED_CELLS / pool.width
    is_rankable &= most is None or most > LEAST_RANKING_EVALUATIONS
    # A budget that is too small leaves out the last, but for the one that works in rounds.
    races = {
        "random": True,
        "influence": is_wide_linear,
        "representatives": not entry.is_large,
        "importance": entry.is_weighted,
        "recent": pool.times is not None,
        "prototypes": has_neighbours,
        "smits": isinstance(family, Kernel) and is_rankable and not entry.is_large,
        "growth": not (is_taught or is_wide_linear),
        "teacher": is_taught,
        "distil": entry.distils and (most is None or most >= LEAST_DISTILLING_EVALUATIONS),
    }
    names = [name for name in races if races[name] and _serves(METHODS[name].selector_class, pool)]
    names = ["random", "teacher"] if pool.has_whole_groups else names
    if isinstance(learner.loss, Quantiles):
        # Rows that are chosen by one output's errors would spoil the others.
        names, is_taught = ["random", "summary", *["importance"] * entry.is_weighted], False
    usual = default_rounds(entry.size, len(pool), learner) if is_taught else GROWTH_ROUNDS
    if "distil" in names:
        most = most or len(names) + DISTILLING_FITS + 3 * usual
        usual = min(usual, (most - DISTILLING_FITS - len(names)) // 3)
        # The teacher's rows have half the rounds, since new targets nearly always beat them.
        rounds = {"teacher": usual // 2, "distil": usual}
    else:
        spare = 2 * usual if is_taught else MOST_FITTED_ROUNDS
        most = most or (
            len(names) + spare if is_taught or is_wide_linear else _budget(pool, family)
        )
        # Even without a round, the teacher's first rows are better than random ones.
        has_teacher = is_taught and most > 1
        if len(names) >= most - (runs - 1):
            others = [name for name in names if name not in ("teacher", "growth")]
            names = others[: most - has_teacher] + ["teacher"] * has_teacher
        rounds = dict.fromkeys(("teacher", "growth"), min((most - len(names)) // runs, usual))
    candidates = {
        name: make_candidate(name, learner, seed, rounds=rounds.get(name, 0)) for name in names
    }
    return Lineup(candidates, most)


def make_candidate(name: str, learner: Learner, seed: int, **wishes: int) -> Selector:
    """The method of this name, for the learner's estimator and metric."""
    metric = {"scoring": learner.scorer.scoring, "pos_label": learner.scorer.positive_label}
    return configured(METHODS[name].make(), seed, estimator=learner.estimator, **metric, **wishes)


def _budget(pool: Problem, family: Family) -> int:
    if not isinstance(family, Booster):
        return MOST_EVALUATIONS
    outputs = pool.target.n_classes if pool.target.n_classes > 2 else pool.target.columns
    affordable = MOST_TREES // (outputs * count_trees(family.parameters))
    return min(max(affordable, LEAST_EVALUATIONS), MOST_EVALUATIONS)


def _serves(kind: type[Selector], pool: Problem) -> bool:
    return (kind.keeps_sparse or not pool.is_wide_sparse) and (
        kind.takes_several_targets or pool.target.columns == 1
    )
