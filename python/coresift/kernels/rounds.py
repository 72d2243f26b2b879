"""The candidates of a selection that grows in rounds. `rust/rounds` defines the gains."""

from typing import NamedTuple

import numpy as np

from coresift import _core
from coresift.kernels.arguments import Floats, Indices


class NumberGain(NamedTuple):
    teacher: Floats
    targets: Floats
    pull: float


class ClassGain(NamedTuple):
    beliefs: Floats
    floor: float


class Candidates:
    """A row's weight multiplies its chance of being drawn, and its gain."""

    def __init__(
        self, chances: Floats, weights: Floats, kept: Indices, memory: float, seed: int
    ) -> None:
        rows = kept.astype(np.uint32)
        self._rows = _core.Candidates(_floats(chances), _floats(weights), rows, memory, seed)

    def draw(self, size: int) -> Indices:
        """An ascending pool, which holds the last one's runners-up."""
        return self._rows.draw(size).astype(np.intp)

    def choose(
        self, guesses: Floats | None, gain: NumberGain | ClassGain | None, count: int, staying: int
    ) -> Indices:
        """Keep the pool's best rows. Without `gain`, the student's `guesses` are the gains."""
        guesses = None if guesses is None else _floats(guesses)
        return self._rows.choose(guesses, gain, count, staying).astype(np.intp)


def _floats(values: Floats) -> Floats:
    return np.require(values, np.float64, ["C", "A"])
