"""What each setting would lose on all rows, from a Gaussian process over all the trials.

A level's loss is that of the level below, plus an offset and a smaller function of its own. So
cheap trials shape the whole picture, and a few dear ones can still move its best point.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from coresift.kernels.arguments import Floats, Indices
from coresift.support.threads import limited_libraries
from coresift.tuning.space import Space

# The variances expected of the first level's function, a level's own and the noise.
PRIORS, OFFSET = (1, 0.15, 0.03), 4
MOST_TRIALS, FITTING_STEPS = 150, 10


class Forecast(NamedTuple):
    losses: Floats
    doubts: Floats
    """Both in units of the first level's usual excess over its best loss."""
    weights: Floats
    """How much each parameter matters, up to 1."""


@limited_libraries()
def forecast(space: Space, losses: Floats) -> Forecast:
    """`losses` has a row for each level. It is NaN where untried, and infinite for a failure."""
    if not np.isfinite(losses).any():
        return Forecast(zeros := np.zeros(len(space.settings)), zeros, np.ones(len(space.names)))
    levels, tried = (own[-MOST_TRIALS:] for own in np.nonzero(~np.isnan(losses)))
    values, gaps = _squeezed(losses, levels, tried), space.squared_gaps(tried, tried)
    shared = np.minimum.outer(levels, levels)
    offsets = OFFSET * (1 + np.equal.outer(levels, levels))
    prior = np.log([*PRIORS, *[1] * len(space.names)])

    def misfit(logs: Floats) -> tuple[float, Floats, Floats]:
        """With its gradient, and the inverse of the trials' covariance."""
        variances, weights = np.split(np.exp(logs), [len(PRIORS)])
        likeness, decay = _matern(gaps @ weights)
        parts = np.dstack([likeness, likeness * shared, np.eye(len(gaps))])
        inverse = np.linalg.inv(parts @ variances + offsets)
        pull = inverse - np.outer(inverse @ values, inverse @ values)
        slope = -1.5 * decay * (variances[0] + variances[1] * shared)
        gradient = np.append(np.tensordot(pull, parts), np.tensordot(pull * slope, gaps))
        cost = values @ inverse @ values - np.linalg.slogdet(inverse)[1]
        drift = logs - prior
        return cost + sum(drift**2), gradient * np.exp(logs) + 2 * drift, inverse

    limits = {"bounds": np.add.outer(prior, [-5, 5]), "options": {"maxiter": FITTING_STEPS}}
    logs = minimize(lambda logs: misfit(logs)[:2], prior, jac=True, **limits).x
    (first, own, _), weights = np.split(np.exp(logs), [len(PRIORS)])
    likeness, _ = _matern(space.squared_gaps(slice(None), tried) @ weights)
    inverse = misfit(logs)[2]
    known = first**2 * (likeness @ inverse * likeness).sum(axis=1)
    means = likeness * (first + own * levels) @ (inverse @ values)
    return Forecast(means, np.sqrt(known.max() - known), weights / weights.max(initial=0))


def _matern(squared_distances: Floats) -> tuple[Floats, Floats]:
    distances = np.sqrt(3 * squared_distances)
    return (1 + distances) * np.exp(-distances), np.exp(-distances)


def _squeezed(losses: Floats, levels: Indices, tried: Indices) -> Floats:
    """The poor losses are squeezed together, since their order matters little."""
    bests = losses.min(axis=1, where=np.isfinite(losses), initial=np.finfo(float).max)
    excess = losses[levels, tried] - bests[levels]
    scored = excess[np.isfinite(excess)]
    values = np.arcsinh(excess / (np.median(scored) or scored.max() or 1))
    return np.minimum(values, values[np.isfinite(values)].max() + 0.5)
