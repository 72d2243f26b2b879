"""What a student is to learn from the teacher, and so what each row gains.

`benches/large.py settings` measures the constants.
"""

from typing import Any, NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.kernels.rounds import ClassGain, NumberGain
from coresift.learners.families import Booster
from coresift.learners.learner import Learner
from coresift.learners.losses import SQUARED, Loss, Quantile
from coresift.learners.outputs import chances_of
from coresift.learners.scoring import only_ranks
from coresift.learners.views import KnownChances
from coresift.problem import Problem
from coresift.problem.scaling import Standardiser
from coresift.problem.strata import stratified_order

# For a quantile, this share of the rows counts as near the teacher.
NEAR_SHARE = 0.15
# Where most counts are zero, the pull is this many times the share of the others.
COUNT_PULL = 1.2
# Sharper odds make a few rows show a weak signal, but only bias many rows, or a strong signal. So
# the log odds' spread is raised by this over the root of the rows to keep, up to a factor.
SHARPENING, MOST_SHARPNESS = 45, 3
# So few rows cannot afford a doubtful one, so their log odds are at least doubled.
FEW_ROWS = 300
# Added to both chances, so that a student's near-zeros do not outweigh all else.
CHANCE_FLOOR = 0.1
# A row that the teacher misses as much as usual is offered this much more often than an easy one.
HARD_OFFERS = 1.5
# Powers of the classes' shares to divide out: for ranks or calibrated chances, of two classes and
# of more, and to try for other metrics.
TWO_CLASS_BALANCE, MANY_CLASS_BALANCE, BALANCES = 0.7, 0.4, (0.5, 0.75, 0.25, 1.0, 0.0)
# The share of the least loss that may be given up for an earlier one of them.
BALANCE_TOLERANCE = 0.02
SCORED_ROWS = 20_000


class Goal(NamedTuple):
    first_chances: Floats
    """For the rows that are drawn before any student is fitted."""
    pool_chances: Floats
    gain: Any
    """A `NumberGain` or a `ClassGain`."""
    scale: Any = None
    """The `Standardiser` of a numeric target, in whose terms the gain holds it."""
    loss: Loss = SQUARED

    def read(self, rows: Indices, guesses: Floats) -> tuple[Floats, NumberGain | ClassGain | None]:
        """A student's guesses and the gain, as `Candidates.choose` takes them."""
        if guesses.ndim > 1 or not self.loss.follows_mean:
            return self.gains(rows, guesses), None
        return guesses if self.scale is None else self.scale(guesses), self.gain

    def gains(self, rows: Indices, guesses: Floats) -> Floats:
        """For what the kernel's two gains do not cover. Several targets' gains add up."""
        if self.scale is None or isinstance(self.gain, ClassGain):
            beliefs = self.gain[0][rows]
            return beliefs * np.log((beliefs + CHANCE_FLOOR) / (guesses + CHANCE_FLOOR))
        teacher, guesses = self.gain.teacher[rows], self.scale(guesses)
        pulled = guesses + self.gain.pull * (self.gain.targets[rows] - guesses)
        gains = self.loss.distance(teacher, guesses) - self.loss.distance(teacher, pulled)
        return gains.reshape(len(rows), -1).sum(axis=1)


def make_goal(problem: Problem, taught: Floats, learner: Learner, count: int, seed: int) -> Goal:
    # Among many classes, or a smooth model's few candidates, the hard rows would crowd out the
    # rest.
    favour = HARD_OFFERS * (isinstance(learner.family, Booster) and problem.target.n_classes <= 2)
    if not problem.target.n_classes:
        return _number_goal(problem, taught, learner, favour)
    balance = _choose_balance(taught, problem, learner, seed)
    return _class_goal(problem, taught, balance, count, favour)


def _number_goal(problem: Problem, predictions: Floats, learner: Learner, favour: float) -> Goal:
    """A row gains by how much nearer to the teacher it would pull the student."""
    target, scale = problem.target, Standardiser.of(problem.target.values)
    loss, usual = learner.taught_loss, learner.family.pull
    if loss.has_log_link:
        scale = Standardiser(0, np.where(scale.mean > 0, scale.mean, 1))
    y, teacher = scale(target.values), scale(predictions)
    noise = ((y - teacher) ** 2).reshape(len(y), -1).mean(axis=1)
    # A rare label's rows all look like noise, so none is passed over at the start.
    first = np.exp(-noise * (not target.is_multilabel) / (noise.mean() or 1))
    # Offered a lake's hard rows alone, the student would neglect the usual ones.
    offers = target.weights_in_table(_favouring(np.sqrt(noise), favour))
    if isinstance(loss, Quantile):
        # Only the rows near their quantile show it, and those are not the usual ones.
        first = 1 / (1 + noise / (np.quantile(noise, NEAR_SHARE) or 1))
        offers = target.weights_in_table(np.sqrt(first))
    pull = min(COUNT_PULL * np.mean(y > 0), usual) if loss.has_log_link else usual
    if pull < usual:
        # No row is near the teacher, and only many together move a model.
        offers = target.weights_in_table(first := np.ones(len(y)))
    return Goal(first, offers, NumberGain(teacher, y, pull), scale, loss)


def _class_goal(
    problem: Problem, chances: Floats, balance: float, count: int, favour: float
) -> Goal:
    """A row gains by how much more the teacher believes in its label than the student does."""
    target, scores = problem.target, _balanced_scores(chances, problem, balance)
    sample = scores[:: 1 + len(scores) // SCORED_ROWS]
    spread = np.diff(sample, axis=1).std(axis=0).mean() * np.sqrt(count)
    sharpening = max(SHARPENING / max(spread, 1e-9), min(FEW_ROWS / count, 1))
    goal = chances_of(min(1 + sharpening, MOST_SHARPNESS) * scores)
    labelled = np.arange(len(problem)), target.labels
    beliefs, shares = goal[labelled], target.class_sizes.clip(1) / len(problem)
    evening = (target.table_sizes.clip(1) / target.table_rows) ** -balance
    first = beliefs / goal.T.max(axis=0) * evening[target.labels]
    offers = np.sqrt((beliefs + 1e-3) / shares[target.labels]) * _favouring(
        1 - chances[labelled], favour
    )
    return Goal(first, offers, ClassGain(beliefs, CHANCE_FLOOR))


def _favouring(misses: Floats, favour: float) -> Floats:
    return 1 + favour * misses / (misses.mean() or 1)


def _balanced_scores(chances: Floats, problem: Problem, balance: float) -> Floats:
    """Log chances, with this power of the classes' shares divided out."""
    target = problem.target
    sizes = np.bincount(target.labels, target.weights_in_table(problem.weights), target.n_classes)
    return np.log(chances + 1e-12) - balance * np.log(sizes / sizes.sum() + 1e-12)


def _choose_balance(chances: Floats, problem: Problem, learner: Learner, seed: int) -> float:
    """Evening out the classes moves a model's decisions, which a metric such as accuracy minds.

    The teacher's own decisions, moved in the same way, show by how much.
    """
    if learner.scorer.is_calibrated or only_ranks(learner.scorer.scoring):
        return TWO_CLASS_BALANCE if problem.target.n_classes == 2 else MANY_CLASS_BALANCE
    if learner.scorer.needs_chances and not problem.receiver.corrects:
        return 0
    rows = stratified_order(problem.target, np.random.default_rng(seed))[:SCORED_ROWS]
    sample, scores = problem.take(rows), []
    for balance in BALANCES:
        moved = chances_of(_balanced_scores(chances[rows], problem, balance))
        try:
            scores.append(learner.score(KnownChances(problem.target.classes, moved), sample))
        # The user's own scorer may need more of a model than its predictions.
        except Exception:
            return BALANCES[0]
    enough = max(scores) - BALANCE_TOLERANCE * learner.scorer.loss(max(scores))
    return BALANCES[int(np.argmax(np.array(scores) >= enough))]
