import _thread
import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from coresift import EvoCore, knn, smits_rank

X = np.random.default_rng(0).random((1500, 8))


def everything(_=None):
    coreset = EvoCore(max_evaluations=300, random_state=0, n_jobs=2).fit(X, X[:, 0] > 0.5)
    results = (
        knn(X, 3, n_jobs=2)[1],
        smits_rank(X, random_state=0, n_jobs=2),
        coreset.sample_indices_,
    )
    return [result.tolist() for result in results]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_works_in_a_forked_child():
    expected = everything()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(everything).get(timeout=120) == expected


def test_works_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(everything, range(4))) == [everything()] * 4


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_kernel(n_jobs):
    # Uninterrupted, this would run for minutes.
    slow = np.random.default_rng(0).random((30_000, 20))
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        knn(slow, 5, p=0.3, n_jobs=n_jobs)
    assert knn(X, 1, n_jobs=n_jobs)[1].shape == (1500, 1)
