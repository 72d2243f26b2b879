"""`coresift formula`: a short formula that predicts a column."""

import math
from argparse import Namespace
from collections.abc import Iterator

from coresift.cli.plot import write_plot
from coresift.cli.request import OUTPUTS, check_outputs, request_of, show, speaker
from coresift.jobs.formula import Formula, find_formula
from coresift.jobs.opening import open_source
from coresift.jobs.record import formula_record, write_json
from coresift.learners.metric import show_number
from coresift.plots.formula import plot_formulas
from coresift.symbolic.names import quoted

# A line of the front is printed if it is this much longer than the last one printed.
SIZE_STEP = 1.25


def run(options: Namespace) -> None:
    request = request_of(options)
    source = open_source(options.tables, request)
    check_outputs(options, OUTPUTS, source.paths)
    settings = {name: getattr(options, name) for name in ("max_nodes", "functions", "effort")}
    found = find_formula(source, request, settings, speaker(options))
    show(options, [*_front(found), *_choice(found)])
    if options.plot:
        write_plot(lambda ax: plot_formulas(found.model, ax=ax), options.plot)
    if options.json:
        write_json(formula_record(found, request), options.json, source.form.origins)


def _error(rmse: float) -> str:
    return "-" if math.isnan(rmse) else show_number(rmse, 4)


def _front(found: Formula) -> Iterator[str]:
    yield f" {'nodes':>6}  {'train RMSE':>10}  {'validation':>10}  formula"
    last = 0
    for nodes, training, validation, is_chosen, text in found.model.front_.iter_rows():
        if is_chosen or nodes >= SIZE_STEP * last:
            mark, last = "*" if is_chosen else " ", nodes
            yield f"{mark}{nodes:>6}  {_error(training):>10}  {_error(validation):>10}  {text}"


def _choice(found: Formula) -> Iterator[str]:
    model, (fitted, held_out) = found.model, map(len, found.split[:2])
    yield f"\n{quoted(found.table.target_name, ())} = {model.formula_}\n"
    yield (
        f"Nodes: {model.n_nodes_}. The search used {model.n_search_rows_:,} rows, and the "
        f"constants were fitted on {fitted:,}."
    )
    if math.isnan(found.rmse):
        yield "No rows were held out, so its error on new rows is not measured."
    else:
        yield (
            f"RMSE on {held_out:,} held-out rows: {_error(found.rmse)}, against "
            f"{_error(found.mean_rmse)} for predicting the mean."
        )
    if shorter := found.shorter:
        error = f" and a held-out RMSE of {_error(found.shorter_rmse)}" * (found.shorter_rmse >= 0)
        yield f"Nearly as good, with {shorter.n_nodes_} nodes{error}: {shorter.formula_}"
    for name, mean in found.fills.items():
        yield f"A missing {quoted(name, ())} counts as {mean!r}."
    if model.timed_out_:
        yield "The search was stopped by --max-time."
