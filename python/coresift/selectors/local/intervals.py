"""A Gaussian process only knows its own coreset, whose rows are less noisy than the table's."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from coresift.kernels.arguments import Floats

COVERAGE = 0.9
# The noise that may be added to each variance, in units of the mean squared miss.
NOISES = (1e-9, 0.01, 0.1, 1.0, 10.0)


class Widening(NamedTuple):
    noise: float = 0
    factor: float = 1

    @classmethod
    def fit(cls, variances: Floats, misses: Floats, weights: Floats | None) -> Self:
        """The one with the narrowest intervals that hold `COVERAGE` of the held-out targets."""
        options = []
        for noise in np.multiply(NOISES, np.mean(misses**2) or 1):
            ratios = np.abs(misses) / cls(noise)(variances)
            reach = np.quantile(ratios, COVERAGE, weights=weights, method="inverted_cdf")
            options.append(cls(float(noise), float(reach / ndtri((1 + COVERAGE) / 2))))
        return min(options, key=lambda option: option(variances).mean())

    def __call__(self, variances: Floats) -> Floats:
        return self.factor * np.sqrt(variances + self.noise)
