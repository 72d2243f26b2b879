"""Our limits on other libraries' threads hold while needed, and leave nothing behind."""

import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from sklearn import config_context, get_config
from threadpoolctl import OpenBLASController, ThreadpoolController

from coresift.support import thread_limits
from coresift.support.threads import in_threads, limited_libraries


@pytest.fixture
def other():
    """Runs a function in one other thread."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda *call: pool.submit(*call).result()


def overlap(other, threads, first, second):
    """What `threads` gives in each thread as two limits overlap, and after them."""
    with ExitStack() as own, ExitStack() as others:
        own.enter_context(limited_libraries(first))
        other(others.enter_context, limited_libraries(second))
        both = threads(), other(threads)
        own.close()
        alone = other(threads)
        other(others.close)
    return *both, alone, threads(), other(threads)


def test_a_thread_that_ends_leaves_blas_limited_for_another(other):
    blas = ThreadpoolController().select(threading_layer="pthreads")
    if not blas.info():
        pytest.skip("needs OpenBLAS")
    with blas.limit(limits=3):
        # As when three is the library's own default.
        OpenBLASController.clear_controlling_thread()
        assert overlap(other, lambda: blas.info()[0]["num_threads"], 1, 1) == (1, 1, 1, 3, 3)


class Library:
    def __init__(self, user_api, internal_api, prefix, layer, is_shared):
        self.user_api, self.internal_api = user_api, internal_api
        self.prefix = self.filepath = prefix
        self.threading_layer = layer
        self.state = SimpleNamespace() if is_shared else threading.local()

    @property
    def num_threads(self):
        return getattr(self.state, "threads", 8)

    def set_num_threads(self, threads):
        self.state.threads = threads


# The scopes are those that threadpoolctl documents.
@pytest.mark.parametrize(
    "library",
    [
        Library("blas", "openblas", "libopenblas", "pthreads", is_shared=True),
        Library("blas", "openblas", "libopenblas", "openmp", is_shared=False),
        Library("blas", "mkl", "libmkl_rt", "intel", is_shared=False),
        Library("openmp", "openmp", "libgomp", None, is_shared=False),
        Library("openmp", "openmp", "vcomp", None, is_shared=True),
    ],
    ids=lambda own: f"{own.prefix}-{own.threading_layer}",
)
def test_overlapping_limits_on_each_kind_of_library(library, other, monkeypatch):
    controller = SimpleNamespace(lib_controllers=[library])
    monkeypatch.setattr(thread_limits, "get_cached_controller", lambda: controller)
    is_shared = isinstance(library.state, SimpleNamespace)
    for first, second in [(1, 1), (1, 4), (4, 1)]:
        both = (1, 1) if is_shared else (first, second)
        assert overlap(other, lambda: library.num_threads, first, second) == (*both, second, 8, 8)


def test_accelerate_is_single_threaded_in_the_threads_that_ask(other, monkeypatch):
    if sys.platform != "darwin":
        model = Library("blas", "accelerate", "Accelerate", None, is_shared=False)
        simulated = SimpleNamespace(
            BLASGetThreading=lambda: getattr(model.state, "threads", 0),
            BLASSetThreading=model.set_num_threads,
        )
        monkeypatch.setattr(thread_limits, "_accelerate", lambda: simulated)
    if not (accelerate := thread_limits._accelerate()):
        pytest.skip("needs macOS 15")
    is_single = accelerate.BLASGetThreading
    assert overlap(other, is_single, 4, 1) == (0, 1, 1, 0, 0)
    assert in_threads(lambda _: is_single(), range(2), 2) == [1, 1]


def test_filters_that_threads_restore_out_of_order_are_put_right(other):
    before = list(warnings.filters)
    with limited_libraries(), ExitStack() as own, ExitStack() as others:
        own.enter_context(warnings.catch_warnings(action="error", category=BytesWarning))
        other(others.enter_context, warnings.catch_warnings())
        own.close()
        other(others.close)
    assert warnings.filters == before


@pytest.mark.filterwarnings("error")
def test_our_own_threads_get_the_settings_and_the_filters():
    def work(_):
        with pytest.raises(UserWarning):
            warnings.warn("heard", stacklevel=1)
        return get_config()["assume_finite"]

    with config_context(assume_finite=True):
        assert in_threads(work, range(2), 2) == [True, True]
