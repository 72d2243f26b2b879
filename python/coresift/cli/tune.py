"""`coresift tune`: a model's best setting for a table."""

from argparse import Namespace
from contextlib import suppress

from coresift.cli.request import check_outputs, request_of, speaker
from coresift.jobs.opening import open_source
from coresift.jobs.record import tuning_record, write_json
from coresift.jobs.tune import Tuned, tune_model
from coresift.support.silence import no_standard_output
from coresift.support.standard_output import print_out


def run(options: Namespace) -> None:
    request = request_of(options)
    source = open_source(options.tables, request)
    check_outputs(options, {"json": None}, [*source.paths, *filter(None, [options.space])])
    with no_standard_output():
        tuned = tune_model(
            source, request, options.trials, options.space, options.cv, speaker(options)
        )
    # The reader, such as `head`, may have had enough, but the file is still due.
    with suppress(BrokenPipeError):
        _show(tuned)
    if options.json:
        write_json(tuning_record(tuned, request.seed, request.command), options.json)


def _show(tuned: Tuned) -> None:
    metric, trials = tuned.model.learner.scorer.metric, len(tuned.search.cv_results_["params"])
    print_out(f"The best setting of {tuned.model.name} in {trials} trials:")
    for name, value in tuned.found.items():
        print_out(f"  {name}={value!r}")
    found, default = metric.show(tuned.found_score), metric.show(tuned.default_score)
    print_out(
        f"On {tuned.held_out:,} held-out rows, its {metric.label} is {found}, "
        f"against {default} for the default setting."
    )
    if tuned.keeps_default:
        print_out("Keep the default setting, which did at least as well.")
    stopped = ", and was stopped early" * tuned.search.timed_out_
    print_out(f"The search took {tuned.seconds:.1f} s with the last fit{stopped}.")
