"""What a subset is worth: fit on it, then score on other rows."""

from typing import Protocol

from coresift.kernels.arguments import Floats
from coresift.kernels.subsets import Subsets


class Fitness(Protocol):
    """Scores subsets of a training table. Higher is better, and a failed fit is minus infinity."""

    heats: list[slice]
    """Runs of training rows on which candidates can be raced; none for a small table."""

    def score(self, subsets: Subsets, heat: int | None = None) -> Floats:
        """Scores on the training rows, or on one heat, as fast as a search needs them."""

    def report(self, subsets: Subsets) -> tuple[Floats, Floats]:
        """Exact scores on the training rows and on the validation rows."""


def cut_into_heats(rows: int, heat_rows: int) -> list[slice]:
    """Racing costs a second fit of the winner, which only pays with several heats."""
    count = rows // heat_rows
    starts = range(0, count * heat_rows, heat_rows) if count >= 4 else []
    return [slice(start, start + heat_rows) for start in starts]
