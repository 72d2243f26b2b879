"""`coresift select`: a table in, its kept rows out, and a verdict."""

import time
from argparse import Namespace
from collections.abc import Iterator

import numpy as np
import polars as pl

from coresift.cli.console import say
from coresift.cli.methods import SELECTORS, choose_model, load_own_model, make_selector
from coresift.cli.options import GREEDY
from coresift.cli.problem import Problem, open_source, read_problem
from coresift.cli.select.bench import Bench, Selection
from coresift.cli.select.evidence import judge, write_report
from coresift.cli.summary import describe
from coresift.evaluation.verdict import share_warning
from coresift.files.parts import Parts
from coresift.files.writing import TABLE_SUFFIXES, check_fits, check_path, write_table
from coresift.kernels.arguments import Indices
from coresift.learners.estimators import takes_weights
from coresift.selectors.auto import AutoSelector
from coresift.selectors.base import Table, count_kept
from coresift.selectors.greedy import GreedyCoreset
from coresift.selectors.split import hold_out
from coresift.support.extras import require

HOLDOUT_SHARE, LEAST_HELD, MOST_HELD = 0.2, 10, 10_000


def run(options: Namespace) -> None:
    source, own_model = open_source(options), load_own_model(options)
    if options.output:
        check_path(options.output, TABLE_SUFFIXES, source.paths)
    if options.report:
        check_path(options.report, (".html", ".htm"), source.paths)
        require("matplotlib", "plot")
    problem = read_problem(source, options, options.weight_column)
    facts = describe(problem, options.task == "auto")
    say(*facts)
    count = _count(problem, options)
    check_fits(options.output, source, count or 0)
    model = choose_model(
        options, own_model, [options.method], problem.target, count or len(problem)
    )
    selector = make_selector(options.method, model, problem.target, options, verbose=True)
    _check_options(problem, options, selector.get_params())
    if problem.weight_name and not takes_weights(model.estimator):
        say(f"Warning: {model.name} takes no weights, so it is scored without them.")

    candidates, held, skipped = _set_aside(problem, count, options)
    bench, start = Bench(problem, model, candidates, held, options), time.perf_counter()
    with model.blamed():
        selection = bench.select(selector, count)
    write_table(_kept_cells(problem, selection), source.form, options.output)
    facts.append(_outcome(problem, selection, options, time.perf_counter() - start))
    say(facts[-1])

    notes, verdict = [], None
    if skipped:
        notes.append(f"No verdict: {skipped}.")
    else:
        try:
            verdict = judge(bench, selection)
            say(str(verdict))
        # The rows are written, and the user's model may fail in any way.
        except Exception as error:
            notes.append(f"No verdict: {model.name} could not be scored: {error}")
    notes += _cautions(problem, selection)
    say(*notes)
    if options.report:
        write_report(options.report, bench, selector, selection, verdict, facts, notes)
        say(f"Report: {options.report}")


def _count(problem: Problem, options: Namespace) -> int | None:
    """Of the whole table, whatever is held out. None for a method that chooses its size."""
    defaults = SELECTORS[options.method]().get_params()
    keep = defaults.get("keep") if options.keep is None else options.keep
    if "keep" not in defaults and keep is not None:
        raise ValueError(f"{options.method} chooses its own size, so it takes no --keep")
    return None if keep is None else count_kept(keep, Table(None, problem.target))


def _check_options(problem: Problem, options: Namespace, parameters: dict[str, object]) -> None:
    if options.max_time is not None and "max_time" not in parameters:
        say(f"Warning: --max-time has no effect on the method {options.method}.")
    if isinstance(problem.source, Parts) and "keep" not in parameters:
        raise ValueError(f"{options.method} chooses its own size, so it cannot work on parts")
    if options.scheduler and not isinstance(problem.source, Parts):
        say("Warning: --scheduler has no effect on a single file.")
    if problem.weight_name and problem.weights is None and options.method not in GREEDY:
        raise ValueError(
            f"there is no column {problem.weight_name!r}, and {options.method} makes no weights to "
            "put in a new one"
        )


def _set_aside(
    problem: Problem, count: int | None, options: Namespace
) -> tuple[Indices, Indices, str | None]:
    """The candidates, the rows for the verdict, and the reason if there are none."""
    rows, reason = len(problem), None
    if options.holdout is None:
        size = min(round(rows * HOLDOUT_SHARE), MOST_HELD)
    elif isinstance(options.holdout, int):
        size = options.holdout
    else:
        size = round(options.holdout * rows)
    dropped = rows - (count or 1)
    if options.holdout == 0:
        reason = "--holdout is 0"
    elif size >= dropped:
        reason = f"keeping {count or 1:,} of {rows:,} rows leaves too few to hold out {size:,}"
    else:
        # The method, not the hold-out, should choose most of the rows that are dropped.
        size = min(size, max(dropped // 2, LEAST_HELD)) if options.holdout is None else size
        candidates, held = hold_out(
            problem.target, size, options.seed, problem.groups, problem.times
        )
        if len(held) >= LEAST_HELD and len(candidates) > (count or 1):
            return np.sort(candidates), held, None
        reason = f"too few rows can be held out ({len(held):,}) or remain ({len(candidates):,})"
    return np.arange(rows), np.empty(0, np.intp), reason


def _kept_cells(problem: Problem, selection: Selection) -> Iterator[pl.DataFrame]:
    done, name = 0, problem.weight_name
    is_reweighted = name and isinstance(selection.selector, GreedyCoreset)
    if is_reweighted:
        problem.source.form.numbers_as_text = [
            column for column in problem.source.form.numbers_as_text if column != name
        ]
    for part in problem.source.cells(problem.rows[selection.rows]):
        if is_reweighted and selection.weights is not None:
            part = part.with_columns(pl.Series(name, selection.weights[done : done + len(part)]))
        done += len(part)
        yield part


def _outcome(problem: Problem, selection: Selection, options: Namespace, seconds: float) -> str:
    kept, selector = len(selection.rows), selection.selector
    how = "the partitions' own selections" if selector is None else type(selector).__name__
    if isinstance(selector, AutoSelector) and selector.scores_:
        how += f" ({type(selector.best_selector_).__name__} won)"
    return (
        f"Kept {kept:,} of {len(problem):,} rows ({kept / len(problem):.1%}) "
        f"with {how} in {seconds:.1f} s" + (f": {options.output}" if options.output else ".")
    )


def _cautions(problem: Problem, selection: Selection) -> list[str]:
    weights = selection.weights if problem.weight_name else None
    notes = [
        share_warning(problem.target, problem.target.take(selection.rows), problem.weights, weights)
    ]
    if selection.weights is not None and not problem.weight_name:
        notes.append(
            "These rows are meant to be weighted; --weight-column NAME writes the weights."
        )
    if getattr(selection.selector, "timed_out_", False):
        notes.append("--max-time cut the search short, so another run may keep other rows.")
    return [note for note in notes if note]
