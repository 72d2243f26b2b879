"""Size against score for several methods, on a stored table."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from sklearn.model_selection import TimeSeriesSplit

from coresift.files.source import Source
from coresift.jobs.methods import Model, choose_model, load_own_model, task_for
from coresift.jobs.request import Request, Say
from coresift.jobs.selector import load_selector, set_up
from coresift.jobs.summary import check_usable, describe
from coresift.jobs.table import Table, read_table
from coresift.kernels.arguments import Indices
from coresift.learners.estimators import reads_text
from coresift.selectors.comparison import compare_on_folds, make_folds
from coresift.selectors.keep import count_kept
from coresift.study import Study


def compare_methods(
    source: Source,
    request: Request,
    say: Say,
    methods: Sequence[str],
    sizes: Sequence[float],
    cv: int,
    whole: bool | None,
) -> tuple[pl.DataFrame, Table, Model]:
    own_model = load_own_model(request.model)
    table = read_table(source, request, task_for(request, own_model), say)
    say("\n".join(describe(table, request)))
    if not reads_text(own_model):
        check_usable(table)
    problem, seed = table.problem, request.seed
    if cv > len(problem):
        raise ValueError(f"--cv {cv} is impossible: there are only {len(problem):,} rows")
    largest = max(count_kept(keep, problem) for keep in sizes)
    model = choose_model(request, own_model, methods, table, largest)
    selectors = {
        name: set_up(load_selector(name), model, problem.target, request, verbose=False)
        for name in methods
    }
    # The encoder sees no target, so fitting it on all rows leaks nothing of one.
    problem = model.problem
    folds = cv if problem.times is None else folds_in_time(problem.times, problem.groups, cv)
    with model.blamed():
        study = Study.of(problem, model.learner, seed, request.jobs)
        splits = make_folds(problem, folds, seed)
        results = compare_on_folds(study, splits, selectors, sizes, whole, request.shows_progress)
    return results, table, model


def folds_in_time(times: Indices, groups: Indices | None, count: int) -> list[tuple[Indices, ...]]:
    """Each tests on a later stretch than it trains on, and on no group that it trains on."""
    folds: list[tuple[Indices, ...]] = []
    for earlier, later in TimeSeriesSplit(count).split(np.arange(times.max() + 1)):
        train, test = (np.flatnonzero(np.isin(times, part)) for part in (earlier, later))
        if groups is not None:
            test = test[~np.isin(groups[test], groups[train])]
        if not len(test):
            raise ValueError(
                "every later row's --group also has earlier rows; drop --group or --time"
            )
        folds.append((train, test))
    return folds
