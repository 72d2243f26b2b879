"""Regions of the features' space: the leaves of a tree that imitates the teacher."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from coresift.kernels.arguments import Floats, Indices
from coresift.problem.scaling import standardise

# The tree learns from this many rows for each region, and at least from so many.
SAMPLED_ROWS, LEAST_SAMPLED_ROWS = 100, 6000
# The smallest region has this share of the usual one's rows.
LEAST_SHARE = 0.15
# A region's share in a prediction fades to nothing at this gap.
REACH = 0.35
# On the way to a leaf, this many times the rows that it wants stay in view.
SPARE = 4
# The tree also imitates the rows' places in so many columns, with this share of the teacher's
# variance. A first tree of so many leaves finds them.
PLACED_COLUMNS, PLACE_SHARE, FINDING_LEAVES = 6, 0.3, 200


class Regions(NamedTuple):
    """A tree with an entry for each node, of which the leaves have no `children`.

    A row's gap to a region adds up how far it lies on the wrong side of each cut, in units of the
    cut's width. That is the median distance from the cut, on its narrower side.
    """

    columns: Indices
    cuts: Floats
    widths: Floats
    children: Indices

    @classmethod
    def whole(cls) -> Self:
        return cls(np.zeros(1, np.intp), np.zeros(1), np.ones(1), np.full((1, 2), -1))

    @classmethod
    def of(cls, points: Any, taught: Floats, count: int, seed: int) -> Self:
        """At most `count`. They are small where the teacher's view changes fast."""
        size = max(SAMPLED_ROWS * count, LEAST_SAMPLED_ROWS)
        sample = np.random.default_rng([seed, count]).permutation(len(taught))[:size]
        least = max(round(LEAST_SHARE * len(sample) / count), 1)
        grower = DecisionTreeRegressor(
            max_leaf_nodes=count, min_samples_leaf=least, random_state=seed
        )
        points, taught = points[sample], taught[sample].reshape(len(sample), -1)
        tree = grower.fit(points, np.hstack([taught, _places(points, taught, seed)])).tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        visitors, widths = grower.decision_path(points).tocsc(), np.ones(tree.node_count)
        for node in np.flatnonzero(children[:, 0] >= 0):
            rows = visitors.indices[visitors.indptr[node] : visitors.indptr[node + 1]]
            values = _values(points, rows, tree.feature[node]) - tree.threshold[node]
            below, above = -values[values <= 0], values[values > 0]
            widths[node] = min(np.median(below), np.median(above)) or above.min()
        return cls(tree.feature.copy(), tree.threshold.copy(), widths, children)

    def nearby(self, points: Any, least: int = 0) -> Iterator[tuple[Indices, Floats]]:
        """For each region, the rows within reach or else its `least` nearest, and their gaps."""
        waiting = [(0, np.arange(points.shape[0]), np.zeros(points.shape[0]))]
        while waiting:
            node, rows, gaps = waiting.pop()
            is_leaf = self.children[node, 0] < 0
            wanted, is_near = least if is_leaf else SPARE * least, gaps < REACH
            if is_near.sum() < wanted:
                is_near[np.argsort(gaps, kind="stable")[:wanted]] = True
            rows, gaps = rows[is_near], gaps[is_near]
            if is_leaf:
                yield rows, gaps
                continue
            beyond = (_values(points, rows, self.columns[node]) - self.cuts[node]) / self.widths[
                node
            ]
            for child, side in zip(self.children[node, ::-1], (-1, 1), strict=True):
                waiting.append((child, rows, gaps + np.maximum(side * beyond, 0)))

    def shares(self, points: Any) -> sparse.csc_array:
        """A column for each region. A row's shares add up to 1, and change without a jump."""
        rows, gaps = zip(*self.nearby(points), strict=True)
        starts = np.cumsum([0, *map(len, rows)])
        places, nearness = np.concatenate(rows), 1 - np.concatenate(gaps) / REACH
        shares = nearness / np.bincount(places, nearness)[places]
        return sparse.csc_array((shares, places, starts), (points.shape[0], len(rows)))


def _places(points: Any, taught: Floats, seed: int) -> Floats:
    """Each row's rank in the columns that matter most.

    Where the target only follows columns together, no single cut gains, and the tree would
    otherwise shave thin strips off one large region.
    """
    finder, rows = (
        DecisionTreeRegressor(max_leaf_nodes=FINDING_LEAVES, random_state=seed),
        slice(LEAST_SAMPLED_ROWS),
    )
    matters = finder.fit(points[rows], taught[rows]).feature_importances_ ** 2
    variances = PLACE_SHARE * taught.var(axis=0).sum() * matters / (matters.sum() or 1)
    columns = np.argsort(-matters, kind="stable")[:PLACED_COLUMNS]
    places = [standardise(rankdata(_values(points, slice(None), own))) for own in columns]
    return np.transpose(places) * np.sqrt(variances[columns])


def _values(points: Any, rows: Indices | slice, column: int) -> Floats:
    values = (
        points[:, [column]].toarray()[rows, 0] if sparse.issparse(points) else points[rows, column]
    )
    return values.astype(float)
