"""EvoCore beside its paper, a random sample and the whole table."""

import itertools
import warnings
from contextlib import nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import f1_score, root_mean_squared_error
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import common
from common import Fold, header, row
from coresift import EvoCore, RandomSample
from coresift.papers.published import read_published
from coresift.selectors.evocore import guided, plan, swaps

# Mean size, test F1 and its standard error, from the paper's tables 2 and 3.
PUBLISHED = {
    cell["dataset"]: (cell["size"], cell["test_f1"], cell["test_f1_sem"])
    for cell in read_published("evocore").filter(method="evocore-paper").iter_rows(named=True)
}
LARGE = ("isolet", "mnist_784", "covertype")
# The paper's own budget takes hours on some tables.
PAPER_SECONDS = 45

warnings.filterwarnings("ignore", "The least populated class")


def f1_of(fold: Fold, rows: Any = slice(None)) -> float:
    return 1 - common.error(RidgeClassifier(), fold, rows)


def half_size(name: str) -> int:
    return round(PUBLISHED[name][0] / 2)


def half(*tables: str) -> None:
    """Both searches, limited to half the published size, under the published protocol."""
    header(
        *("table", "published rows", "published F1", "our rows", "our F1", "against published"),
        *("paper's search", "random", "whole table"),
    )
    for name in tables or PUBLISHED:
        results, cut_short = [], False
        folds = itertools.islice(common.published_folds(name), 3 if name in LARGE else 10)
        for seed, fold in enumerate(folds):
            shared = {"keep": half_size(name), "random_state": seed}
            ours = EvoCore(RidgeClassifier(), **shared).fit(*fold[:2])
            paper = EvoCore(RidgeClassifier(), search="paper", max_time=PAPER_SECONDS, **shared)
            selectors = ours, paper.fit(*fold[:2]), RandomSample(**shared).fit(*fold[:2])
            scores = [f1_of(fold, selector.sample_indices_) for selector in selectors]
            results.append([len(ours.sample_indices_), *scores, f1_of(fold)])
            cut_short |= paper.timed_out_
        size, f1, paper_f1, random_f1, whole_f1 = np.mean(results, axis=0)
        rows, goal, error = PUBLISHED[name]
        verdict = "above" if f1 > goal else "within" if f1 >= goal - max(error, 0.002) else "below"
        row(
            *(
                name,
                f"{rows:.0f}",
                f"{goal:.3f} ± {error:.3f}",
                f"{size:.0f}",
                f"{f1:.4f}",
                verdict,
            ),
            *(f"{paper_f1:.3f}" + " †" * cut_short, f"{random_f1:.3f}", f"{whole_f1:.3f}"),
        )


def fit_with_defaults(name: str) -> list[object]:
    X, y, X_test, y_test = next(common.published_folds(name))
    selector, seconds, _ = common.measured(lambda: EvoCore(random_state=0).fit(X, y))
    f1 = f1_score(y_test, selector.estimator_.predict(X_test), average="weighted")
    return [
        *(name, f"{len(X):,}", len(selector.sample_indices_), f"{f1:.3f}"),
        *(f"{selector.n_evaluations_:,}", f"{seconds:.1f}", f"{common.peak_megabytes() / 1e3:.1f}"),
    ]


def defaults(*tables: str) -> None:
    """Time and the whole process's memory for `EvoCore()` on the first fold."""
    header("table", "rows", "kept", "test F1", "evaluations", "seconds", "peak GB")
    for name in tables or PUBLISHED:
        row(*common.in_fresh_process(fit_with_defaults, name))


def regression(*tables: str) -> None:
    """Mean test RMSE of standardised ridge on 5% of the rows, over the authors' five folds."""
    header("table", "coreset", "random (mean of 20)", "whole table")
    for name in tables or common.REGRESSION_TABLES:
        results = []
        for number in range(5):
            X, y, X_test, y_test = common.regression_fold(name, number)
            selectors = [EvoCore(keep=0.05, task="regression", random_state=number)]
            selectors += [
                RandomSample(keep=0.05, task="regression", random_state=n) for n in range(20)
            ]
            errors = []
            for rows in [
                *(selector.fit(X, y).sample_indices_ for selector in selectors),
                slice(None),
            ]:
                model = make_pipeline(StandardScaler(), Ridge()).fit(X[rows], y[rows])
                errors.append(root_mean_squared_error(y_test, model.predict(X_test)))
            results.append([errors[0], np.mean(errors[1:-1]), errors[-1]])
        row(name, *(f"{error:.4g}" for error in np.mean(results, axis=0)))


def ablation(*tables: str) -> None:
    """Training / held-out F1 with one idea off, in equal time, inside the first training fold."""
    variants = {
        "all on": nullcontext(),
        "no informed swaps": patch.object(swaps.RidgeSwaps, "informed", swaps.Swaps.blind),
        "no annealing": patch.object(guided, "FIRST_TEMPERATURE", 0),
        "no nudging": patch.object(plan, "SMALL_TABLE", 0),
        "no screening": patch("coresift.learners.ridge.SAMPLE_ROWS", 10**9),
    }
    plans = {"soybean": (1.5, 4), "kr-vs-kp": (1.5, 4), "letter": (4, 1), "mnist_784": (12, 1)}
    header("table", *variants)
    for name in tables or plans:
        X, y, _, _ = next(common.published_folds(name))
        seconds, repeats = plans.get(name, (5, 2))
        cells = []
        for variant in variants.values():
            results = []
            for seed, (inner, held) in enumerate(
                ShuffleSplit(repeats, test_size=0.2, random_state=0).split(X)
            ):
                budget = {"max_time": seconds, "max_evaluations": 10**9, "random_state": seed}
                with variant:
                    selector = EvoCore(RidgeClassifier(), keep=half_size(name), **budget)
                    kept = selector.fit(X[inner], y[inner]).sample_indices_
                held_out = f1_of((X[inner], y[inner], X[held], y[held]), kept)
                results.append([selector.front_["train_score"].max(), held_out])
            cells.append("{:.3f} / {:.3f}".format(*np.mean(results, axis=0)))
        row(name, *cells)


if __name__ == "__main__":
    common.run_sections(half, defaults, regression, ablation)
