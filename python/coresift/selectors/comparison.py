"""Size against held-out score for several methods."""

import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, StratifiedKFold
from tqdm import tqdm

from coresift.kernels.arguments import Indices, Seed, check_not_negative, draw_seed
from coresift.learners.estimators import (
    configured,
    filled_in,
    require_weight_parameter,
    seeded_cv,
    task_of,
)
from coresift.learners.fits import Detail
from coresift.learners.learner import Learner, is_from_model
from coresift.learners.loss_names import is_ranker
from coresift.problem import Problem
from coresift.problem.copies import copies_warning, with_originals
from coresift.problem.splits import splitter, without_leaks
from coresift.problem.target import Task
from coresift.selectors.auto import AutoSelector
from coresift.selectors.base import run_selector
from coresift.selectors.keep import count_kept
from coresift.selectors.random_sample import RandomSample
from coresift.study import Study
from coresift.study.samples import whole_fit_seconds
from coresift.support.silence import no_repeated_warnings, restored_filters
from coresift.support.wording import option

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
    pos_label: Any = None,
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
        As in scikit-learn. By default as in `AutoSelector`.
    pos_label : label, optional
        As in `AutoSelector`.
    groups : array of shape (rows,), optional
    whole : bool or "auto"
        Whether to fit the whole training fold too. "auto" does if timed smaller fits predict
        under a minute, and warns if they do not.
    task : {"auto", "classification", "regression"}
    random_state : int, optional
        For the folds, and for selectors and estimators without a seed.
    n_jobs : int, optional
        Fits that run side by side, and threads for selectors without `n_jobs`.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    polars.DataFrame
        ``method``, ``keep``, ``fold``, ``size``, ``score`` (higher is better), ``select_time``
        by the clock, and ``fit_time`` in processor seconds. The baselines are "random" and
        "whole table".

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
    seed = draw_seed(random_state)
    problem = Problem.of(X, y, task_of(estimator, task, scoring), groups=groups)
    problem = replace(problem, has_whole_groups=is_ranker(estimator))
    learner = Learner(estimator, problem.target, scoring, pos_label, seed=seed, silent=False)
    folds = make_folds(problem, cv, seed)
    offers = {"estimator": estimator, "scoring": scoring, "pos_label": pos_label}
    methods = {
        name: filled_in(
            selector, {"n_jobs": n_jobs} | (offers if isinstance(selector, AutoSelector) else {})
        )
        for name, selector in _by_name(selectors).items()
    }
    sizes = list(keep) if isinstance(keep, Iterable) else [keep]
    study, is_wanted = Study.of(problem, learner, seed, n_jobs), None if whole == "auto" else whole
    return compare_on_folds(study, folds, methods, sizes, is_wanted, verbose)


@restored_filters()
def make_folds(problem: Problem, cv: Any, seed: int) -> list[tuple[Indices, ...]]:
    """Unless the user gave the folds, a row's copies are on its side of each."""
    is_ours = isinstance(cv, int | np.integer)
    if problem.groups is None and is_ours:
        cv = (StratifiedKFold if problem.target.n_classes else KFold)(cv, shuffle=True)
    folds = splitter(seeded_cv(cv, seed), problem).split(
        problem.given, problem.target.given, problem.groups
    )
    if not is_ours or (problem := with_originals(problem)).originals is None:
        return list(folds)
    warnings.warn(copies_warning(problem), stacklevel=4)
    return [without_leaks(train, test, problem) for train, test in folds]


def compare_on_folds(
    study: Study,
    folds: Sequence[tuple[Indices, ...]],
    selectors: Mapping[str, Any],
    sizes: Sequence[float],
    whole: bool | None,
    verbose: bool,
) -> pl.DataFrame:
    problem = study.problem
    studies = [replace(study, detail=Detail.SCORE).holding_out(*fold) for fold in folds]
    for size in sizes:
        count_kept(size, problem.take(min((train for train, _ in folds), key=len)))
    methods = {RANDOM: RandomSample(), **selectors}
    runs: list[tuple[str, Any]] = [
        (name, size)
        for name, selector in methods.items()
        for size in (sizes if "keep" in selector.get_params() else [None])
    ]
    if whole or (whole is None and _affords_whole(studies)):
        runs.append((WHOLE, None))

    cells, trials, results, failures = [], [], [], list[tuple[str, Exception]]()
    bar = tqdm(desc="compare", total=len(folds) * len(runs), unit="fit", disable=not verbose)
    with bar, no_repeated_warnings():
        for fold, own in enumerate(studies):
            # Alone, so that the encoding learns nothing from the test rows.
            training, seed = problem.take(own.candidates).alone(), study.seed + fold
            for name, size in runs:
                start, kept = time.perf_counter(), own.training
                try:
                    if name != WHOLE:
                        wishes = {"task": problem.target.task, "keep": size}
                        selector = configured(methods[name], seed % 2**32, **wishes)
                        kept = _selected(selector, training, own)
                except Exception as error:
                    if not is_from_model(error):
                        raise
                    failures.append((name, error))
                else:
                    cells.append((name, size, fold, len(kept), time.perf_counter() - start))
                    trials.append(own.trial(kept))
                bar.update()
        # Only now, so that no fit slows a selection that is being timed.
        for (*cell, seconds), scores in zip(cells, study.evaluate(trials), strict=True):
            if scores.failure:
                failures.append((str(cell[0]), scores.failure))
            else:
                score = scores.score if scores.is_known else np.nan
                results.append((*cell, score, seconds, scores.fit_seconds))
    if not results:
        raise failures[-1][1]
    if failures:
        warnings.warn(
            f"{len(failures):,} of {len(results) + len(failures):,} fits failed and are left out, "
            f"first under {failures[0][0]!r}: {failures[0][1]}",
            stacklevel=3,
        )
    return pl.DataFrame(results, SCHEMA, orient="row")


def _affords_whole(studies: list[Study]) -> bool:
    """Warns if not."""
    largest = max(studies, key=lambda own: len(own.candidates))
    if whole_fit_seconds(WHOLE_SECONDS, largest) >= WHOLE_SECONDS:
        why = f"smaller fits predict over {WHOLE_SECONDS} s for each fold"
    elif len(largest.candidates) > largest.learner.family.most_rows:
        why = "it would need gigabytes"
    else:
        return True
    advice = f"{option('whole', True)} adds it"
    warnings.warn(f"the whole table is left out, because {why}; {advice}", stacklevel=4)
    return False


def _selected(selector: Any, training: Problem, study: Study) -> Problem:
    selection = run_selector(selector, training)
    if selection.weights is not None:
        require_weight_parameter(study.learner.estimator)
    kept = study.training.take(selection.rows)
    return replace(kept, weights=selection.weights, new_targets=selection.targets)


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
