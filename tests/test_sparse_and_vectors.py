import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.linear_model import RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

from coresift import (
    AutoSelector,
    ImportanceSample,
    Representatives,
    SummarySample,
    TeacherSample,
    score_rows,
    select,
)
from coresift.problem import Problem
from coresift.problem.coordinates import coordinates

WIDTH = 2**18


@pytest.fixture(autouse=True)
def _nothing_wide_becomes_dense(monkeypatch):
    def toarray(matrix, *arguments, original=sparse.csr_array.toarray, **options):
        assert matrix.shape[1] < 4000
        return original(matrix, *arguments, **options)

    for kind in (sparse.csr_array, sparse.csr_matrix):
        monkeypatch.setattr(kind, "toarray", toarray)
    monkeypatch.setattr(sparse.coo_matrix, "toarray", None)


def documents(rows=300, width=WIDTH):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=rows)
    words = np.hstack(
        [y[:, None] * 20 + rng.integers(20, size=(rows, 4)), rng.integers(2000, size=(rows, 6))]
    )
    cells = np.ones(words.size), (np.arange(rows).repeat(10), words.ravel() * 7919 % width)
    return sparse.csr_matrix(cells, (rows, width)), y


def embeddings(rows=200):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(rows, 40)) * 0.8 ** np.arange(40)).astype(np.float32)
    return vectors, (vectors[:, 0] > 0) * 1


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    "kind", [Representatives, SummarySample, TeacherSample, ImportanceSample, AutoSelector]
)
def test_a_wide_matrix_stays_sparse(kind, task):
    X, y = documents()
    selector = kind(keep=30, task=task, random_state=0)
    selector.set_params(**{"max_evaluations": 8} if kind is AutoSelector else {})
    if kind is ImportanceSample:
        assert len(selector.fit(X.tocoo(), y).sample_indices_) == 30
    else:
        kept, _ = selector.fit_resample(X.tocoo(), y)
        assert (kept.shape, kept.format) == ((30, WIDTH), "coo")


@pytest.mark.parametrize("base", [RidgeClassifier, KNeighborsClassifier, LGBMClassifier])
@pytest.mark.usefixtures("small_models")
def test_the_estimator_sees_the_matrix_as_given(base):
    (X, y), seen = documents(width=5000), set()

    class Spy(base):
        def fit(self, X, y):
            seen.add((type(X), X.shape[1], X.dtype.name))
            return super().fit(X, y)

    X = X.astype(np.float32)
    AutoSelector(Spy(), keep=40, max_evaluations=8, random_state=0).fit(X, y)
    TeacherSample(Spy(), keep=40, rounds=2, random_state=0).fit(X, y)
    select(X, target=y, keep=40, model=Spy(), method="random")
    assert seen == {(sparse.csr_matrix, 5000, "float32")}


def test_the_whole_job_on_a_wide_matrix(tmp_path):
    X, y = documents()
    y[5] = (y[5] + 1) % 3
    result = select(X, target=y, keep=30, method="representatives")
    assert result.rows.shape == (30, WIDTH)
    assert result.verdict.reference.score > 0.9
    assert result.to_dict()["input"]["features"] == WIDTH
    assert score_rows(X, y)["doubt"].arg_max() == 5
    assert select(X, target=False, keep=30).verdict.outcome == "better"
    result.write_report(tmp_path / "report.html")


def test_the_projection_keeps_distances():
    X, y = documents()
    dense = X[:, np.unique(X.indices)].toarray()
    ratios = pdist(coordinates(Problem.of(X, y), 0)) / pdist(dense)
    assert dense.shape[1] > 1000
    assert ratios.std() < 0.03 * ratios.mean()


CONTAINERS = {
    "polars array": lambda own: pl.DataFrame({"vector": own}),
    "polars list": lambda own: pl.DataFrame({"vector": own}).cast(pl.List(pl.Float32)),
    "pandas": lambda own: pd.DataFrame({"vector": list(own)}),
    "pandas with arrow": lambda own: pa.table({"vector": list(own)}).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_vector_is_one_block_of_float32(container):
    vectors, y = embeddings()
    frame = CONTAINERS[container](vectors)
    assert Problem.of(frame, y).numbers().dtype == np.float32
    for kind in (Representatives, SummarySample):
        block = kind(keep=20, random_state=0).fit(frame, y).sample_indices_
        unscaled = kind(keep=20, scale=False, random_state=0).fit(vectors, y).sample_indices_
        scaled = kind(keep=20, random_state=0).fit(vectors, y).sample_indices_
        assert np.array_equal(block, unscaled)
        assert not np.array_equal(block, scaled)


def test_a_vector_keeps_its_shape_beside_other_columns():
    vectors, y = embeddings()
    frame = pl.DataFrame(
        {"when": 1.7e9 + np.arange(200.0), "vector": vectors, "kind": ["a", "b"] * 100}
    )
    points = coordinates(Problem.of(frame, y), 0)
    ratios = pdist(points[:, 1:41]) / pdist(vectors)
    assert ratios.std() < 1e-5 * ratios.mean()
    assert len(np.unique(points[:, 0])) == 200
    assert points[:, 1:41].var(axis=0).sum() == pytest.approx(3, rel=1e-4)


@pytest.mark.parametrize("kind", [Representatives, SummarySample])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cosine_ignores_the_rows_lengths(kind, form):
    vectors, _ = embeddings()
    vectors[3] = 0
    lengths = 2.0 ** np.random.default_rng(1).integers(-9, 9, (200, 1)).astype(np.float32)
    first, second = (
        kind(keep=20, metric="cosine", random_state=0).fit(form(own)).sample_indices_
        for own in (vectors, vectors * lengths)
    )
    assert np.array_equal(first, second)


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame])
def test_odd_vectors(make):
    features = Problem.of(make({"v": [[1.0, 2.0], None, [3.0, None]]}), None).features
    assert features.tolist() == [[1, 2], [2, 2], [3, 2]]
    for cells, message in [
        ([[1.0, 2.0], [1.0], [1.0, 2.0]], "'v' holds lists of different lengths: 2 at row index 0"),
        ([["1"], ["2"], ["3"]], "'v' holds lists, which must be flat"),
        ([[[1.0]], [[2.0]], [[3.0]]], "'v' holds lists, which must be flat"),
        ([[1.0, 2.0], [1.0, np.inf], [1.0, 2.0]], "'v' has an infinite value at row index 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            SummarySample(keep=1).fit(make({"a": [1, 2, 3], "v": cells}))


@pytest.mark.parametrize("model", [None, "knn", "xgboost"])
def test_a_parquet_file_of_embeddings(tmp_path, model):
    vectors, y = embeddings()
    frame = pd.DataFrame({"vector": list(vectors), "label": y})
    frame.to_parquet(tmp_path / "table.parquet")
    stored, given = (
        select(own, keep=40, method="representatives", model=model)
        for own in (tmp_path / "table.parquet", frame)
    )
    assert "1 vector" in str(stored)
    assert np.array_equal(stored.positions, given.positions)
    assert np.array_equal(stored.rows["vector"].to_list(), vectors[stored.positions])
    assert stored.verdict.reference.score > 0.7
