"""The search for small formulas, and the last fit of their constants."""

from typing import NamedTuple, TypeAlias

from coresift import _core
from coresift.kernels.arguments import Floats, Indices
from coresift.support.memory import check_memory
from coresift.support.progress import Budget

Code: TypeAlias = tuple[int | float | str, ...]
"""A formula in postfix order: an int is a feature, a float a constant, and a str an operator."""

# The search ends when an exact formula has not become shorter for so many rounds.
PATIENCE = 8
# Each thread stores about this many values for each row and node, and fewer in the last fit.
VALUES_PER_NODE, LAST_VALUES_PER_NODE = 7, 2


class Rows(NamedTuple):
    X: Floats
    y: Floats
    weights: Floats
    ranges: list[list[float]]
    """Each feature's least and greatest value. Formulas have no pole in or near that box."""

    def take(self, rows: Indices | slice) -> "Rows":
        return Rows(self.X[rows], self.y[rows], self.weights[rows], self.ranges)


class Finished(NamedTuple):
    code: Code
    score: float
    """The logarithm of the leave-one-out error, plus prices for size and for wild bounds."""
    error: float
    """The mean squared error, as a share of the target's variance."""


def search(
    rows: Rows, functions: list[str], max_nodes: int, seed: int, threads: int, rounds: Budget
) -> list[Code]:
    """The best formula of each size, the smallest first."""
    _check_room(rows, max_nodes, VALUES_PER_NODE * threads)
    run = _core.FormulaSearch(rows, functions, max_nodes, seed, threads)
    exact_sizes: list[int] = []
    while rounds.left and (not exact_sizes or exact_sizes.count(exact_sizes[-1]) < PATIENCE):
        if size := run.advance(rounds.share, rounds.deadline.seconds_left):
            exact_sizes.append(size)
        rounds.spend(1)
    return [tuple(code) for code in run.front()]


def finish(rows: Rows, codes: list[Code], threads: int) -> list[Finished | None]:
    """Each formula with its constants fitted to the rows and rounded, or None if that overflows."""
    _check_room(rows, max(map(len, codes)), LAST_VALUES_PER_NODE * threads)
    finished = _core.finish_formulas(rows, codes, threads)
    return [own and Finished(tuple(own[0]), *own[1:]) for own in finished]


def _check_room(rows: Rows, nodes: int, values_per_node: int) -> None:
    needed = 8 * (rows.X.size + len(rows.X) * nodes * values_per_node)
    what = f"formulas of {nodes:,} nodes on {len(rows.X):,} rows"
    check_memory(needed, what, "lower max_nodes or n_jobs, or select fewer rows first")
