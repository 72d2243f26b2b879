"""Geometric semantic GP: one run of the evolution, and its two operators."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from coresift import _core
from coresift.kernels.arguments import Floats, as_floats
from coresift.support.memory import check_memory
from coresift.support.threads import count_threads

Model: TypeAlias = _core.Model
# A recipe, its trees and its place in the ranking, for this generation and the next.
BYTES_PER_INDIVIDUAL = 1000


class EvolutionSettings(NamedTuple):
    """Rust reads these fields by name."""

    scaled: bool
    single: bool
    population: int
    tournament: int
    depth: int
    crossover_rate: float
    step: float
    resampling_period: int | None
    seed: int


def check_population(shape: tuple[int, ...], settings: EvolutionSettings) -> None:
    """Semantics are stored for two generations' tournament winners."""
    rows, features = shape
    draws = (1 + settings.crossover_rate) * settings.tournament
    wins = draws * np.linspace(0, 1, 1001) ** (settings.tournament - 1)
    parents = settings.population * np.mean(-np.expm1(-wins)) + 1
    cell = 4 if settings.single else 8
    needed = rows * (cell * (2 * parents + 3 * features) + 8 * features)
    needed += settings.population * BYTES_PER_INDIVIDUAL
    what = f"a population of {settings.population:,} on {rows:,} rows"
    check_memory(needed, what, "lower population_size, or select fewer rows first")


def evolve(
    X: Floats,
    y: Floats,
    weights: Floats,
    validation_rows: int,
    settings: EvolutionSettings,
    *,
    generations: int,
    seconds: float,
    n_jobs: int | None,
    progress: Callable[[float], None],
) -> tuple[Model, Floats]:
    """The winner, and each generation's best mean squared error in training and validation.

    The last `validation_rows` are not fitted, and choose the generation that wins.
    """
    start = time.monotonic()
    evolution = _core.Evolution(X, y, weights, validation_rows, settings, count_threads(n_jobs))
    history = [evolution.advance()]
    while len(history) <= generations and (elapsed := time.monotonic() - start) < seconds:
        progress(max(len(history) / (generations + 1), elapsed / seconds))
        history.append(evolution.advance())
    return evolution.model(), np.array(history)


def semantic_crossover(
    first: ArrayLike, second: ArrayLike, tree: ArrayLike, *, n_jobs: int | None = None
) -> Floats:
    """Geometric crossover: ``g * first + (1 - g) * second``, with ``g = logistic(tree)``.

    Parameters
    ----------
    first, second : arrays of shape (individuals, rows)
        The parents' semantics: their outputs on the training rows.
    tree : array of shape (individuals, rows)
        A random tree's raw outputs. NaN counts as minus infinity. All three broadcast.
    n_jobs : int, optional
        Threads. By default all cores.

    Examples
    --------
    >>> semantic_crossover([[0.0, 4.0]], [[2.0, 8.0]], [[0.0, 99.0]]).tolist()
    [[1.0, 4.0]]
    """
    shape, operands = _flatten(first=first, second=second, tree=tree)
    return _core.semantic_operator(operands, None, count_threads(n_jobs)).reshape(shape)


def semantic_mutation(
    parents: ArrayLike,
    first_tree: ArrayLike,
    second_tree: ArrayLike,
    *,
    step: float,
    n_jobs: int | None = None,
) -> Floats:
    """Geometric mutation: ``parents + step * (logistic(first_tree) - logistic(second_tree))``.

    Parameters
    ----------
    parents, first_tree, second_tree : arrays of shape (individuals, rows)
        Semantics, and two random trees' raw outputs, as in `semantic_crossover`.
    step : float
        The most that any coordinate moves.
    n_jobs : int, optional
        Threads. By default all cores.

    Examples
    --------
    >>> semantic_mutation([[1.0, 1.0]], [[0.0, 99.0]], 0.0, step=0.5).tolist()
    [[1.0, 1.25]]
    """
    if not np.isfinite(step):
        raise ValueError(f"step must be finite, got {step}")
    shape, operands = _flatten(parents=parents, first_tree=first_tree, second_tree=second_tree)
    return _core.semantic_operator(operands, step, count_threads(n_jobs)).reshape(shape)


def _flatten(**operands: ArrayLike) -> tuple[tuple[int, ...], list[Floats]]:
    arrays = {name: as_floats(name, values) for name, values in operands.items()}
    for name, array in arrays.items():
        if not name.endswith("tree") and not np.isfinite(array).all():
            raise ValueError(f"{name} must be finite, but holds {array[~np.isfinite(array)][0]}")
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    return shape, [np.broadcast_to(array, shape).ravel() for array in arrays.values()]
