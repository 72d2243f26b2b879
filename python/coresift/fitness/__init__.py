"""What a subset is worth: fit on it, then score on other rows."""

from typing import Protocol

from coresift.kernels.arguments import Floats
from coresift.kernels.subsets import Subsets


class Fitness(Protocol):
    """Scores subsets of a training table. Higher is better, and a failed fit is minus infinity."""

    def score(self, subsets: Subsets) -> Floats:
        """Scores on the training rows, as fast as a search needs them."""

    def report(self, subsets: Subsets) -> tuple[Floats, Floats]:
        """Exact scores on the training rows and on the validation rows."""
