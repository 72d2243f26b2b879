"""Every kernel, selector and model, as a function from a small table to a comparable result."""

import numpy as np
import polars as pl
from lightgbm import LGBMRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR
from xgboost import XGBRegressor

import coresift

X = np.random.default_rng(0).integers(2, size=(300, 12)).astype(float)
Y = X @ np.arange(12) + 0.5
FRAME = pl.concat([pl.DataFrame(X[:100]), pl.DataFrame(X[100:])], rechunk=False)
SEEDED = {"random_state": 0, "n_jobs": 2}


def rows_of(selector):
    return lambda X: selector().fit(X, Y).sample_indices_


ENTRY_POINTS = {
    "knn": lambda X: coresift.knn(X, 3, n_jobs=2)[1],
    "instance_weights": lambda X: coresift.instance_weights(X, Y, n_jobs=2),
    "smits_rank": lambda X: coresift.smits_rank(X, **SEEDED),
    "RidgeFitness": lambda X: coresift.RidgeFitness(X, Y, task="regression", n_jobs=2)(
        [np.arange(20)]
    ),
    "nsga2": lambda X: (
        coresift.nsga2(
            lambda subsets: [-Y[s].sum() for s in subsets],
            300,
            min_size=1,
            max_size=9,
            generations=3,
            **SEEDED,
        ).errors
    ),
    "semantic_crossover": lambda X: coresift.semantic_crossover(X, X, X),
    "semantic_mutation": lambda X: coresift.semantic_mutation(X, X, X, step=0.1),
    "GSGPRegressor": lambda X: (
        coresift.GSGPRegressor(population_size=50, generations=3, **SEEDED).fit(X, Y).predict(X)
    ),
    "FormulaRegressor": lambda X: (
        coresift.FormulaRegressor(9, effort=0.01, **SEEDED).fit(X, Y).predict(X)
    ),
    "SMITS": rows_of(lambda: coresift.SMITS(embedding="pca", **SEEDED)),
    "EvoCore": rows_of(lambda: coresift.EvoCore(max_evaluations=100, **SEEDED)),
    "GreedyCoreset": rows_of(lambda: coresift.GreedyCoreset(n_draws=20, random_state=0)),
    "RegENN": rows_of(lambda: coresift.RegENN(alpha=1, **SEEDED)),
    "RegCNN": rows_of(lambda: coresift.RegCNN(**SEEDED)),
    "RandomSample": rows_of(lambda: coresift.RandomSample(random_state=0)),
    "Representatives": rows_of(lambda: coresift.Representatives(**SEEDED)),
    "AutoSelector": rows_of(lambda: coresift.AutoSelector(max_evaluations=4, **SEEDED)),
    "TeacherSample": rows_of(lambda: coresift.TeacherSample(keep=0.1, rounds=2, **SEEDED)),
    "ImportanceSample": rows_of(lambda: coresift.ImportanceSample(**SEEDED)),
    "SelectThenFit": lambda X: (
        coresift.SelectThenFit(coresift.SMITS(**SEEDED), Ridge())
        .fit(X, Y)
        .selector_.sample_indices_
    ),
}
# These lean on other libraries' threads and processes.
WITH_OTHER_POOLS = {
    "t-SNE": lambda X: coresift.SMITS(embedding="tsne", **SEEDED).fit(X[:40], Y[:40]).ranking_,
    "polars": lambda _: coresift.SMITS(**SEEDED).fit_resample(FRAME, pl.Series(Y))[1].to_numpy(),
    "compare": lambda X: coresift.compare(X, Y, [], estimator=Ridge(), keep=9)["size"].to_numpy(),
    "LightGBM": rows_of(
        lambda: coresift.AutoSelector(LGBMRegressor(n_estimators=3), max_evaluations=4, **SEEDED)
    ),
    "XGBoost": rows_of(
        lambda: coresift.AutoSelector(
            XGBRegressor(n_estimators=3, n_jobs=2), max_evaluations=4, **SEEDED
        )
    ),
    "joblib": rows_of(lambda: coresift.EvoCore(SVR(), max_evaluations=8, **SEEDED)),
}


def everything(_=None):
    return {name: call(X).tolist() for name, call in (ENTRY_POINTS | WITH_OTHER_POOLS).items()}
