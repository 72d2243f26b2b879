"""`coresift formula`: a short formula that predicts a column."""

import json
import math
from argparse import Namespace
from contextlib import suppress
from typing import Any

from coresift._core import VERSION
from coresift.cli.plot import check_plot, write_plot
from coresift.cli.request import check_outputs, request_of, speaker
from coresift.jobs.formula import Found, find_formula
from coresift.jobs.opening import open_source
from coresift.learners.metric import show_number
from coresift.plots.formula import plot_formulas
from coresift.support.atomic import whole_or_nothing
from coresift.support.standard_output import print_out
from coresift.symbolic.names import quoted

# A line of the front is printed if it is this much longer than the last one printed.
SIZE_STEP = 1.25
SCHEMA_VERSION = 1


def run(options: Namespace) -> None:
    request = request_of(options)
    source = open_source(options.tables, request)
    check_outputs(options, {"json": None}, source.paths)
    check_plot(options.plot)
    settings = {name: getattr(options, name) for name in ("max_nodes", "functions", "effort")}
    found = find_formula(source, request, settings, speaker(options))
    # The reader, such as `head`, may have had enough, but the files are still due.
    with suppress(BrokenPipeError):
        _show_front(found)
        _show_choice(found)
    if options.plot:
        write_plot(lambda ax: plot_formulas(found.model, ax=ax), options.plot)
    if options.json:
        with whole_or_nothing(options.json) as draft:
            draft.write_text(json.dumps(_record(found, options), indent=1) + "\n", "utf-8")


def _show_front(found: Found) -> None:
    print_out(f" {'nodes':>6}  {'train RMSE':>10}  {'validation':>10}  formula")
    last = 0
    for nodes, training, validation, is_chosen, text in found.model.front_.iter_rows():
        if is_chosen or nodes >= SIZE_STEP * last:
            errors = [
                "-" if math.isnan(own) else show_number(own, 4) for own in (training, validation)
            ]
            print_out(
                f"{'*' if is_chosen else ' '}{nodes:>6}  {errors[0]:>10}  {errors[1]:>10}  {text}"
            )
            last = nodes


def _show_choice(found: Found) -> None:
    model, (fitted, held_out) = found.model, map(len, found.split[:2])
    print_out(f"\n{quoted(found.table.target_name, ())} = {model.formula_}\n")
    print_out(
        f"Nodes: {model.n_nodes_}. The search used {model.n_search_rows_:,} rows, and the "
        f"constants were fitted on {fitted:,}."
    )
    if found.rmse is None or found.mean_rmse is None:
        print_out("No rows were held out, so its error on new rows is not measured.")
    else:
        print_out(
            f"RMSE on {held_out:,} held-out rows: {show_number(found.rmse, 4)}, against "
            f"{show_number(found.mean_rmse, 4)} for predicting the mean."
        )
    if shorter := found.shorter:
        error = (
            ""
            if found.shorter_rmse is None
            else f" and a held-out RMSE of {show_number(found.shorter_rmse, 4)}"
        )
        print_out(f"Nearly as good, with {shorter.n_nodes_} nodes{error}: {shorter.formula_}")
    for name, mean in found.fills.items():
        print_out(f"A missing {quoted(name, ())} counts as {mean!r}.")
    if model.timed_out_:
        print_out("The search was stopped by --max-time.")


def _record(found: Found, options: Namespace) -> dict[str, Any]:
    model = found.model
    return {
        "formula_schema": SCHEMA_VERSION,
        "version": VERSION,
        "command": options.command,
        "target": found.table.target_name,
        "formula": model.formula_,
        "nodes": model.n_nodes_,
        "latex": model.to_latex(),
        "python": model.to_source(),
        "fills": found.fills,
        "rows": {
            "searched": model.n_search_rows_,
            "fitted": len(found.split.training),
            "held_out": len(found.split.validation),
        },
        "held_out_rmse": found.rmse,
        "mean_rmse": found.mean_rmse,
        "timed_out": model.timed_out_,
        "front": model.front_.fill_nan(None).to_dicts(),
        "nearly_as_good": found.shorter
        and {
            "formula": found.shorter.formula_,
            "nodes": found.shorter.n_nodes_,
            "held_out_rmse": found.shorter_rmse,
        },
    }
