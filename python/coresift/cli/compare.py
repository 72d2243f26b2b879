"""`coresift compare`: size against score for several methods."""

from argparse import Namespace
from collections.abc import Iterator

import polars as pl

from coresift.cli.plot import write_plot
from coresift.cli.request import OUTPUTS, check_outputs, request_of, show, speaker
from coresift.files.writing import write_results
from coresift.jobs.compare import compare_methods
from coresift.jobs.opening import open_source
from coresift.jobs.record import comparison_record, write_json
from coresift.learners.metric import Metric, show_number
from coresift.plots.comparison import plot_comparison
from coresift.selectors.comparison import WHOLE, smallest_size, summarise
from coresift.support.silence import no_standard_output


def run(options: Namespace) -> None:
    request = request_of(options)
    source = open_source(options.tables, request)
    check_outputs(options, OUTPUTS, source.paths)
    settings = {name: getattr(options, name) for name in ("methods", "sizes", "cv", "whole")}
    with no_standard_output():
        results, table, model = compare_methods(source, request, speaker(options), **settings)
    metric = Metric.of(scoring := model.learner.scorer.scoring)
    heading = f"{metric.label} of {model.name}, over {options.cv} folds:"
    show(options, [heading, *_lines(results, metric)])
    if options.plot:
        write_plot(lambda ax: plot_comparison(results, scoring=scoring, ax=ax), options.plot)
    if options.output:
        write_results(results, options.output, [])
    if options.json:
        record = comparison_record(results, table, model, request)
        write_json(record, options.json, source.form.origins)


def _lines(results: pl.DataFrame, metric: Metric) -> Iterator[str]:
    yield f"  {'method':<17}{'rows':>9}  {'score':<20}{'select, s':>10}{'fit, s':>9}"
    means = summarise(results).sort("keep", nulls_last=True, maintain_order=True)
    for cell in means.iter_rows(named=True):
        score = f"{metric.show(cell['score'])} ± {show_number(cell['spread'], 2)}"
        times = f"{cell['select_time']:>10.2f}{cell['fit_time']:>9.2f}"
        yield f"  {cell['method']:<17}{cell['size']:>9,}  {score:<20}{times}"
    if WHOLE in results["method"]:
        sizes = [
            f"{size:,} rows for {name}" if size else f"none of these for {name}"
            for name, size in smallest_size(results).items()
        ]
        yield f"Smallest size within 1% of the whole table's score: {'; '.join(sizes)}."
    else:
        yield "The whole table was left out, so no size is known to match it; --whole adds it."
