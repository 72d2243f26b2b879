"""How well scores order the rows within each query."""

from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats, Indices

CUTOFF = 10


def ndcg_by_query(relevance: Floats, scores: Floats, queries: Indices) -> Floats:
    """For each query's number, with gains of 2 ** relevance - 1. NaN where no row is relevant."""
    gains = np.exp2(np.minimum(relevance, 500)) - 1

    def discounted(keys: Floats) -> np.ndarray:
        order = np.lexsort((-keys, queries))
        ordered = queries[order]
        places = np.arange(len(order)) - np.searchsorted(ordered, ordered)
        # Rows with equal scores share their gains, so that the table's order cannot help.
        ties = np.cumsum(np.r_[True, (np.diff(ordered) != 0) | (np.diff(keys[order]) != 0)]) - 1
        shared = (np.bincount(ties, gains[order]) / np.bincount(ties))[ties]
        return np.bincount(ordered, shared * (places < CUTOFF) / np.log2(places + 2))

    best = discounted(relevance)
    return discounted(scores) / np.where(best > 0, best, np.nan)


def ndcg(y: Any, predicted: Any, groups: Any = None, sample_weight: Any = None) -> float:
    """The mean over the queries that have a relevant row. Without `groups`, there is one query."""
    queries = np.unique(np.zeros(len(y)) if groups is None else groups, return_inverse=True)[1]
    each = ndcg_by_query(np.asarray(y, float), predicted, queries)
    weights = np.bincount(queries, sample_weight) / np.bincount(queries) * ~np.isnan(each)
    return float(np.nansum(weights * each) / weights.sum())
