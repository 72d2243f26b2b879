import gc
import os
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

import object_store
from processes import running


def pytest_configure(config):
    if config.getoption("numprocesses", None):
        # Each worker has one core. Tests of threads ask for theirs.
        os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive")


def pytest_collection_finish():
    # The collector would otherwise walk every imported library again and again.
    gc.freeze()


@pytest.fixture(scope="session")
def data_dir():
    if "CORESIFT_DATA" not in os.environ:
        pytest.skip("CORESIFT_DATA is not set")
    return Path(os.environ["CORESIFT_DATA"])


@pytest.fixture
def small_models(monkeypatch):
    """For tests that do not depend on how good the ready-made models and the teacher are."""
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    from coresift import GSGPRegressor
    from coresift.learners import models, teaching

    monkeypatch.setitem(models.CLASSIFIERS, "forest", lambda: RandomForestClassifier(2))
    monkeypatch.setitem(models.REGRESSORS, "forest", lambda: RandomForestRegressor(2))
    monkeypatch.setitem(models.REGRESSORS, "gsgp", lambda: GSGPRegressor(generations=2))
    monkeypatch.setitem(models.BOOSTING, "max_iter", 2)
    monkeypatch.setitem(models.NATIVE_BOOSTING, "n_estimators", 2)
    monkeypatch.setattr(teaching, "TREES", 2)


@pytest.fixture
def short_searches(monkeypatch):
    """For tests that do not depend on how good the rows, or their intervals, are."""
    from coresift.problem import splits
    from coresift.selectors.auto import lineup
    from coresift.selectors.evocore import plan

    monkeypatch.setattr(splits, "NOISE_PARTS", 3)
    monkeypatch.setattr(lineup, "MOST_EVALUATIONS", 13)
    monkeypatch.setattr(plan, "ESTIMATOR_EVALUATIONS", 60)
    for name in ("LEAST_SECONDS", "LEAST_NUDGED_SECONDS"):
        monkeypatch.setattr(plan, name, 0.05)


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """A folder served as S3. polars remembers a bucket's server, so each has its own name."""
    (folder := tmp_path / uuid.uuid4().hex).mkdir()
    with object_store.serving(tmp_path) as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield folder


@pytest.fixture
def cluster():
    """A Dask scheduler, and two worker processes, on loopback."""
    from distributed import Client, LocalCluster

    where = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, **where) as scheduler:
        address = scheduler.scheduler_address
        worker = ["distributed.cli.dask_worker", address, "--nthreads", 1, "--no-nanny"]
        worker += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with running(*worker) as first, running(*worker) as second:
            with Client(address) as client:
                client.wait_for_workers(2, timeout=120)
            yield SimpleNamespace(address=address, workers=[first, second])


@pytest.fixture
def history(tmp_path):
    return tmp_path / "history.parquet"


@pytest.fixture
def small_pool(monkeypatch):
    """So that a few hundred rows are too many to be stored whole."""
    from coresift.jobs import lake

    monkeypatch.setattr(lake, "WHOLE_FACTOR", 1)
    monkeypatch.setattr(lake, "LEAST_STORED_ROWS", 100)
