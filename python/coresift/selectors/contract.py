"""The checks that every selector passes, ours and our users'."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression

from coresift.learners.estimators import configured, task_of
from coresift.problem import MOST_DENSE_COLUMNS, Problem
from coresift.selectors.base import Selector
from coresift.support.silence import no_warnings

ROWS, KEEP = 120, 30


class ContractError(AssertionError, ValueError):
    """A failed check, and bad input too."""


def check_selector(selector: Selector) -> None:
    """Raise an `AssertionError` that names the first rule which `selector` breaks.

    It is fitted on small generated tables, for each of its `tasks`. It must keep the right number
    of distinct rows, give one result for one seed, leave its input alone, honour `always_keep`,
    and do whatever else its class attributes declare.

    Examples
    --------
    >>> from coresift import RandomSample
    >>> check_selector(RandomSample())
    """
    if not isinstance(selector, Selector):
        raise ContractError(f"expected an instance of a Selector subclass, got {selector!r}")
    with _rule(selector, "its constructor must only store its parameters"):
        own_task = task_of(getattr(selector, "estimator", None), getattr(selector, "task", "auto"))
        ready = configured(selector, 0, keep=KEEP, max_time=None, verbose=False)
    tables = {
        "classification": make_classification(
            ROWS, 6, n_informative=4, n_classes=3, weights=[0.6, 0.35], random_state=0
        ),
        "regression": make_regression(ROWS, 6, noise=5, random_state=0),
    }
    tasks = selector.tasks if own_task == "auto" else [own_task]
    with no_warnings():
        for task in tasks:
            _check_rows(ready, *tables[task])
            _check_repeatable(ready, *tables[task])
            _check_row_parameters(ready, *tables[task])
        _check_other_inputs(ready, *tables[tasks[-1]])


@contextmanager
def _rule(selector: Selector, rule: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = f": {error}" if str(error) else ""
        raise ContractError(f"{type(selector).__name__} fails a check: {rule}{reason}") from error


def _expect(condition: Any, found: str = "") -> None:
    if not condition:
        raise ValueError(found)


def _rows(selector: Selector, X: Any, y: Any, **row_parameters: Any) -> np.ndarray:
    return clone(selector).fit(X, y, **row_parameters).sample_indices_


def _check_rows(selector: Selector, X: np.ndarray, y: np.ndarray) -> None:
    sizes = {KEEP: KEEP, 0.1: ROWS // 10, 1.0: ROWS} if hasattr(selector, "keep") else {None: ROWS}
    for keep, count in sizes.items():
        sized, given = configured(selector, 0, keep=keep), X.copy()
        with _rule(selector, "it must choose distinct rows, and no more than keep"):
            rows = sized.fit(given, y).sample_indices_
        with _rule(selector, "it must leave its input and its parameters as they were"):
            _expect(np.array_equal(given, X))
            _expect(repr(sized) == repr(configured(selector, 0, keep=keep)))
        with _rule(selector, "it must keep exactly keep rows, or declare exact_size = False"):
            is_exact = selector.exact_size and keep is not None
            _expect(len(rows) == count or not is_exact, f"it kept {len(rows)} of {count}")
        with _rule(selector, "it declares keeps_classes, and so must keep a row of each"):
            must_keep = selector.keeps_classes and sized.task_ == "classification"
            _expect(not must_keep or set(y[rows]) == set(y))
        with _rule(selector, "it declares gives_weights, and so must give them"):
            _expect(sized.sample_weight_ is not None or not selector.gives_weights)


def _check_repeatable(selector: Selector, X: np.ndarray, y: np.ndarray) -> None:
    fitted = clone(selector).fit(X, y)
    rows = fitted.sample_indices_
    with _rule(selector, "one seed must give one result; draw from context.seed"):
        for n_jobs in (1, 3):
            _expect(np.array_equal(_rows(configured(selector, 0, n_jobs=n_jobs), X, y), rows))
    with _rule(selector, "it must survive a copy of its state, as in a pickle"):
        _expect(np.array_equal(copy.deepcopy(fitted).sample_indices_, rows))
    with _rule(selector, "a frame must give the same rows as an array; use problem.features"):
        _expect(np.array_equal(_rows(selector, pl.DataFrame(X), pl.Series(y)), rows))


def _check_other_inputs(selector: Selector, X: np.ndarray, y: np.ndarray) -> None:
    if not selector.needs_target:
        with _rule(selector, "it declares that it needs no target, and so must work without one"):
            _rows(selector, X, None)
    # Whether the user's estimator takes these is not the selector's affair.
    if getattr(selector, "estimator", None) is not None:
        return
    if selector.takes_several_targets:
        with _rule(selector, "it declares takes_several_targets, and so must take them"):
            _rows(selector, X, np.column_stack([y > np.median(y), X[:, 0] > 0]))
    if selector.keeps_sparse:
        with _rule(selector, "it declares keeps_sparse, and so must not use problem.features"):
            wide = sparse.hstack([X, sparse.csr_array((ROWS, MOST_DENSE_COLUMNS))], "csr")
            clone(selector)._fit(problem := Problem.of(wide, y))
            _expect("cells" not in vars(problem.inputs), "the matrix was made dense")


def _check_row_parameters(selector: Selector, X: np.ndarray, y: np.ndarray) -> None:
    forced, weights = np.array([0, 7, ROWS - 1]), 1.0 + np.arange(ROWS) % 3
    with _rule(selector, "the rows in always_keep must be kept, and count toward keep"):
        rows = _rows(selector, X, y, groups=np.arange(ROWS) // 6, always_keep=forced)
        _expect(np.isin(forced, rows).all())
        _expect(len(rows) == KEEP or not (selector.exact_size and hasattr(selector, "keep")))
    with _rule(selector, "the kept rows must have their weights"):
        weighted = clone(selector).fit(X, y, weights)
        _expect(weighted.sample_weight_.shape == weighted.sample_indices_.shape)
