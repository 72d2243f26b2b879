"""How far the kept rows should even out the classes, under the user's metric."""

import numpy as np
from scipy.special import softmax

from coresift.kernels.arguments import Floats
from coresift.learners.learner import Learner
from coresift.learners.scoring import KnownChances, loss_of
from coresift.problem import Problem
from coresift.problem.strata import stratified_order
from coresift.selectors.teacher.rounds import balanced_scores

# Powers of the classes' shares to divide out: for calibrated chances, and to try for other metrics.
CALIBRATED_BALANCE, BALANCES = 0.75, (0.5, 0.75, 0.25, 1.0, 0.0)
# The share of the least loss that may be given up for an earlier one of them.
TOLERANCE = 0.02
SCORED_ROWS = 20_000


def choose_balance(chances: Floats, problem: Problem, learner: Learner, seed: int) -> float:
    """Evening out the classes moves a model's decisions, which a metric such as accuracy minds.

    The teacher's own decisions, moved in the same way, show by how much.
    """
    if learner.scorer.is_calibrated:
        return CALIBRATED_BALANCE
    rows = stratified_order(problem.target, np.random.default_rng(seed))[:SCORED_ROWS]
    sample, scores = problem.take(rows), []
    for balance in BALANCES:
        moved = softmax(balanced_scores(chances[rows], problem, balance), axis=1)
        try:
            scores.append(learner.score(KnownChances(problem.target.classes, moved), sample))
        # The user's own scorer may need more of a model than its predictions.
        except Exception:
            return BALANCES[0]
    best = max(scores)
    return BALANCES[int(np.argmax(np.array(scores) >= best - TOLERANCE * loss_of(best)))]
