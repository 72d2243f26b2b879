import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    if "CORESIFT_DATA" not in os.environ:
        pytest.skip("CORESIFT_DATA is not set")
    return Path(os.environ["CORESIFT_DATA"])
