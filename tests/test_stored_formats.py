"""What a release stored opens whole in every later one. Never regenerate these fixtures."""

import io
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import coresift
from coresift import reproduce
from coresift.papers import evocore, gsgp

FIXTURES = Path(__file__).parent / "fixtures/format-1"
TABLE = pl.read_parquet(FIXTURES / "tables/regression/own.parquet")
X, Y = TABLE.drop("target").to_numpy(), TABLE["target"].to_numpy()
RUNS = {
    "gsgp": {"methods": ["proximity+pca", "regenn"], "removed": [25]},
    "evocore": {"methods": ["omp"]},
}

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle", "ignore:no size up to")


PICKLES = sorted(FIXTURES.parent.glob("format-*/*.pickle"))


def behaviour(stored):
    if callable(stored):
        return stored([np.arange(10)])
    return stored.predict(X) if hasattr(stored, "predict") else stored.sample_indices_


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_pickle_behaves_as_it_did(path):
    stored = pickle.loads(path.read_bytes())
    expected = json.loads((path.parent / "expected.json").read_bytes())[path.stem]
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


@pytest.mark.parametrize("paper", RUNS)
def test_an_old_folder_extends_and_names_the_mixture(paper, tmp_path):
    out = shutil.copytree(FIXTURES / paper, tmp_path / paper)
    old = pl.read_parquet(out / "results.parquet")
    settings = {**RUNS[paper], "datasets": ["own"], "runs": 1, "data_dir": FIXTURES / "tables"}
    reproduce(paper, out, **settings | {"methods": ["random"], "extend": True, "n_jobs": 1})
    cells = pl.read_parquet(out / "results.parquet")
    assert cells.filter(release="0.1.0").drop("release").equals(old)
    assert cells.filter(release=coresift.__version__)["method"].to_list() == ["random"]
    assert f"mix coresift 0.1.0 and {coresift.__version__}." in (out / "report.md").read_text(
        "utf-8"
    )
    assert json.loads((out / "settings.json").read_bytes())["format_version"] == 2


def test_a_folder_of_format_2_resumes(tmp_path):
    stored = FIXTURES.parent / "format-2/gsgp"
    out = shutil.copytree(stored, tmp_path / "gsgp")
    settings = {"methods": ["summary"], "removed": [75], "runs": 1, "datasets": ["own"]}
    results = reproduce("gsgp", out, data_dir=FIXTURES / "tables", **settings)
    assert results.equals(pl.read_parquet(stored / "results.parquet").drop("release"))
    assert "| summary | 0.2.0 | 2 |" in (out / "report.md").read_text("utf-8")


def test_the_default_methods_are_those_that_old_folders_name():
    assert len(gsgp.methods("x")) == 5 * 4 + 3
    assert len(evocore.methods()) == 2 * 6 + 3


def test_other_things_that_were_pickled_open():
    stored = pickle.loads((FIXTURES / "others/results.pickle").read_bytes())
    assert repr(clone(stored["unfitted"])) == "AutoSelector(estimator=SVR(), keep=7)"
    assert stored["dataset"].fold(0)[0].shape == (50, 1)
    assert stored["front"].errors.tolist() == [-8, -15]
    assert stored["function"] is coresift.compare
    later = pl.DataFrame({"size": [None, 3.0], "kind": ["b", "new"]})
    np.testing.assert_allclose(stored["pipeline"].predict(later), [6, 6.61538462])


@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_stored_result_and_its_json(version):
    folder = FIXTURES.parent / f"format-{version}/others"
    result = pickle.loads((folder / "result.pickle").read_bytes())
    record = json.loads((folder / "result.json").read_bytes())
    assert result.to_dict() == record
    jsonschema.validate(
        record, json.loads((FIXTURES.parents[2] / "docs/schema-1.json").read_bytes())
    )
    np.testing.assert_array_equal(result.rows, X[record["positions"]])
    assert result.verdict.headline in str(result)
    assert -result.verdict.kept.score == record["verdict"]["kept"]["score"]


def test_format_1_opens_in_a_process_that_has_not_imported_coresift():
    paths = map(str, FIXTURES.rglob("*.pickle"))
    program = "import pickle, sys; [repr(pickle.load(open(p, 'rb'))) for p in sys.argv[1:]]"
    subprocess.run([sys.executable, "-c", program, *paths], check=True)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.parent.rglob("*.pickle")), ids=lambda path: path.stem
)
def test_a_new_pickle_names_no_private_module(path):
    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module if name != "compare" else "coresift")
            return super().find_class(module, name)

    modules = set()
    Watcher(io.BytesIO(pickle.dumps(pickle.loads(path.read_bytes())))).load()
    assert {module for module in modules if module.startswith("coresift")} == {"coresift"}


def test_a_winner_whose_class_is_gone_opens_with_its_rows():
    stored = pickle.dumps(coresift.RandomSample(keep=7, random_state=0).fit(X, Y), protocol=0)
    even = pickle.loads(stored.replace(b"RandomSample", b"EvenSample"))
    assert even.sample_indices_.tolist() == pickle.loads(stored).sample_indices_.tolist()
