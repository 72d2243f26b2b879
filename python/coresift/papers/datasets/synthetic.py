"""The first paper's three generated problems, without noise."""

import numpy as np

from coresift.papers.datasets.dataset import Dataset

# The Keijzer problems have one split, which is repeated so that every problem has five folds.
SAMPLES = 5


def keijzer_6() -> Dataset:
    x, split = np.arange(1.0, 121), (np.arange(50), np.arange(120))
    return Dataset("keijzer-6", x[:, None], np.cumsum(1 / x), [split] * SAMPLES)


def keijzer_7() -> Dataset:
    x, split = np.arange(10, 1001) / 10, (np.arange(0, 991, 10), np.arange(991))
    return Dataset("keijzer-7", x[:, None], np.log(x), [split] * SAMPLES)


def vladislavleva_1() -> Dataset:
    """Each fold trains on another random sample, and all are tested on one grid."""
    samples = [np.random.default_rng(seed).uniform(0.3, 4, (100, 2)) for seed in range(SAMPLES)]
    grid = np.stack(np.meshgrid(*[np.linspace(-0.2, 4.2, 45)] * 2), axis=-1).reshape(-1, 2)
    X = np.vstack([*samples, grid])
    y = np.exp(-((X[:, 0] - 1) ** 2)) / (1.2 + (X[:, 1] - 2.5) ** 2)
    *parts, test = np.split(np.arange(len(X)), 100 * np.arange(1, SAMPLES + 1))
    return Dataset("vladislavleva-1", X, y, [(part, test) for part in parts])


GENERATORS = {"keijzer-6": keijzer_6, "keijzer-7": keijzer_7, "vladislavleva-1": vladislavleva_1}
