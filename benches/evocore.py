"""EvoCore beside its paper, a random sample and the whole table."""

import itertools
import warnings
from collections.abc import Iterator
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
from large_tasks import timed

# Mean size, test F1 and its standard error, from the paper's tables 2 and 3.
PUBLISHED = {
    cell["dataset"]: (cell["size"], cell["test_f1"], cell["test_f1_sem"])
    for cell in read_published("evocore").filter(method="evocore-paper").iter_rows(named=True)
}
LARGE = ("isolet", "mnist_784", "covertype")
# Their scores move most between seeds, so each fold gets three.
SMALL = ("micro-mass", "soybean", "credit-g", "kr-vs-kp", "abalone")
# The paper's own budget takes hours on some tables.
PAPER_SECONDS = 45

warnings.filterwarnings("ignore", "The least populated class")


def f1_of(fold: Fold, rows: Any = slice(None)) -> float:
    return 1 - common.error(RidgeClassifier(), fold, rows)


def part_size(name: str, y: np.ndarray, parts: int) -> int:
    return max(round(PUBLISHED[name][0] / parts), len(np.unique(y)))


def folds_of(name: str) -> Iterator[tuple[int, Fold]]:
    return enumerate(itertools.islice(common.published_folds(name), 3 if name in LARGE else 10))


def beside_published(parts: int, tables: tuple[str, ...]) -> None:
    """Under the published protocol. Our copy of gas-drift is partial, and does not compare."""
    header(
        *("table", "published rows", "published F1", "our rows", "our F1", "against published"),
        *("random", "whole table"),
    )
    for name in tables or [name for name in PUBLISHED if name != "gas-drift"]:
        results, runs = [], range(3 if name in SMALL else 1)
        for (nth, fold), run in itertools.product(folds_of(name), runs):
            shared = {"keep": part_size(name, fold[1], parts), "random_state": nth + 10 * run}
            selectors = EvoCore(RidgeClassifier(), **shared), RandomSample(**shared)
            kept = [selector.fit(*fold[:2]).sample_indices_ for selector in selectors]
            results.append([len(kept[0]), *(f1_of(fold, rows) for rows in kept), f1_of(fold)])
        size, f1, random_f1, whole_f1 = np.mean(results, axis=0)
        rows, goal, error = PUBLISHED[name]
        verdict = "above" if f1 > goal else "within" if f1 >= goal - max(error, 0.002) else "below"
        row(
            *(name, f"{rows:.0f}", f"{goal:.3f} ± {error:.3f}", f"{size:.0f}", f"{f1:.4f}"),
            *(verdict, f"{random_f1:.3f}", f"{whole_f1:.3f}"),
        )


def quarter(*tables: str) -> None:
    beside_published(4, tables)


def half(*tables: str) -> None:
    beside_published(2, tables)


def paper_search(*tables: str) -> None:
    """The paper's search, limited to half the published size."""
    header("table", "test F1")
    for name in tables or PUBLISHED:
        scores, cut_short = [], False
        for seed, fold in folds_of(name):
            settings = {"keep": part_size(name, fold[1], 2), "max_time": PAPER_SECONDS}
            paper = EvoCore(RidgeClassifier(), search="paper", random_state=seed, **settings)
            scores.append(f1_of(fold, paper.fit(*fold[:2]).sample_indices_))
            cut_short |= paper.timed_out_
        row(name, f"{np.mean(scores):.3f}" + " †" * cut_short)


def fit_with_defaults(name: str) -> list[object]:
    X, y, X_test, y_test = fold = next(common.published_folds(name))
    with warnings.catch_warnings(record=True) as caught:
        selector, seconds = timed(lambda: EvoCore(random_state=0).fit(X, y))
    peak = common.peak_megabytes() / 1e3
    f1 = f1_score(y_test, selector.estimator_.predict(X_test), average="weighted")
    warns = any("for the whole table" in str(own.message) for own in caught)
    return [
        *(name, f"{len(X):,}", f"{len(selector.sample_indices_):,}", f"{f1:.3f}"),
        *(f"{f1_of(fold):.3f}", "yes" if warns else "", f"{seconds:.1f}", f"{peak:.1f}"),
    ]


def defaults(*tables: str) -> None:
    """Processor time and the whole process's memory for `EvoCore()` on the first fold."""
    header("table", "rows", "kept", "test F1", "whole table's", "warns", "seconds", "peak GB")
    for name in tables or PUBLISHED:
        row(*common.in_fresh_process(fit_with_defaults, name))


def default_folds(*tables: str) -> None:
    """One fold of a small table is noisy, so this gives `EvoCore()`'s mean over all ten."""
    header("table", "kept", "test F1", "whole table's")
    for name in tables or ("credit-g", "abalone"):
        results = []
        for seed, fold in folds_of(name):
            selector = EvoCore(random_state=seed).fit(*fold[:2])
            f1 = f1_score(fold[3], selector.estimator_.predict(fold[2]), average="weighted")
            results.append([len(selector.sample_indices_), f1, f1_of(fold)])
        size, f1, whole_f1 = np.mean(results, axis=0)
        row(name, f"{size:.0f}", f"{f1:.3f}", f"{whole_f1:.3f}")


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
        "no matching": patch.object(plan, "MATCHING_SHARE", 0),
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
                    selector = EvoCore(RidgeClassifier(), keep=part_size(name, y, 2), **budget)
                    kept = selector.fit(X[inner], y[inner]).sample_indices_
                held_out = f1_of((X[inner], y[inner], X[held], y[held]), kept)
                results.append([selector.front_["train_score"].max(), held_out])
            cells.append("{:.3f} / {:.3f}".format(*np.mean(results, axis=0)))
        row(name, *cells)


if __name__ == "__main__":
    common.run_sections(quarter, half, paper_search, defaults, default_folds, regression, ablation)
