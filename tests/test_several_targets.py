import json

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import KNeighborsClassifier

import coresift
from coresift import AutoSelector, RandomSample, SelectThenFit, TeacherSample, select
from coresift.cli import main

SERVING = [
    "RandomSample",
    "Representatives",
    "SummarySample",
    "ImportanceSample",
    "TeacherSample",
    "AutoSelector",
]


def table(rows, seed=0):
    """Each target depends on a corner of its own."""
    X = np.random.default_rng(seed).random((rows, 2))
    return X, np.column_stack([np.exp(-30 * (X**2).sum(1)), np.exp(-30 * ((1 - X) ** 2).sum(1))])


@pytest.mark.parametrize("name", SERVING)
def test_labels_are_served_and_the_rarest_is_kept(name):
    X, Y = table(200)
    labels = np.column_stack([Y > 0.001, np.arange(200) == 77])
    selector = getattr(coresift, name)(keep=20, random_state=0)
    if hasattr(selector, "estimator"):
        selector.set_params(estimator=KNeighborsClassifier(1))
    kept = labels[selector.fit(X, labels).sample_indices_]
    assert (selector.task_, kept.shape) == ("classification", (20, 3))
    assert kept.any(axis=0).all()


@pytest.mark.parametrize("name", ["SMITS", "EvoCore", "RegENN", "RegCNN", "GreedyCoreset"])
def test_the_others_refuse_by_name(name):
    with pytest.raises(ValueError, match=f"{name} takes one target"):
        getattr(coresift, name)().fit(*table(50))


@pytest.mark.parametrize("kind", [TeacherSample, AutoSelector])
def test_every_target_gains(kind):
    (X, Y), (X_test, Y_test), model = (
        table(2000),
        table(2000, 1),
        ExtraTreesRegressor(10, random_state=0),
    )
    selector = kind(model, keep=80, random_state=0)
    selector.set_params(**{"max_evaluations": 12} if kind is AutoSelector else {})

    def errors(own):
        return (SelectThenFit(own, model).fit(X, Y).predict(X_test) - Y_test).std(axis=0)

    random = np.mean(
        [errors(RandomSample(keep=80, random_state=seed)) for seed in range(5)], axis=0
    )
    assert (errors(selector) < 0.75 * random).all()


@pytest.mark.parametrize(("model", "words"), [("svm", False), ("knn", True), ("logistic", True)])
@pytest.mark.usefixtures("short_searches")
def test_a_repeated_target_option(tmp_path, monkeypatch, model, words):
    monkeypatch.chdir(tmp_path)
    X, Y = table(300)
    Y = np.where(Y > 1e-5, "yes", "no") if words else Y
    frame = pl.DataFrame({"a": Y[:, 0], "u": X[:, 0], "b": Y[:, 1], "v": X[:, 1]})
    frame.write_csv("table.csv")
    options = f"--target a --target b --keep 40 --method summary --model {model} --json out.json"
    report = ["--report", "out.html"] * (model == "knn")
    assert main(["select", "table.csv", *options.split(), "-o", "kept.csv", *report]) == 0
    record = json.loads((tmp_path / "out.json").read_text())
    assert (record["input"]["targets"], record["input"]["features"]) == (["a", "b"], 2)
    assert record["verdict"]["reference"]["score"] == pytest.approx(1.0 * words, abs=0.2)
    for given, target in [(frame, ["a", "b"]), (X, Y)]:
        result = select(given, target=target, keep=40, method="summary", model=model)
        assert (result.positions.tolist(), result.target.shape) == (record["positions"], (40, 2))


def test_several_columns_of_classes_are_refused():
    Y = pl.DataFrame({"size": [1.5, 2, 3], "colour": ["red", "green", "blue"]})
    with pytest.raises(ValueError, match="'colour' does not fit"):
        RandomSample(keep=1).fit(np.eye(3), Y)


@pytest.mark.parametrize("y", [None, np.eye(3)])
def test_functions_of_one_target_say_so(y):
    for function in (coresift.RidgeFitness, coresift.score_rows):
        with pytest.raises(ValueError, match="one target"):
            function(np.eye(3), y)
