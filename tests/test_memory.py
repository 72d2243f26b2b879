"""Work that cannot fit is refused with the amount needed, under a real memory cap."""

import numpy as np
import polars as pl
import psutil
import pytest
from scipy import sparse

import coresift

X = np.random.default_rng(0).random((200_000, 2))
WORDS = pl.DataFrame({f"c{n}": (np.arange(200_000) % 64).astype(str) for n in range(12)})
TOO_LARGE = {
    "neighbours": lambda: coresift.knn(X, 1000),
    "ranking": lambda: coresift.SMITS(k=1000).fit(X, X[:, 0]),
    "sparse": lambda: coresift.Representatives().fit(sparse.eye_array(20_000), X[:20_000, 0]),
    "bytes": lambda: coresift.RegENN().fit(np.broadcast_to(np.uint8(1), (200_000, 2000)), X[:, 0]),
    "indicators": lambda: coresift.RegCNN().fit(WORDS, X[:, 0]),
    "classes": lambda: coresift.SMITS(task="classification").fit(X, np.arange(200_000) % 2000),
    "embedding": lambda: coresift.SMITS(embedding="mds").fit(np.tile(X[:9000], 2), X[:9000, 0]),
    "draws": lambda: coresift.GreedyCoreset(n_draws=5000).fit(X, X[:, 0]),
    "population": lambda: coresift.GSGPRegressor(variant="paper", population_size=9000).fit(
        X, X[:, 0]
    ),
}


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs an address-space limit")
@pytest.mark.parametrize("name", TOO_LARGE)
def test_it_is_refused_with_the_amount(name):
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**9, before[1]))
    try:
        with pytest.raises(ValueError, match=r"would need [\d,.]+ GB of memory, but [01]\.\d GB"):
            TOO_LARGE[name]()
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
