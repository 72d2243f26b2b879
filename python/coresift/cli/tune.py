"""`coresift tune`: a model's best setting for a table."""

from argparse import Namespace
from collections.abc import Iterator

from coresift.cli.request import OUTPUTS, check_outputs, request_of, show, speaker
from coresift.jobs.opening import open_source
from coresift.jobs.record import tuning_record, write_json
from coresift.jobs.tune import Tuned, tune_model
from coresift.support.silence import no_standard_output


def run(options: Namespace) -> None:
    request = request_of(options)
    source = open_source(options.tables, request)
    check_outputs(options, OUTPUTS, source.paths)
    with no_standard_output():
        tuned = tune_model(
            source, request, options.trials, options.space, options.cv, speaker(options)
        )
    show(options, _lines(tuned))
    if options.json:
        write_json(
            tuning_record(tuned, request.seed, request.command), options.json, source.form.origins
        )


def _lines(tuned: Tuned) -> Iterator[str]:
    metric, trials = tuned.model.learner.scorer.metric, len(tuned.search.cv_results_["params"])
    yield f"The best setting of {tuned.model.name} in {trials} trials:"
    for name, value in tuned.found.items():
        yield f"  {name}={value!r}"
    found, default = metric.show(tuned.found_score), metric.show(tuned.default_score)
    yield (
        f"On {tuned.held_out:,} held-out rows, its {metric.label} is {found}, "
        f"against {default} for the default setting."
    )
    if tuned.keeps_default:
        yield "Keep the default setting, which did at least as well."
    stopped = ", and was stopped early" * tuned.search.timed_out_
    yield f"The search took {tuned.seconds:.1f} s with the last fit{stopped}."
