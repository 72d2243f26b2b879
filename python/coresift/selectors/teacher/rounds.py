"""Growing a selection, round by round, toward what the teacher knows.

`benches/large.py settings` measures the constants.
"""

import numpy as np
from scipy.special import softmax

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.outputs import own_class_chances
from coresift.learners.student import Student
from coresift.problem import Problem
from coresift.problem.scaling import Standardiser
from coresift.problem.strata import essentials_first, least_size
from coresift.support.threads import in_threads

# The share of the rows that is drawn before any student is fitted.
START_SHARE = 0.2
# A round predicts at most this many candidates for each row to keep.
MOST_POOL_FACTOR = 5
# For a booster, this share of them, the runners-up, stays for the next round.
STAYING_SHARE = 0.3
# The share of earlier students in a candidate's prediction, which steadies it.
MEMORY = 0.5
# How far a kept row pulls the student toward its target.
PULL = 0.8
# The factor on the teacher's log odds. Sharper odds make a few rows show a weak signal.
SHARPNESS = 2
# Added to both chances, so that a student's near-zeros do not outweigh all else.
CHANCE_FLOOR = 0.1
PREDICTED_BLOCK_ROWS = 20_000


class NumberGoal:
    """A row gains by how much nearer to the teacher it would pull the student."""

    def __init__(self, problem: Problem, predictions: Floats) -> None:
        self._scale = Standardiser.of(problem.target.values)
        self._y, self._teacher = self._scale(problem.target.values), self._scale(predictions)
        noise = (self._y - self._teacher) ** 2
        self.first_chances = np.exp(-noise / (noise.mean() or 1))
        # Offered a lake's hard rows alone, the student would neglect the usual ones.
        self.pool_chances = problem.target.weights_in_table(np.ones(len(noise)))

    def guesses(self, student: Student, model: object, rows: Indices) -> Floats:
        return self._scale(student.learner.predict(model, student.problem.take(rows)))

    def gains(self, rows: Indices, guesses: Floats) -> Floats:
        gaps = self._teacher[rows] - guesses
        return gaps**2 - (gaps - PULL * (self._y[rows] - guesses)) ** 2


class ClassGoal:
    """A row gains by how much more the teacher believes in its label than the student does."""

    def __init__(self, problem: Problem, chances: Floats, balance: float) -> None:
        target = problem.target
        goal = softmax(SHARPNESS * balanced_scores(chances, problem, balance), axis=1)
        shares = target.class_sizes[target.labels] / len(problem)
        self._belief = goal[np.arange(len(goal)), target.labels]
        in_table = target.table_sizes[target.labels] / target.table_rows
        self.first_chances = self._belief / goal.max(axis=1) / in_table**balance
        self.pool_chances = np.sqrt((self._belief + 1e-3) / shares)

    def guesses(self, student: Student, model: object, rows: Indices) -> Floats:
        part = student.problem.take(rows)
        with student.learner.running():
            return own_class_chances(model, part.given, part.target)

    def gains(self, rows: Indices, guesses: Floats) -> Floats:
        belief = self._belief[rows]
        return belief * np.log((belief + CHANCE_FLOOR) / (guesses + CHANCE_FLOOR))


def balanced_scores(chances: Floats, problem: Problem, balance: float) -> Floats:
    """Log chances, with this power of the classes' shares divided out."""
    target = problem.target
    sizes = np.bincount(target.labels, target.weights_in_table(problem.weights), target.n_classes)
    return np.log(chances + 1e-12) - balance * np.log(sizes / sizes.sum() + 1e-12)


class Rounds:
    """`kept` is in the order of choice, so each start of it is a good smaller selection."""

    def __init__(
        self,
        student: Student,
        goal: NumberGoal | ClassGoal,
        count: int,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        problem, self._rng = student.problem, np.random.default_rng(seed)
        self._student, self._goal, self._n_jobs = student, goal, n_jobs
        weights = problem.weights
        self._weights = np.ones(len(problem)) if weights is None else weights / weights.mean()
        self._first_chances = problem.target.weights_in_table(goal.first_chances)
        order = essentials_first(
            np.argsort(self._draw(self._first_chances)), problem.target, problem.always_keep
        )
        self.kept = order[
            : max(round(START_SHARE * count), least_size(problem.target, problem.always_keep))
        ]
        self._staying, self._guesses = self.kept[:0], np.full(len(problem), np.nan)
        self._sizes: list[int] = []
        self.failures: list[Exception | None] = []
        """One entry for each round."""

    @property
    def stages(self) -> Indices:
        """For each kept row, the round that added it, or 0."""
        return np.searchsorted(self._sizes, np.arange(len(self.kept)), "right")

    def grow(self, size: int, count: int) -> None:
        """Fit a student, and add the best of a pool of candidates, up to `size` of `count` rows."""
        self._sizes.append(len(self.kept))
        keys = self._draw(self._goal.pool_chances)
        keys[self._staying], keys[self.kept] = -1, np.inf
        kind = self._student.learner.kind
        pool_size = min(
            kind.choices * (size - len(self.kept)),
            MOST_POOL_FACTOR * count,
            len(keys) - len(self.kept),
        )
        pool = np.sort(np.argpartition(keys, pool_size - 1)[:pool_size])
        gains = self._goal.gains(pool, self._guess(pool)) * self._weights[pool]
        # Where no student could be fitted, the draw alone decides.
        ranked = pool[np.lexsort((keys[pool], -np.nan_to_num(gains)))]
        added, rest = np.split(ranked, [size - len(self.kept)])
        self.kept, self._staying = (
            np.append(self.kept, added),
            rest[: int(STAYING_SHARE * pool_size) * (kind.name == "boosting")],
        )

    def fill(self, size: int) -> None:
        """Add rows without a fit: the last round's runners-up, and then drawn ones."""
        order = np.append(self._staying, np.argsort(self._draw(self._first_chances)))
        rows = np.append(self.kept, order)
        self.kept = rows[np.sort(np.unique(rows, return_index=True)[1])[:size]]

    def _draw(self, chances: Floats) -> Floats:
        """Keys whose lowest are a sample in proportion to `chances` and the rows' weights."""
        return self._rng.exponential(size=len(chances)) / (chances * self._weights + 1e-12)

    def _guess(self, pool: Indices) -> Floats:
        student = self._student
        try:
            model = student.learner.fit(student.problem.take(np.sort(self.kept)))
            blocks = np.array_split(pool, -(-len(pool) // PREDICTED_BLOCK_ROWS))
            new = np.concatenate(
                in_threads(
                    lambda rows: self._goal.guesses(student, model, rows), blocks, self._n_jobs
                )
            )
        # A later, larger selection may suit the user's model.
        except Exception as error:
            self.failures.append(error)
        else:
            self.failures.append(None)
            old = self._guesses[pool]
            self._guesses[pool] = np.where(np.isnan(old), new, MEMORY * old + (1 - MEMORY) * new)
        return self._guesses[pool]
