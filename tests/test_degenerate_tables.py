"""Every entry point either works on a degenerate table or raises a `ValueError` of our own."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import coresift
from coresift.selectors.greedy import METHODS


def is_classes(y):
    return set(y) <= {-1, 0, 1}


def dummy_for(y):
    return DummyClassifier() if is_classes(y) else DummyRegressor()


def compared(X, y):
    scoring = "accuracy" if is_classes(y) else "neg_mean_absolute_error"
    results = coresift.compare(
        X, y, [], estimator=dummy_for(y), keep=0.5, cv=KFold(3), scoring=scoring, whole=True
    )
    size = coresift.smallest_size(results)["random"] or 0
    return [size, *results["score"], *coresift.plot_comparison(results, ax=axes()).get_xlim()]


def axes():
    return Figure().subplots()


ENTRY_POINTS = {
    "knn": lambda X, y: coresift.knn(X, 1)[1],
    "remoteness": lambda X, y: coresift.smits_rank(X, y, weighting="remoteness", k=1),
    "nonlinearity": lambda X, y: coresift.instance_weights(X, y, weighting="nonlinearity", k=2),
    "ridge": lambda X, y: coresift.RidgeFitness(X, y, standardize=True, task="auto")([[0, 1]]),
    "smits": lambda X, y: coresift.SMITS(embedding="pca").fit(X, y).weights_,
    "evocore": lambda X, y: (
        coresift.EvoCore(keep=0.5, max_evaluations=300).fit(X, y).front_["train_score"].to_numpy()
    ),
    "representatives": lambda X, y: coresift.Representatives(keep=0.5).fit(X, y).sample_indices_,
    "summary": lambda X, y: (
        coresift.SummarySample(keep=0.5, weighted=True).fit(X, y).sample_weight_
    ),
    "summary by cosine": lambda X, y: (
        coresift.SummarySample(keep=0.5, metric="cosine").fit(X).sample_indices_
    ),
    "likeness": lambda X, y: (
        coresift.select(X, target=False, keep=2, scale=False).verdict.kept.score
    ),
    "auto": lambda X, y: (
        coresift.AutoSelector(keep=0.3, max_evaluations=1).fit(X, y).sample_indices_
    ),
    **{
        f"auto {name}": lambda X, y, pair=pair: (
            coresift.AutoSelector(
                make_pipeline(FunctionTransformer(np.arctan), pair[is_classes(y)]),
                keep=0.3,
                max_evaluations=16,
            )
            .fit(X, y)
            .sample_indices_
        )
        for name, pair in {
            "tree": (DecisionTreeRegressor(), DecisionTreeClassifier()),
            "knn": (KNeighborsRegressor(1), KNeighborsClassifier(1)),
        }.items()
    },
    "teacher": lambda X, y: coresift.TeacherSample(keep=0.5, rounds=1).fit(X, y).sample_indices_,
    "importance": lambda X, y: coresift.ImportanceSample(keep=0.5).fit(X, y).sample_weight_,
    "random": lambda X, y: coresift.RandomSample(keep=0.5).fit(X, y).sample_indices_,
    "select then fit": lambda X, y: (
        coresift.SelectThenFit(coresift.SMITS(), dummy_for(y)).fit(X, y).predict(X)
    ),
    "compare and its readers": compared,
    "nsga2": lambda X, y: (
        coresift.nsga2(
            lambda subsets: [X[subset].max() for subset in subsets],
            len(X),
            min_size=1,
            max_size=len(X),
            groups=y,
            population_size=4,
            generations=3,
        ).errors
    ),
    "crossover": lambda X, y: coresift.semantic_crossover(X.T, y, X.T),
    "mutation": lambda X, y: coresift.semantic_mutation(X.T, y, X.T, step=y[0]),
    "plot_selection": lambda X, y: coresift.plot_selection(X, [0], ax=axes()).get_xlim(),
    "plot_target": lambda X, y: coresift.plot_target(y, [0], ax=axes()).get_xlim(),
    "plot_front": lambda X, y: coresift.plot_front(
        coresift.EvoCore(keep=0.5, max_evaluations=50).fit(X, y), X, y, ax=axes()
    ).get_xlim(),
    "regenn": lambda X, y: coresift.RegENN().fit(X, y).sample_indices_,
    "regcnn": lambda X, y: coresift.RegCNN().fit(X, y).sample_indices_,
    **{
        f"{method} {vectors}": lambda X, y, method=method, vectors=vectors: (
            coresift.GreedyCoreset(method=method, vectors=vectors, keep=0.5, n_draws=9, max_iter=40)
            .fit(X, y)
            .sample_weight_
        )
        for method in METHODS
        for vectors in ("model", "features")
    },
    "gsgp": lambda X, y: (
        coresift.GSGPRegressor(population_size=20, generations=4, pse_interval=2)
        .fit(X, y)
        .predict(X)
    ),
}


@pytest.mark.filterwarnings("error::RuntimeWarning:coresift", "ignore::UserWarning")
@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_works_or_names_the_size_of_the_values(name):
    sizes, refusals = [0, 1e-300, 1e-160, 1, 1e100, 1e300], []
    seeds = 12 if name.startswith(("auto", "teacher", "importance", "plot")) else 40
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        np.random.seed(seed)  # noqa: NPY002
        rows, columns = rng.choice([3, 7, 40]), rng.choice([1, 3, 9])
        X = rng.integers(-1, 2, (rows, columns)) * rng.choice(sizes, rng.choice([1, columns]))
        y = rng.integers(-1, 2, rows) * rng.choice(sizes) + rng.choice([0, 0.5])
        try:
            result = ENTRY_POINTS[name](X, y)
        except ValueError as error:
            refusals.append((max(np.abs(X).max(), np.abs(y).max()), str(error)))
        else:
            assert np.isfinite(result).all(), seed
    assert [(size, text) for size, text in refusals if size < 1e100 or "scale" not in text] == []
    assert len(refusals) < 0.75 * seeds
