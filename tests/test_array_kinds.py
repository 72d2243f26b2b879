"""Equal numbers give equal results, however they are stored."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from entry_points import ENTRY_POINTS, X


def kinds(folder):
    np.save(folder / "X.npy", X)
    yield from (X.astype(dtype) for dtype in (np.float32, np.int8, bool, ">f8"))
    yield from (
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        np.load(folder / "X.npy", mmap_mode="r"),
    )
    yield from (
        sparse.csr_array(X),
        pd.DataFrame(X).astype("Int64"),
        pd.DataFrame(X).astype("boolean"),
    )


@pytest.mark.parametrize("name", ENTRY_POINTS)
@pytest.mark.usefixtures("small_models")
def test_every_kind_of_array(name, tmp_path):
    expected = ENTRY_POINTS[name](X)
    for array in kinds(tmp_path):
        # These do not scale a sparse matrix's columns.
        if sparse.issparse(array) and name.startswith(("Representatives", "AutoSelector")):
            continue
        np.testing.assert_array_equal(ENTRY_POINTS[name](array), expected, err_msg=repr(array))
