"""The baseline that every other method has to beat."""

from typing import Any

import numpy as np

from coresift.kernels.arguments import Indices, Seed
from coresift.selectors.base import Selector, Table, count_kept
from coresift.tables.features import check_features
from coresift.tables.target import Target, Task


class RandomSample(Selector):
    """Keep random rows. Classes keep their shares, and at least one row each.

    Parameters
    ----------
    keep : int or float
        A number of rows, or a fraction of them.
    task : {"auto", "classification", "regression"}
    random_state : int, optional

    Attributes
    ----------
    sample_indices_ : array
        The kept rows' positions, in ascending order.
    sample_weight_ : array or None
        Their weights, if `fit` was given any.
    task_ : str

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = RandomSample(keep=6).fit_resample(*load_iris(return_X_y=True))
    >>> y.tolist()
    [0, 0, 1, 1, 2, 2]
    """

    def __init__(
        self, *, keep: float = 0.1, task: Task = "auto", random_state: Seed = None
    ) -> None:
        self.keep = keep
        self.task = task
        self.random_state = random_state

    def _select(self, table: Table, seed: int, **options: Any) -> Indices:
        check_features(table.given)
        count = count_kept(self.keep, table)
        return stratified_order(table.target, np.random.default_rng(seed))[:count]


def stratified_order(target: Target, rng: np.random.Generator) -> Indices:
    """A random order that opens with one row of each class, and then keeps the classes' shares."""
    shuffled = rng.permutation(len(target.values))
    if not target.n_classes:
        return shuffled
    by_class = shuffled[np.argsort(target.labels[shuffled], kind="stable")]
    sizes = np.bincount(target.labels)
    place = np.arange(len(by_class)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # The random phase keeps rounding from favouring the same classes every time.
    due = (place + np.repeat(rng.random(len(sizes)), sizes)) / np.repeat(sizes, sizes)
    return by_class[np.argsort(np.where(place == 0, -1, due), kind="stable")]
