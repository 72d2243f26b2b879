"""Running a method within the limits: once on given vectors, or in rounds on the model's."""

import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import nnls

from coresift.kernels.arguments import Floats, Indices
from coresift.problem.strata import rows_for_missing_classes, stratified_order
from coresift.problem.target import Target
from coresift.selectors.greedy.atoms import Atoms, Iterate
from coresift.selectors.greedy.likelihoods import Likelihoods
from coresift.selectors.greedy.projections import least_angle, orthogonal_pursuit
from coresift.selectors.greedy.steps import frank_wolfe, giga, matching_pursuit, stagewise
from coresift.support.progress import Budget

METHODS = {
    "giga": giga,
    "frank-wolfe": frank_wolfe,
    "mp": matching_pursuit,
    "omp": orthogonal_pursuit,
    "lar": least_angle,
    "stagewise": stagewise,
}
# Stopped early, these leave their newest rows with almost no weight.
REFITTED = ("frank-wolfe", "lar", "stagewise")
# Errors below this share of the sum are rounding.
CONVERGED = 1e-12
# Below this share they no longer move a model's fit.
CLOSE_ENOUGH = 1e-4


def pursue(
    method: str,
    atoms: Atoms,
    fits: Callable[[Indices], bool],
    budget: Budget,
    steps: int,
    tolerance: float = CONVERGED,
) -> Iterate:
    """The last iterate that lowers the error and whose rows fit."""
    best = Iterate(np.empty(0, np.intp), np.empty(0), np.inf)
    if not (goal := np.linalg.norm(atoms.total)):
        return best
    for iterate in itertools.islice(METHODS[method](atoms), steps):
        if not (fits(iterate.rows) and iterate.error < best.error):
            break
        best = iterate
        budget.spend(1)
        if not budget.left or best.error <= tolerance * goal:
            break
    return best


def size_with_every_class(rows: Indices, target: Target) -> int:
    present = np.bincount(target.labels[rows]) if target.n_classes else 0
    return len(rows) + target.n_classes - int(np.count_nonzero(present))


class RoundsOfPursuit:
    """Each round draws candidates, and matches its share of the total and what others missed."""

    def __init__(self, likelihoods: Likelihoods, target: Target, count: int, draws: int) -> None:
        self._likelihoods, self._target = likelihoods, target
        self._count, self._draws = count, draws
        self._rows, self._weights = np.empty(0, np.intp), np.empty(0)

    def run(self, method: str, budget: Budget, rng: np.random.Generator) -> tuple[Indices, Floats]:
        """Rows of every class, and weights that add up to the table's length."""
        waiting = order = stratified_order(self._target, rng)
        # A round keeps about half of its candidates at most, so that it has a choice.
        rounds = math.ceil(min(self._count, budget.limit) / (self._draws // 2))
        for left in range(rounds, 0, -1):
            drawn = waiting[: self._draws]
            self._likelihoods.raise_goal(1 / rounds)
            taken = self._take(method, drawn, len(order) / rounds, budget, left)
            waiting = np.append(waiting[self._draws :], np.delete(drawn, taken))
            if not budget.left:
                break
        added = rows_for_missing_classes(self._rows, self._target, order)
        # With this sum, a model's penalty keeps its meaning.
        weights = self._weights / self._weights.sum() * (len(order) - len(added))
        return np.append(self._rows, added), np.append(weights, np.ones(len(added)))

    def _take(
        self, method: str, drawn: Indices, stands_for: float, budget: Budget, rounds_left: int
    ) -> Indices:
        """Keep some of `drawn`, and return their places in it."""
        most = math.ceil((self._count - len(self._rows)) / rounds_left)

        def fits(places: Indices) -> bool:
            rows = np.append(self._rows, drawn[places])
            return len(places) <= most and size_with_every_class(rows, self._target) <= self._count

        # Frank-Wolfe needs a goal that is about the candidates' own sum.
        scale = stands_for / len(drawn)
        vectors, goal = self._likelihoods.coordinates(drawn)
        atoms = Atoms(vectors, goal / scale)
        steps = math.ceil(budget.left / rounds_left)
        places, coefficients, _ = pursue(method, atoms, fits, budget, steps, CLOSE_ENOUGH)
        if method in REFITTED and len(places):
            coefficients = nnls(atoms.unit(places).T, atoms.total, maxiter=30 * len(places))[0]
            places, coefficients = places[coefficients > 0], coefficients[coefficients > 0]
        weights = scale * coefficients / atoms.lengths[places]
        self._likelihoods.lower_goal(drawn[places], weights)
        self._rows = np.append(self._rows, drawn[places])
        self._weights = np.append(self._weights, weights)
        return places
