"""The settings that a search may try: a large random sample of the user's space."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import ParameterSampler

from coresift.kernels.arguments import Floats

# The sample has so many settings for each that is tried.
DRAWS = 20


class Space:
    """The `present` setting leads if it lies in the space, and then what fits of the `starts`."""

    def __init__(
        self, given: Any, n_iter: int, present: Any, starts: Sequence[Any], seed: int
    ) -> None:
        sampler = ParameterSampler(given, DRAWS * n_iter, random_state=seed)
        # It would warn that a small grid has fewer settings.
        sampler.n_iter = len(sampler)
        branches, drawn = sampler.param_distributions, list(sampler)
        parts = [(_within(present, ranges), ranges) for ranges in branches]
        own = [part for part, ranges in parts if len(part) == len(ranges)]
        pairs = zip(drawn, starts, strict=False)
        first = [random | _within(start, branches[0]) for random, start in pairs]
        self.names = sorted({name for ranges in branches for name in ranges})
        settings = {
            tuple(_key(setting.get(name, self)) for name in self.names): setting
            for setting in own[:1] + first + drawn
        }
        self.settings, self.has_present = list(settings.values()), bool(own)
        self.count = min(n_iter, len(settings))
        columns = [_places([one.get(name, self) for one in self.settings]) for name in self.names]
        self.places = np.array([places for places, _ in columns]).reshape(-1, len(settings)).T
        self.is_ordered = np.array([is_ordered for _, is_ordered in columns], bool)

    def squared_gaps(self, first: Any, second: Any) -> Floats:
        """From 0 to 1, for each pair of settings at these positions, and each parameter."""
        gaps = self.places[first][:, None] - self.places[second]
        return np.where(self.is_ordered, gaps**2, gaps != 0)


def _key(value: Any) -> Any:
    """1 and 1.0 are equal, but mean one feature and all of them."""
    return (isinstance(value, float), value) if isinstance(value, Real | str) else id(value)


def _places(values: list[Any]) -> tuple[Floats, bool]:
    """Their ranks, and whether those mean anything. Among numbers, None is the largest."""
    given = [np.inf if own is None else own if _are_numbers(own) else np.nan for own in values]
    if np.isfinite(sizes := np.array(given, float)).mean() > 0.5:
        ranks = rankdata(sizes, nan_policy="omit") / np.sum(~np.isnan(sizes))
        return np.nan_to_num(ranks, nan=0.5), True
    codes: dict[Any, int] = {}
    return np.array([codes.setdefault(_key(value), len(codes)) for value in values]), False


def _within(setting: Mapping[str, Any], ranges: Mapping[str, Any]) -> dict[str, Any]:
    """Those of its values that the lists and distributions hold, as they hold them."""
    members = {name: _members(setting[name], ranges[name]) for name in ranges if name in setting}
    return {name: own[0] for name, own in members.items() if own}


def _members(value: Any, given: Any) -> list[Any]:
    if not hasattr(given, "rvs"):
        same = [own for own in given if repr(own) == repr(value)]
        return same or [own for own in given if _are_numbers(own, value) and own == value]
    if not hasattr(given, "ppf") or not _are_numbers(value):
        return []
    if hasattr(given, "pmf"):
        return [int(value)] if given.pmf(value) else []
    return [float(value)] if given.support()[0] <= value <= given.support()[1] else []


def _are_numbers(*values: Any) -> bool:
    return all(isinstance(value, Real) for value in values)
