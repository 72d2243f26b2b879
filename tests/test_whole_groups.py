"""Groups that are kept or dropped as one, and rankers' queries."""

import numpy as np
import pytest
from catboost import CatBoostRanker
from lightgbm import LGBMRanker
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score
from xgboost import XGBRanker

from coresift import AutoSelector, RandomSample, SelectThenFit, compare, select
from coresift.learners.ranking import ndcg_by_query

RNG = np.random.default_rng(0)
QUERIES = RNG.permutation(np.repeat(np.arange(400), RNG.integers(3, 16, 400)))
SIZES, X = np.bincount(QUERIES), RNG.normal(size=(len(QUERIES), 4))
Y = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(0, 0.5, len(X))
GRADES = np.digitize(Y, [0.5, 1.5, 2.5])
RANKERS = [
    LGBMRanker(n_estimators=10, verbose=-1, n_jobs=1),
    LGBMRanker(n_estimators=10, verbose=-1, n_jobs=1, early_stopping_round=3),
    XGBRanker(n_estimators=10, n_jobs=1),
    XGBRanker(n_estimators=10, n_jobs=1, early_stopping_rounds=3),
    CatBoostRanker(iterations=10, learning_rate=0.3, verbose=0, allow_writing_files=False),
]


def are_whole(rows):
    counts = np.bincount(QUERIES[rows], minlength=len(SIZES))
    return bool(((counts == 0) | (counts == SIZES)).all())


def test_ndcg_equals_scikit_learns():
    scores = Y.round()
    for query, ours in enumerate(ndcg_by_query(GRADES * 1.0, scores, QUERIES)[:60]):
        gains, guesses = 2 ** GRADES[query == QUERIES] - 1, scores[query == QUERIES]
        assert ours == pytest.approx(
            ndcg_score([gains], [guesses], k=10) if gains.any() else np.nan, nan_ok=True
        )


@pytest.mark.parametrize("method", ["auto", "teacher", "random", "representatives", "importance"])
@pytest.mark.parametrize("time", [None, np.arange(len(X))], ids=["", "in time"])
def test_any_method_keeps_whole_groups(method, time):
    roles = {"group": QUERIES, "always_keep": [5], "time": time}
    result = select(X, target=Y, model=Ridge(), method=method, keep=400, whole_groups=True, **roles)
    assert (are_whole(result.positions), 5 in result.positions) == (True, True)
    assert 385 < len(result.positions) <= 400
    assert all(385 < sample.size + 15 <= 415 for sample in result.verdict.samples)


def test_the_size_search_keeps_whole_groups():
    options = {"keep": "auto", "tolerance": 0.05, "group": QUERIES, "whole_groups": True}
    kept = select(X, target=Y, model=Ridge(), **options).positions
    assert (are_whole(kept), len(kept) < 1000) == (True, True)


@pytest.mark.parametrize("ranker", RANKERS, ids=lambda ranker: type(ranker).__name__)
def test_a_ranker_gets_whole_queries_and_ndcg(ranker):
    result = select(
        X, target=GRADES, group=QUERIES, model=ranker, keep=0.2, weight_column=np.ones(len(X))
    )
    assert (are_whole(result.positions), result.verdict.metric) == (True, "NDCG at 10")
    assert result.verdict.kept.score > result.verdict.baseline.score + 0.1


def test_queries_may_come_as_each_library_takes_them():
    order, selector = np.argsort(QUERIES, kind="stable"), RandomSample(keep=900, random_state=0)
    given = [{"group": SIZES}, {"qid": QUERIES[order]}, {"groups": QUERIES[order]}]
    fits = [
        SelectThenFit(selector, RANKERS[0]).fit(X[order], GRADES[order], **how) for how in given
    ]
    assert are_whole(order[fits[0].selector_.sample_indices_])
    assert len({tuple(fit.predict(X)) for fit in fits}) == 1
    results = compare(
        X, GRADES, [AutoSelector()], estimator=RANKERS[0], groups=QUERIES, keep=900, cv=2
    )
    assert results["score"].min() > 0.7


def test_missing_or_oversized_groups_are_refused():
    with pytest.raises(ValueError, match="query or group"):
        AutoSelector(RANKERS[0]).fit(X, GRADES)
    with pytest.raises(ValueError, match="whole_groups=True, needs group="):
        select(X, target=Y, whole_groups=True)
    with pytest.raises(ValueError, match="too few to keep whole groups"):
        select(X, target=Y, whole_groups=True, group=QUERIES % 5, keep=50)
