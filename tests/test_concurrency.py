import _thread
import multiprocessing
import os
import signal
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest
from joblib import Parallel, cpu_count, delayed
from lightgbm import LGBMRegressor
from sklearn.cluster import KMeans
from sklearn.svm import SVR
from threadpoolctl import threadpool_info

import coresift
from coresift.support.silence import no_warnings
from coresift.support.threads import count_threads
from entry_points import X, everything
from processes import running, wait_until

SLOW = np.random.default_rng(0).random((30_000, 20))
Y = SLOW[:, 0]


@pytest.fixture(scope="module")
def expected():
    return everything()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_works_in_a_forked_child(expected):
    # Starts OpenMP's threads, which the child will lack.
    KMeans(3).fit(SLOW)
    LGBMRegressor(n_estimators=2, n_jobs=2, verbose=-1).fit(SLOW, Y)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        work = pool.submit(everything)
        try:
            assert work.result(timeout=60) == expected
        finally:
            for child in pool._processes.values():
                child.kill()


def test_works_from_several_threads_and_restores_the_thread_limits(expected):
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(everything, range(3))) == [expected] * 3
    assert threadpool_info() == before


def overlapping(first, second):
    """Enters `first`, then `second` in another thread, and leaves `first`. Yields, and leaves."""
    context = second()
    with ThreadPoolExecutor(1) as other:
        with first():
            other.submit(context.__enter__).result()
        yield
        other.submit(context.__exit__, None, None, None).result()


@pytest.mark.parametrize(
    "contexts", [(no_warnings, warnings.catch_warnings), (no_warnings, no_warnings)]
)
def test_silence_in_one_thread_swallows_no_warning_elsewhere_or_later(contexts):
    with warnings.catch_warnings(record=True, action="always") as seen:
        with no_warnings():
            warnings.warn("silenced", stacklevel=1)
        for _ in overlapping(*contexts):
            warnings.warn("elsewhere", stacklevel=1)
        warnings.warn("later", stacklevel=1)
    assert [str(warning.message) for warning in seen] == ["elsewhere", "later"]


def test_works_in_joblib_workers_on_their_share_of_the_cores(expected):
    results = Parallel(2)([delayed(everything)(), delayed(count_threads)(None)])
    assert results == [expected, int(os.environ.get("OMP_NUM_THREADS", max(cpu_count() // 2, 1)))]


# Uninterrupted, each would run for minutes.
LONG_CALLS = {
    "knn": lambda: coresift.knn(SLOW, 5, p=0.3, n_jobs=1),
    "knn on two threads": lambda: coresift.knn(SLOW, 5, p=0.3, n_jobs=2),
    "SMITS": lambda: coresift.SMITS(p=0.3).fit(SLOW, Y),
    "instance_weights": lambda: coresift.instance_weights(SLOW, p=0.3),
    "compare": lambda: coresift.compare(SLOW, Y, [coresift.SMITS(p=0.3)], estimator=SVR(), keep=9),
    "RegENN": lambda: coresift.RegENN(p=0.3).fit(SLOW, Y),
    "RegCNN": lambda: coresift.RegCNN(p=0.3).fit(SLOW, Y),
    "RidgeFitness": lambda: coresift.RidgeFitness(
        SLOW.reshape(300, -1), Y[:300], task="regression"
    )([np.arange(300)] * 20_000),
    "nsga2": lambda: coresift.nsga2(
        lambda subsets: [0] * len(subsets), 99, min_size=1, max_size=9, generations=10**8
    ),
    # The target is no feature here, because the search ends once a formula is exact.
    "formula": lambda: coresift.FormulaRegressor(effort=1e5).fit(SLOW[:, 1:], Y),
    "GSGP": lambda: coresift.GSGPRegressor(generations=10**5).fit(SLOW, Y),
    "EvoCore": lambda: coresift.EvoCore(max_evaluations=10**9).fit(SLOW, Y),
    "GreedyCoreset": lambda: coresift.GreedyCoreset(
        method="stagewise", keep=0.9, max_iter=10**8
    ).fit(SLOW, Y),
    "AutoSelector": lambda: coresift.AutoSelector(SVR(), max_evaluations=10**6).fit(
        X, X[:, 0] + 0.5
    ),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(name, expected):
    # A shell starts its background jobs with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt = threading.Timer(0.4, _thread.interrupt_main)

    def call_until_interrupted():
        interrupt.start()
        while True:
            LONG_CALLS[name]()

    try:
        with pytest.raises(KeyboardInterrupt):
            call_until_interrupted()
    finally:
        # If the call fails, the interrupt would stop pytest itself.
        interrupt.cancel()
    assert coresift.knn(X, 3, n_jobs=2)[1].tolist() == expected["knn"]


def test_workers_end_with_a_process_that_is_terminated(tmp_path):
    np.savetxt(table := tmp_path / "table.csv", SLOW[:3000], delimiter=",")
    options = ["--method", "evocore", "--model", "forest", "--jobs", 2]
    with running("coresift", "select", table, *options) as process:

        def workers():
            children = psutil.Process(process.pid).children()
            return [child for child in children if "popen_loky" in " ".join(child.cmdline())]

        wait_until(lambda: len(workers()) == 2, process)
        left = workers()
        process.terminate()
        process.wait()
    for _ in range(600):
        with suppress(psutil.NoSuchProcess):
            left = [
                own for own in left if own.is_running() and own.status() != psutil.STATUS_ZOMBIE
            ]
        time.sleep(0.1 * bool(left))
    assert left == []
