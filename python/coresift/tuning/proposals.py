"""Which settings to try next, from a Gaussian process over the trials at every level of effort.

A level's loss is that of the level below, plus an offset and a smaller function of its own. So
cheap trials shape the whole picture, and a few dear ones can still move its best point.
"""

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.tuning.space import Space

# Variances, where the first level's function has 1.
LEVEL_VARIANCE, OFFSET_VARIANCE, NOISE = 0.25, 4.0, 0.02
RANDOM_CANDIDATES, NEAR_CANDIDATES, LEADERS = 60, 200, 4
# The tries at each dimension's weight, and the most trials that the process is fitted to.
WEIGHT_TRIES, MOST_TRIALS = 24, 150


class Proposer:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self._points = space.spread(1)[:0]
        self._levels, self._losses = np.zeros(0, np.intp), np.zeros(0)
        # Of each dimension's weight, and last of a factor on `LEVEL_VARIANCE`.
        self._logs = np.zeros(self._points.shape[1] + 1)

    def tell(self, point: Indices, level: int, loss: float) -> None:
        """The loss of a failed trial is NaN."""
        self._points = np.vstack([self._points, point])
        self._levels, self._losses = np.append(self._levels, level), np.append(self._losses, loss)

    def ask(self, count: int, level: int, boldness: float) -> Indices:
        """Up to `count` points that are new to `level`. `boldness` is in standard deviations."""
        space, tried = self._space, self._points[self._levels == level]
        if not np.isfinite(self._losses).any():
            return _new(np.vstack([space.spread(count), space.spread(50 * count)]), tried)[:count]
        recent = slice(-MOST_TRIALS, None)
        points, levels, values = self._points[recent], self._levels[recent], self._values()[recent]
        inverse = np.linalg.inv(self._fit(space.squared_gaps(points, points), levels, values))
        shared, leaning = _shared_variance(level, levels, self._logs[-1]), inverse @ values
        leaders = points[np.argsort((self._likeness(points, points) * shared) @ leaning)[:LEADERS]]
        candidates = _new(
            np.vstack(
                [points, space.near(leaders, NEAR_CANDIDATES), space.spread(RANDOM_CANDIDATES)]
            ),
            tried,
        )
        cross = self._likeness(candidates, points) * shared + OFFSET_VARIANCE * (levels == level)
        means, explained = cross @ leaning, cross @ inverse
        prior = _shared_variance(level, level, self._logs[-1])
        # An error in the offset is the same for all candidates, so it is no reason to try one.
        variances = prior - (explained * cross).sum(axis=1) + OFFSET_VARIANCE
        variances -= OFFSET_VARIANCE * (not len(tried))
        chosen: list[int] = []
        for _ in range(min(count, len(candidates))):
            chosen.append(best := int(np.argmin(means - boldness * np.sqrt(variances.clip(0)))))
            # The rest of a batch should be elsewhere.
            likeness = self._likeness(candidates, candidates[[best]])[:, 0]
            variances, means[best] = variances * (1 - likeness**2), np.inf
        return candidates[chosen]

    def _values(self) -> Floats:
        """The losses, with the poor ones squeezed together, since their order matters little."""
        losses, excess = self._losses, np.full(len(self._losses), np.nan)
        is_scored = np.isfinite(losses)
        for level in np.unique(self._levels[is_scored]):
            here = is_scored & (self._levels == level)
            excess[here] = losses[here] - losses[here].min()
        first = excess[is_scored & (self._levels == self._levels[is_scored].min())]
        values = np.arcsinh(excess / (np.median(first) or first.max() or 1))
        values[~is_scored] = np.nanmax(values) + 0.5
        return (values - values.mean()) / (values.std() or 1)

    def _fit(self, gaps: Floats, levels: Indices, values: Floats) -> Floats:
        """Move to likelier weights of the dimensions, and return the trials' covariance."""
        steps = self._rng.normal(size=(WEIGHT_TRIES, len(self._logs)))
        tries = self._logs + steps * (self._rng.random(steps.shape) < 0.4)
        tries[0] = self._logs
        likeness = _matern(np.moveaxis(gaps @ np.exp(tries[:, :-1]).T, 2, 0))
        covariances = likeness * _shared_variance(levels[:, None], levels, tries[:, -1:, None])
        covariances += OFFSET_VARIANCE * (levels[:, None] == levels) + NOISE * np.eye(len(levels))
        misfit = np.linalg.solve(covariances, values[None, :, None])[..., 0] @ values
        best = np.argmin(misfit + np.linalg.slogdet(covariances)[1] + (tries**2).sum(axis=1) / 3)
        self._logs = tries[best]
        return covariances[best]

    def _likeness(self, first: Indices, second: Indices) -> Floats:
        return _matern(self._space.squared_gaps(first, second) @ np.exp(self._logs[:-1]))


def _matern(squared_distances: Floats) -> Floats:
    distances = np.sqrt(3 * squared_distances)
    return (1 + distances) * np.exp(-distances)


def _shared_variance(first: Indices | int, second: Indices | int, log_factor: Floats) -> Floats:
    return 1 + LEVEL_VARIANCE * np.exp(log_factor) * np.minimum(first, second)


def _new(points: Indices, tried: Indices) -> Indices:
    """In their order, each once."""
    firsts = np.unique(np.vstack([tried, points]), axis=0, return_index=True)[1] - len(tried)
    return points[np.sort(firsts[firsts >= 0])]
