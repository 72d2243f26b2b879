"""The settings that a search may try, as points on a grid."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterSampler

from coresift.kernels.arguments import Floats, Indices

# A distribution is stood for by this many of its draws.
DRAWS = 96
# A neighbouring setting differs in about this many values, each by this share of its range.
CHANGES, STEP = 2, 0.2


class Dimension(NamedTuple):
    branch: int
    """Which of the user's dictionaries it is from."""
    name: str
    values: list[Any]
    is_ordered: bool

    @classmethod
    def of(cls, branch: int, name: str, given: Any, rng: np.random.Generator) -> "Dimension":
        state = np.random.RandomState(rng.integers(2**31))
        if hasattr(given, "ppf"):
            given = given.rvs(size=DRAWS, random_state=state).tolist()
        elif hasattr(given, "rvs"):
            given = [given.rvs(random_state=state) for _ in range(DRAWS)]
        if not (values := list(given)):
            raise ValueError(f"param_distributions has no value for {name!r}")
        # Among numbers, None means that there is no limit.
        if is_ordered := all(isinstance(value, Real | None) for value in values):
            values.sort(key=lambda value: np.inf if value is None else value)
        return cls(branch, name, values, is_ordered)


class Space:
    """A point holds a branch, and then a position among each dimension's values."""

    def __init__(self, distributions: Any, rng: np.random.Generator) -> None:
        branches: Iterable[Mapping[str, Any]] = ParameterSampler(
            distributions, 1
        ).param_distributions
        self._rng = rng
        self.dimensions = [
            Dimension.of(branch, name, given[name], rng)
            for branch, given in enumerate(branches)
            for name in sorted(given)
        ]
        self._sizes = np.array([len(list(branches)), *(len(d.values) for d in self.dimensions)])
        self._is_ordered = np.array([False, *(d.is_ordered for d in self.dimensions)])
        # Equal draws are one value.
        self._firsts = [
            np.array([d.values.index(value) for value in d.values])
            if d.is_ordered
            else np.arange(len(d.values))
            for d in self.dimensions
        ]

    def setting(self, point: Indices) -> dict[str, Any]:
        return {
            dimension.name: dimension.values[place]
            for dimension, place in zip(self.dimensions, point[1:], strict=True)
            if dimension.branch == point[0]
        }

    def spread(self, count: int) -> Indices:
        """Random points that cover each dimension evenly."""
        strata = self._rng.permuted(np.tile(np.arange(count), (len(self._sizes), 1)), axis=1).T
        return self._points((strata + self._rng.random(strata.shape)) / count * self._sizes)

    def near(self, points: Indices, count: int) -> Indices:
        starts = points[self._rng.integers(len(points), size=count)]
        stepped = starts + 0.5 + self._rng.normal(size=starts.shape) * (STEP * self._sizes + 0.5)
        moved = np.where(self._is_ordered, stepped, self._rng.random(starts.shape) * self._sizes)
        is_changed = self._rng.random(starts.shape) * (starts.shape[1] - 1) < CHANGES
        return self._points(np.where(is_changed, moved, starts))

    def squared_gaps(self, first: Indices, second: Indices) -> Floats:
        """From 0 to 1, for each pair of points and each of their entries."""
        gaps = first[:, None] - second
        return np.where(self._is_ordered, gaps / np.maximum(self._sizes - 1, 1), gaps != 0) ** 2

    def _points(self, places: Floats) -> Indices:
        points = places.astype(np.intp).clip(0, self._sizes - 1)
        for nth, (dimension, firsts) in enumerate(zip(self.dimensions, self._firsts, strict=True)):
            points[:, nth + 1] = firsts[points[:, nth + 1]] * (points[:, 0] == dimension.branch)
        return points
