"""`coresift compare`: size against score for several methods."""

from argparse import Namespace
from contextlib import suppress

import polars as pl

from coresift.cli.plot import check_plot, write_plot
from coresift.cli.request import check_outputs, request_of, speaker
from coresift.files.source import Form
from coresift.files.writing import TABLE_SUFFIXES, write_table
from coresift.jobs.compare import compare_methods
from coresift.jobs.opening import open_source
from coresift.jobs.record import comparison_record, write_json
from coresift.learners.metric import Metric, show_number
from coresift.plots.comparison import plot_comparison
from coresift.selectors.comparison import WHOLE, smallest_size, summarise
from coresift.support.silence import no_standard_output
from coresift.support.standard_output import print_out


def run(options: Namespace) -> None:
    request = request_of(options)
    source = open_source(options.tables, request)
    check_outputs(options, {"output": TABLE_SUFFIXES, "json": None}, source.paths)
    check_plot(options.plot)
    with no_standard_output():
        results, table, model = compare_methods(
            source,
            request,
            options.methods,
            options.sizes,
            options.cv,
            options.whole,
            speaker(options),
        )
    scoring = model.learner.scorer.scoring
    # The reader, such as `head`, may have had enough, but the files are still due.
    with suppress(BrokenPipeError):
        print_out(f"{Metric.of(scoring).label} of {model.name}, over {options.cv} folds:")
        _show(results, scoring)
    if options.plot:
        write_plot(lambda ax: plot_comparison(results, scoring=scoring, ax=ax), options.plot)
    if options.output:
        write_table([results], Form(is_typed=True), options.output)
    if options.json:
        record = comparison_record(results, table, model, request.seed, request.command)
        write_json(record, options.json, table.source.form.origins)


def _show(results: pl.DataFrame, scoring: str) -> None:
    print_out(f"  {'method':<17}{'rows':>9}  {'score':<20}{'select, s':>10}{'fit, s':>9}")
    means = summarise(results).sort("keep", nulls_last=True, maintain_order=True)
    for cell in means.iter_rows(named=True):
        score = f"{Metric.of(scoring).show(cell['score'])} ± {show_number(cell['spread'], 2)}"
        print_out(
            f"  {cell['method']:<17}{cell['size']:>9,}  {score:<20}"
            f"{cell['select_time']:>10.2f}{cell['fit_time']:>9.2f}"
        )
    if WHOLE in results["method"]:
        sizes = [
            f"{size:,} rows for {name}" if size else f"none of these for {name}"
            for name, size in smallest_size(results).items()
        ]
        print_out(f"Smallest size within 1% of the whole table's score: {'; '.join(sizes)}.")
    else:
        print_out("The whole table was left out, so no size is known to match it; --whole adds it.")
