"""EvoCore's genomes and operators in pymoo: the peer to beat."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.crossover import Crossover
from pymoo.core.mutation import Mutation
from pymoo.core.problem import Problem


def run(
    objective: Callable[[Any], Any], items: int, most: int, size: int, generations: int
) -> None:
    rng = np.random.default_rng(0)

    class Subsets(Problem):
        def _evaluate(self, X: np.ndarray, out: dict[str, Any], *_: Any, **__: Any) -> None:
            out["F"] = np.column_stack([list(map(len, X[:, 0])), objective(X[:, 0])])

    class Deal(Crossover):
        def _do(self, problem: Problem, X: np.ndarray, *_: Any, **__: Any) -> np.ndarray:
            children = np.empty_like(X)
            for pair in range(X.shape[1]):
                rows = np.sort(np.concatenate(X[:, pair, 0]))
                coins = rng.random(len(rows)) < 0.5
                children[0, pair, 0], children[1, pair, 0] = rows[coins], rows[~coins]
            return children

    class MutateAndRepair(Mutation):
        def _do(self, problem: Problem, X: np.ndarray, *_: Any, **__: Any) -> np.ndarray:
            for nth, rows in enumerate(X[:, 0]):
                if len(rows) > 2 and rng.random() < 0.5:
                    rows = np.delete(rows, rng.integers(len(rows)))
                else:
                    rows = np.sort(np.append(rows, rng.integers(items)), kind="stable")
                rows = rows[np.append(True, rows[1:] != rows[:-1])]
                X[nth, 0] = rows if len(rows) <= most else np.sort(rng.choice(rows, most, False))
            return X

    first = np.empty((size, 1), object)
    for nth in range(size):
        first[nth, 0] = np.sort(rng.choice(items, rng.integers(2, most + 1), replace=False))
    operators = {
        "sampling": first,
        "crossover": Deal(2, 2, prob=1.0),
        "mutation": MutateAndRepair(),
    }
    algorithm = NSGA2(size, n_offsprings=2 * size, eliminate_duplicates=False, **operators)
    algorithm.setup(Subsets(n_var=1, n_obj=2), termination=("n_gen", generations + 1), seed=0).run()
