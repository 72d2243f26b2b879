"""`coresift compare`: size against score for several methods."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import TimeSeriesSplit

from coresift.cli.console import say
from coresift.cli.methods import choose_model, load_own_model, make_selector
from coresift.cli.problem import open_source, read_problem
from coresift.cli.summary import describe
from coresift.evaluation.comparison import WHOLE, compare, smallest_size, summarise
from coresift.evaluation.trial import Metric, show_number
from coresift.files.source import Form
from coresift.files.writing import TABLE_SUFFIXES, check_path, write_table
from coresift.kernels.arguments import Indices
from coresift.plots.axes import detached_axes
from coresift.plots.comparison import plot_comparison
from coresift.selectors.base import Table, count_kept
from coresift.support.atomic import whole_or_nothing
from coresift.support.extras import require
from coresift.tables.features import TableEncoder


def run(options: Namespace) -> None:
    source, own_model = open_source(options), load_own_model(options)
    if options.output:
        check_path(options.output, TABLE_SUFFIXES, source.paths)
    check_plot(options.plot)
    problem = read_problem(source, options)
    say(*describe(problem, options.task == "auto"))
    largest = max(count_kept(keep, Table(None, problem.target)) for keep in options.keep)
    model = choose_model(options, own_model, options.methods, problem.target, largest)
    selectors = {
        name: make_selector(name, model, problem.target, options, verbose=False)
        for name in options.methods
    }
    X, cv = problem.features(np.arange(len(problem))), options.cv
    if problem.times is not None:
        cv = _folds_in_time(problem.times, problem.groups, cv)
    with model.blamed():
        results = compare(
            # The encoder sees no target, so fitting it on all rows leaks nothing of one.
            X if model.takes_frames else TableEncoder().fit_transform(X),
            problem.target.given,
            selectors,
            estimator=model.estimator,
            keep=options.keep,
            cv=cv,
            scoring=model.scoring,
            groups=problem.groups,
            whole="auto" if options.whole is None else options.whole,
            task=problem.target.task,
            random_state=options.seed,
            verbose=True,
        )
    print(f"{Metric.of(model.scoring).label} of {model.name}, over {options.cv} folds:")
    _show(results, model.scoring, options.plot)
    if options.output:
        write_table([results], Form(is_typed=True), options.output)


def check_plot(path: Path | None) -> None:
    if path:
        check_path(path, (".png", ".svg"), [])
        require("matplotlib", "plot")


def _show(results: pl.DataFrame, scoring: str, plot: Path | None) -> None:
    print(f"  {'method':<17}{'rows':>9}  {'score':<20}{'select, s':>10}{'fit, s':>9}")
    means = summarise(results).sort("keep", nulls_last=True, maintain_order=True)
    for cell in means.iter_rows(named=True):
        score = f"{Metric.of(scoring).show(cell['score'])} ± {show_number(cell['spread'], 2)}"
        print(
            f"  {cell['method']:<17}{cell['size']:>9,}  {score:<20}"
            f"{cell['select_time']:>10.2f}{cell['fit_time']:>9.2f}"
        )
    if WHOLE in results["method"]:
        sizes = [
            f"{size:,} rows for {name}" if size else f"none of these for {name}"
            for name, size in smallest_size(results).items()
        ]
        print(f"Smallest size within 1% of the whole table's score: {'; '.join(sizes)}.")
    else:
        print("The whole table was left out, so no size is known to match it; --whole adds it.")
    if plot:
        ax = plot_comparison(results, scoring=scoring, ax=detached_axes(7, 4))
        with whole_or_nothing(plot) as draft:
            ax.figure.savefig(draft, dpi=110)  # type: ignore[union-attr]


def _folds_in_time(times: Indices, groups: Indices | None, count: int) -> list[tuple[Indices, ...]]:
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
