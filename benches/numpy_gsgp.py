"""The paper's GSGP in plain NumPy, one array operation for each node: the peer to beat."""

import random

import numpy as np


def evolve(X: np.ndarray, y: np.ndarray, size: int = 1000, generations: int = 250) -> float:
    """The last generation's best training RMSE."""
    rng, columns, step = random.Random(0), list(np.ascontiguousarray(X.T)), 0.1 * y.std()

    def tree(depth: int, terminal_chance: float) -> np.ndarray | float:
        if depth == 1 or rng.random() < terminal_chance:
            feature = int(rng.random() * (len(columns) + 1))
            return columns[feature] if feature < len(columns) else rng.uniform(-1, 1)
        a, b = tree(depth - 1, terminal_chance), tree(depth - 1, terminal_chance)
        kind = rng.getrandbits(2)
        return (
            a + b
            if kind == 0
            else a - b
            if kind == 1
            else a * b
            if kind == 2
            else a / np.sqrt(1 + b * b)
        )

    def gate() -> np.ndarray:
        return 1 / (1 + np.exp(-tree(6, 0.5)))

    def errors_of(population: list[np.ndarray]) -> np.ndarray:
        return np.array([(miss := member - y) @ miss for member in population])

    draws = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        population = [tree(rng.randint(2, 6), slot % 2 / 2) + 0 * y for slot in range(size)]
        errors = errors_of(population)
        for _ in range(generations):
            entrants = draws.integers(size, size=(size - 1, 2, 10))
            winners = np.take_along_axis(entrants, errors[entrants].argmin(2, keepdims=True), 2)
            children = [population[errors.argmin()]]
            for first, second in winners[..., 0].tolist():
                if rng.random() < 0.5:
                    mix = gate()
                    children.append(mix * population[first] + (1 - mix) * population[second])
                else:
                    children.append(population[first] + step * (gate() - gate()))
            population, errors = children, errors_of(children)
    return float(np.sqrt(errors.min() / len(y)))
