import json
import pickle

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.preprocessing import scale

from coresift import SMITS, RandomSample, Representatives, SummarySample, SummarySplit, select
from coresift.cli import main
from coresift.selectors.summary import search
from coresift.study import likeness


def skewed(rows, seed=0):
    rng = np.random.default_rng(seed)
    return scale(rng.gamma(2, size=(rows, 4)) @ rng.normal(size=(4, 4)))


def energy(X, rows, weights=None, masses=None):
    own = np.ones(len(rows)) if weights is None else weights
    signed = np.ones(len(X)) / len(X) if masses is None else masses / masses.sum()
    signed = signed - np.bincount(rows, own / own.sum(), len(X))
    return -signed @ cdist(X, X) @ signed


def at_random(X, count):
    return cdist(X, X).mean() * (1 / count - 1 / len(X))


@pytest.fixture(params=["whole", "regions", "thinned", "districts"])
def route(request, monkeypatch):
    """Makes a small table take each of the routes of larger ones."""
    limits = {
        "regions": {"REGION_CELLS": 500, "LEAST_QUOTA": 5},
        "thinned": {"LEAST_POOL": 300, "THINNED_ROWS": 200},
        "districts": {"LEAST_POOL": 300, "MOST_MATCHED_ROWS": 350, "DISTRICT_QUOTA": 30},
    }
    for name, value in limits.get(request.param, {}).items():
        monkeypatch.setattr(search, name, value)


def test_it_is_far_nearer_than_a_random_sample_on_any_threads(route):
    X = skewed(1500)
    rows = SummarySample(keep=60, random_state=0, n_jobs=1).fit(X).sample_indices_
    assert energy(X, rows) < 0.35 * at_random(X, 60)
    assert np.array_equal(
        SummarySample(keep=60, random_state=0, n_jobs=3).fit(X).sample_indices_, rows
    )


def test_classes_keep_their_shares_and_their_weights(route):
    X, y = skewed(1500), np.repeat(["a", "b", "c"], [1199, 300, 1])
    fitted = SummarySample(keep=61, weighted=True, random_state=0).fit(X, y)
    labels = np.unique(y[fitted.sample_indices_], return_inverse=True)[1]
    assert np.bincount(labels).tolist() == [48, 12, 1]
    assert np.bincount(labels, fitted.sample_weight_) == pytest.approx([1199, 300, 1])


def test_a_second_batch_makes_up_for_a_lopsided_first(route):
    X = skewed(1500)
    first = np.argsort(X[:, 0])[:600:30]
    both = SummarySample(keep=80, random_state=0).fit(X, always_keep=first).sample_indices_
    apart = np.union1d(first, SummarySample(keep=60, random_state=0).fit(X).sample_indices_)
    assert len(both) == 80
    assert np.isin(first, both).all()
    assert energy(X, both) < 0.6 * energy(X, apart)


def test_given_weights_are_matched(route):
    X = skewed(1500)
    masses = np.exp(X[:, 0]) * (np.arange(1500) % 5 > 0)
    fitted = SummarySample(keep=60, weighted=True, random_state=0).fit(X, sample_weight=masses)
    rows, weights = fitted.sample_indices_, fitted.sample_weight_
    assert masses[rows].all()
    assert weights.sum() == pytest.approx(masses.sum())
    assert energy(X, rows, weights, masses) < 0.4 * at_random(X, 60)


@pytest.mark.parametrize("kind", [SummarySample, Representatives])
def test_weights_count_the_rows_that_each_stands_for(kind):
    X = np.repeat([[0.0, 0], [1, 0], [0, 1]], [60, 30, 10], axis=0)
    fitted = kind(keep=7, weighted=True, random_state=0).fit(X)
    assert fitted.task_ is None
    assert fitted.sample_weight_.min() >= 0
    assert fitted.sample_weight_ @ X[fitted.sample_indices_] == pytest.approx([30, 10], abs=0.1)
    assert fitted.sample_weight_.sum() == pytest.approx(100)


def test_a_numeric_target_is_matched_too():
    X, y = skewed(800), np.random.default_rng(1).exponential(size=800)
    rows = SummarySample(keep=40, random_state=0).fit(X, y).sample_indices_
    both = scale(np.column_stack([X, y]))
    assert energy(both, rows) < 0.35 * at_random(both, 40)


def test_no_target_is_needed_or_the_method_is_named():
    X = skewed(50)
    for kind in (RandomSample, Representatives, SummarySample):
        kept, nothing = kind(keep=5).fit_resample(X)
        assert (kept.shape, nothing) == ((5, 4), None)
    with pytest.raises(ValueError, match=r"SMITS requires y.*SummarySample"):
        SMITS().fit(X)


def test_the_split_scores_more_steadily_than_a_random_one():
    X = skewed(600)
    y = X[:, 0] ** 2 + X[:, 1]
    ours, theirs = (
        cross_val_score(Ridge(), X, y, cv=kind(n_splits=10, test_size=0.2, random_state=0))
        for kind in (SummarySplit, ShuffleSplit)
    )
    assert 0 < ours.std() < 0.6 * theirs.std()


def test_the_split_is_a_partition_that_trains_on_every_class():
    X, y = skewed(101), np.repeat([0, 1, 2], [80, 20, 1])
    splitter = pickle.loads(pickle.dumps(SummarySplit(random_state=0)))
    [(train, test)] = splitter.split(X, y)
    assert sorted([*train, *test]) == list(range(101))
    assert np.bincount(y[test], minlength=3).tolist() == [17, 4, 0]
    for size in (0, 1.0, 101, "half"):
        with pytest.raises(ValueError, match="test_size"):
            next(SummarySplit(test_size=size).split(X))
    with pytest.raises(ValueError, match="groups"):
        next(splitter.split(X, groups=y))


@pytest.mark.parametrize(("most_exact", "error"), [(10_000, 0.01), (100, 0.15)])
def test_the_verdict_states_the_true_distances(monkeypatch, most_exact, error):
    monkeypatch.setattr(likeness, "MOST_EXACT_ROWS", most_exact)
    X = skewed(1000)
    result = select(X, target=False, keep=50)
    verdict = result.verdict
    assert (verdict.outcome, result.target) == ("better", None)
    assert -verdict.kept.score == pytest.approx(energy(X, result.positions), rel=error)
    assert verdict.worth > 150
    gaps = [ks_2samp(own, own[result.positions]).statistic for own in X.T]
    assert [own for _, own, _ in verdict.columns] == pytest.approx(gaps)
    assert str(pickle.loads(pickle.dumps(result)).verdict) == str(verdict)


def test_a_random_sample_is_seldom_called_better():
    X = skewed(300)
    runs = (select(X, target=False, method="random", random_state=seed) for seed in range(40))
    assert sum(run.verdict.outcome == "better" for run in runs) <= 3


def test_the_command_line_without_a_target(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pl.DataFrame(skewed(400)).with_columns(
        pl.Series("<b>kind", ["x", "y", "y", None] * 100)
    )
    table.write_csv("table.csv")
    options = ["select", "table.csv", "--no-target", "--keep", "40", "-o", "kept.csv"]
    assert main([*options, "--weighted", "--json", "out.json", "--report", "out.html"]) == 0
    assert "energy distance" in capsys.readouterr().err
    record = json.loads((tmp_path / "out.json").read_text())
    assert (record["method"], record["model"], record["input"]["target"]) == ("summary", None, None)
    assert record["positions"] == select(table, target=False, keep=40).positions.tolist()
    assert record["verdict"]["columns"][-1]["kept"] < 0.02
    assert pl.read_csv("kept.csv")["weight"].sum() == pytest.approx(400)
    assert "&lt;b&gt;kind" in (tmp_path / "out.html").read_text()
    for more, message in [
        (["--method", "teacher"], "teacher needs a target"),
        (["--model", "knn"], "--model needs a target"),
        (["--target", "column_0"], "exclude each other"),
        (["--keep", "auto"], "needs a target"),
        (["--explain", "why.csv"], "exactly one target"),
        (["--method", "random", "--metric", "cosine"], "takes no --metric"),
    ]:
        assert main([*options, *more]) != 0
        assert message in capsys.readouterr().err
