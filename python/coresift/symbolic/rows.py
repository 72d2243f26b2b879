"""The training rows of a symbolic regressor."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from coresift.kernels.arguments import Floats, as_floats, unmasked
from coresift.problem.duplicates import merge_rows
from coresift.problem.target import read_weights
from coresift.support.memory import check_memory
from coresift.support.silence import restored_filters

# Of the table, while its rows are merged and standardised.
WORKING_COPIES = 3


@restored_filters()
def distinct_rows(
    estimator: Any, X: Any, y: Any, sample_weight: Any, seed: int
) -> tuple[Floats, Floats]:
    """The features with the target after them, in a random order, and each row's weight.

    A duplicate on both sides of a validation split would hide overfitting.
    """
    X, y = unmasked(X), unmasked(y)
    X, y = validate_data(estimator, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)
    X = as_floats("X", X)
    what = f"{type(estimator).__name__} on {len(X):,} rows of {X.shape[1]:,} features"
    check_memory(WORKING_COPIES * 8 * (X.size + 3 * len(X)), what, "select fewer rows first")
    table = np.column_stack([X, as_floats("y", y)])
    return merge_rows(table, read_weights(sample_weight, len(X)), seed)
