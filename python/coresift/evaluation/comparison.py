"""Size against held-out score for several methods."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from sklearn.metrics import check_scoring
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils.validation import has_fit_parameter
from tqdm import tqdm

from coresift.evaluation.trial import run_trial
from coresift.fitness.metrics import default_scoring
from coresift.kernels.arguments import Floats, Indices, Seed, check_not_negative, draw_seed
from coresift.learners.cost import is_affordable
from coresift.learners.estimators import configured, task_of
from coresift.selectors.auto import AutoSelector
from coresift.selectors.base import Table, count_kept
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.split import read_groups, splitter
from coresift.tables.containers import as_table
from coresift.tables.target import Task, read_target

RANDOM, WHOLE = "random", "whole table"
# With whole="auto", the most that one fit of the whole table may be expected to take.
WHOLE_SECONDS = 60
SCHEMA = {
    "method": pl.String,
    "keep": pl.Float64,
    "fold": pl.Int64,
    "size": pl.Int64,
    "score": pl.Float64,
    "select_time": pl.Float64,
    "fit_time": pl.Float64,
}


def compare(
    X: Any,
    y: Any,
    selectors: Sequence[Any] | Mapping[str, Any],
    *,
    estimator: Any,
    keep: float | Sequence[float] = (0.02, 0.05, 0.1, 0.25),
    cv: Any = 5,
    scoring: Any = None,
    groups: Any = None,
    whole: bool | Literal["auto"] = "auto",
    task: Task = "auto",
    random_state: Seed = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pl.DataFrame:
    """Score an estimator on each method's rows, beside a random sample and the whole table.

    Rows are selected inside each training fold, so the test rows stay unseen.

    Parameters
    ----------
    X, y
        As in a selector's `fit`. The estimator sees the features as given.
    selectors : list of selectors, or dict of them by name
        An `AutoSelector` without an estimator or a scoring gets these.
    estimator : estimator
    keep : int, float or list of them
        Sizes, as rows or as fractions of a training fold. A selector without `keep` runs once.
    cv : int, splitter or iterable
        A number of folds is shuffled, stratified for classes, and keeps `groups` whole.
    scoring : str or callable, optional
        As in scikit-learn. By default weighted F1, or negated RMSE.
    groups : array of shape (rows,), optional
    whole : bool or "auto"
        Whether to fit the whole training fold too. "auto" does if that should take under a minute.
    task : {"auto", "classification", "regression"}
    random_state : int, optional
        For the folds, and for selectors and estimators without a seed.
    n_jobs : int, optional
        For selectors that have none of their own.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    polars.DataFrame
        ``method``, ``keep``, ``fold``, ``size``, ``score`` (higher is better), and the seconds in
        ``select_time`` and ``fit_time``. The baselines are "random" and "whole table".

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from coresift import Representatives
    >>> X, y = load_digits(return_X_y=True)
    >>> results = compare(X, y, [Representatives()], estimator=SVC(), keep=50)
    >>> results.group_by("method").agg(pl.mean("score")).sort("score")["method"].to_list()
    ['random', 'Representatives', 'whole table']
    """
    X, seed = as_table(X), draw_seed(random_state)
    table = Table(X, target := read_target(y, X.shape[0], task_of(estimator, task)))
    scoring = default_scoring(target) if scoring is None else scoring
    check_scoring(estimator, scoring)
    groups = read_groups(groups, len(table))
    if groups is None and isinstance(cv, int | np.integer):
        cv = (StratifiedKFold if target.n_classes else KFold)(cv, shuffle=True, random_state=seed)
    folds = list(splitter(cv, target, groups).split(X, target.given, groups))
    sizes = list(keep) if isinstance(keep, Iterable) else [keep]
    for size in sizes:
        count_kept(size, Table(X, target.take(min((train for train, _ in folds), key=len))))
    methods = {RANDOM: RandomSample(), **_by_name(selectors)}
    runs: list[tuple[str, Any]] = [
        (name, size)
        for name, selector in methods.items()
        for size in (sizes if "keep" in selector.get_params() else [None])
    ]
    if whole == "auto":
        whole = is_affordable(
            estimator, len(folds[0][0]), X.shape[1], target.n_classes, WHOLE_SECONDS
        )
    runs += [(WHOLE, None)] * bool(whole)

    results = []
    with tqdm(desc="compare", total=len(folds) * len(runs), unit="fit", disable=not verbose) as bar:
        for fold, (train, test) in enumerate(folds):
            training, held_out = table.take(train), table.take(test)
            for name, size in runs:
                start, kept, weights = time.perf_counter(), training, None
                if name != WHOLE:
                    selector = configured(
                        methods[name], (seed + fold) % 2**32, task=target.task, keep=size
                    )
                    _fill_in(selector, estimator, scoring, n_jobs)
                    kept, weights = _select(
                        selector, training, None if groups is None else groups[train]
                    )
                seconds = time.perf_counter() - start
                trial = run_trial(estimator, scoring, seed, kept, weights, held_out)
                results.append((name, size, fold, len(kept), trial.score, seconds, trial.seconds))
                bar.update()
    return pl.DataFrame(results, SCHEMA, orient="row")


def smallest_size(results: pl.DataFrame, *, within: float = 0.01) -> dict[str, int | None]:
    """Each method's smallest size whose mean score is `within` this share of the whole table's.

    Parameters
    ----------
    results : polars.DataFrame
        From `compare`, with the whole table among its methods.
    within : float

    Returns
    -------
    dict
        None for a method that is not that close at any size tried.
    """
    means = summarise(results)
    if (whole := means.filter(method=WHOLE)["score"]).is_empty():
        raise ValueError("the results lack the whole table's score; call compare with whole=True")
    close = means.filter(
        pl.col("score") >= whole[0] - check_not_negative("within", within) * abs(whole[0])
    )
    return {
        name: min(close.filter(method=name)["size"], default=None)
        for name in means["method"].unique(maintain_order=True)
        if name != WHOLE
    }


def summarise(results: pl.DataFrame) -> pl.DataFrame:
    """Means over the folds, and the score's standard deviation as `spread`."""
    return results.group_by("method", "keep", maintain_order=True).agg(
        pl.mean("size").round().cast(pl.Int64),
        pl.mean("score", "select_time", "fit_time"),
        spread=pl.std("score").fill_null(0),
    )


def _fill_in(selector: Any, estimator: Any, scoring: Any, n_jobs: int | None) -> None:
    offers: dict[str, Any] = {"n_jobs": n_jobs}
    if isinstance(selector, AutoSelector):
        offers |= {"estimator": estimator, "scoring": scoring}
    own = selector.get_params()
    selector.set_params(**{name: offers[name] for name in offers if own.get(name, 0) is None})


def _select(selector: Any, table: Table, groups: Indices | None) -> tuple[Table, Floats | None]:
    extra = (
        {"groups": groups} if groups is not None and has_fit_parameter(selector, "groups") else {}
    )
    selector.fit(table.given, table.target.given, **extra)
    return table.take(selector.sample_indices_), getattr(selector, "sample_weight_", None)


def _by_name(selectors: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(selectors, Mapping):
        listed = [selectors] if hasattr(selectors, "fit") else list(selectors)
        kinds = [type(selector).__name__ for selector in listed]
        selectors = {
            kind if kinds.count(kind) == 1 else " ".join(repr(selector).split()): selector
            for kind, selector in zip(kinds, listed, strict=True)
        }
    for name, selector in selectors.items():
        if name == WHOLE or not hasattr(selector, "get_params"):
            raise ValueError(
                f"{name!r} must be a selector with a name of its own, got {selector!r}"
            )
    return dict(selectors)
