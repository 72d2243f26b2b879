import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from processes import running, wait_until


@pytest.fixture(scope="session")
def data_dir():
    if "CORESIFT_DATA" not in os.environ:
        pytest.skip("CORESIFT_DATA is not set")
    return Path(os.environ["CORESIFT_DATA"])


@pytest.fixture
def cluster(tmp_path):
    """A Dask scheduler and two worker processes on loopback."""
    from distributed import Client

    file = tmp_path / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", file]
    worker = ["distributed.cli.dask_worker", *local, "--nthreads", 1, "--no-nanny"]
    with (
        running("distributed.cli.dask_scheduler", *local, "--port", 0) as scheduler,
        running(*worker) as first,
        running(*worker) as second,
    ):
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), scheduler)
        address = json.loads(file.read_text())["address"]
        with Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, workers=[first, second])
