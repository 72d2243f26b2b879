"""Orders and shares of rows that respect the classes."""

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.problem.target import Target

SAFE_LABEL_ROWS = 10


def stratified_order(target: Target, rng: np.random.Generator) -> Indices:
    """A random order that opens with one row of each class, and then keeps the classes' shares."""
    shuffled = rng.permutation(len(target.values))
    if target.stands_for is not None:
        # Each start of it is then a random sample of the table that the rows stand for.
        shuffled = np.argsort(rng.random(len(shuffled)) / target.stands_for)
    if not target.n_classes:
        return shuffled
    # Short integers are sorted in linear time.
    labels = target.labels.astype(np.min_scalar_type(target.n_classes))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = np.bincount(target.labels)
    place = np.arange(len(by_class)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # The random phase keeps rounding from favouring the same classes every time.
    whole = np.repeat(target.table_sizes[: len(sizes)], sizes)
    due = (place + np.repeat(rng.random(len(sizes)), sizes)) / whole
    return by_class[np.argsort(np.where(place == 0, -1, due), kind="stable")]


def places_in_class(ranking: Indices, target: Target) -> Indices:
    """For each row of `ranking`, how many of its class come before it."""
    by_class = np.argsort(target.labels[ranking], kind="stable")
    labels, places = target.labels[ranking][by_class], np.empty(len(ranking), np.intp)
    places[by_class] = np.arange(len(ranking)) - np.searchsorted(labels, labels)
    return places


def even_order(target: Target, rng: np.random.Generator) -> Indices:
    """A random order with equally many rows of each class, for as long as it has any."""
    order = rng.permutation(len(target.values))
    if not target.n_classes:
        return order
    return order[np.argsort(places_in_class(order, target), kind="stable")]


def essentials_first(ranking: Indices, target: Target, first: np.ndarray | None = None) -> Indices:
    """`ranking`, led by the rows marked in `first`, and then each other class's best row."""
    if first is not None and first.any():
        ranking = ranking[np.argsort(~first[ranking], kind="stable")]
    leads = np.zeros(len(ranking), bool) if first is None else first[ranking]
    if target.n_classes:
        firsts = np.full(target.n_classes, len(ranking))
        np.minimum.at(firsts, target.labels[ranking], np.arange(len(ranking)))
        leads[firsts[firsts < len(ranking)]] = True
    return ranking[np.argsort(~leads, kind="stable")]


def rows_for_missing_classes(kept: Indices, target: Target, ranking: Indices) -> Indices:
    """The first row in `ranking` of each class that `kept` lacks, or of an empty selection."""
    if not target.n_classes:
        return ranking[: int(not len(kept))]
    leaders = ranking[np.unique(target.labels[ranking], return_index=True)[1]]
    return leaders[~np.isin(target.labels[leaders], target.labels[kept])]


def rows_for_labels(target: Target, kept: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The mask `kept`, and a random row for each label that it lacks, up to half of `count`.

    The rarest label comes first. A label that `count` random rows will hardly miss needs none.
    """
    kept, rng, sizes = kept.copy(), np.random.default_rng(seed), target.values.sum(axis=0)
    for label in np.argsort(sizes, kind="stable"):
        rows = np.flatnonzero(target.values[:, label])
        is_at_risk = 0 < sizes[label] * count < SAFE_LABEL_ROWS * len(kept)
        if is_at_risk and not kept[rows].any() and kept.sum() < count // 2:
            kept[rng.choice(rows)] = True
    return kept


def random_places(units: Indices, rng: np.random.Generator) -> Indices:
    """For each row, the place of its unit, such as its group, in a random order of the units."""
    distinct, numbers = np.unique(units, return_inverse=True)
    return rng.permutation(len(distinct))[numbers]


def rows_for_values(codes: Indices, kept: np.ndarray, order: Indices) -> np.ndarray:
    """The mask `kept`, and the first row in `order` of each of the `codes` that it lacks."""
    kept, order = kept.copy(), order[np.argsort(~kept[order], kind="stable")]
    kept[order[np.unique(codes[order], return_index=True)[1]]] = True
    return kept


def least_size(target: Target, always_keep: np.ndarray) -> int:
    """The rows that must be kept, and one of each class that they lack."""
    if not target.n_classes:
        return max(int(always_keep.sum()), 1)
    lacking = np.count_nonzero(target.class_sizes) - len(np.unique(target.labels[always_keep]))
    return int(always_keep.sum() + lacking)


def apportion(
    count: int, sizes: Indices, least: Indices | int = 1, wishes: Floats | None = None
) -> Indices:
    """Whole shares of `count`, each from `least` to its size, near `wishes` or in proportion."""
    spare = sizes - least
    room = count - (sizes - spare).sum()
    ideal = np.maximum((count * sizes / sizes.sum() if wishes is None else wishes) - least, 0)
    # Scaled down to pay for the groups that were raised to their least.
    ideal = np.minimum(ideal * room / (ideal.sum() or 1), spare)
    extra = ideal.astype(np.intp)
    remainders = np.where(extra < spare, ideal - extra, -1)
    extra[np.argsort(-remainders, kind="stable")[: room - extra.sum()]] += 1
    return extra + least
