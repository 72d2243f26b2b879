"""What a release stored opens whole in every later one. Never regenerate these fixtures."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

from coresift import reproduce

FIXTURES = Path(__file__).parent / "fixtures/format-1"
TABLE = pl.read_parquet(FIXTURES / "tables/regression/own.parquet")
X, Y = TABLE.drop("target").to_numpy(), TABLE["target"].to_numpy()
RUNS = {
    "gsgp": {"methods": ["proximity+pca", "regenn"], "removed": [25]},
    "evocore": {"methods": ["omp"]},
}

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle")


def behaviour(stored):
    if callable(stored):
        return stored([np.arange(10)])
    return stored.predict(X) if hasattr(stored, "predict") else stored.sample_indices_


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.pickle")), ids=lambda path: path.stem)
def test_a_pickle_behaves_as_it_did(path):
    stored = pickle.loads(path.read_bytes())
    expected = json.loads((FIXTURES / "expected.json").read_bytes())[path.stem]
    np.testing.assert_allclose(behaviour(stored), expected)
    if not callable(stored):
        assert clone(stored).fit(X, Y).n_features_in_ == stored.n_features_in_


@pytest.mark.parametrize("paper", RUNS)
def test_a_results_folder_resumes_without_redoing_a_cell(paper, tmp_path):
    out = shutil.copytree(FIXTURES / paper, tmp_path / paper)
    results = reproduce(
        paper, out, datasets=["own"], runs=1, data_dir=FIXTURES / "tables", **RUNS[paper]
    )
    assert results.rows() == pl.read_parquet(FIXTURES / paper / "results.parquet").rows()
    assert RUNS[paper]["methods"][0] in (out / "report.md").read_text("utf-8")
