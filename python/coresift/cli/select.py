"""`coresift select`: a table in, its kept rows out, and a verdict."""

from argparse import Namespace
from contextlib import ExitStack

from coresift.cli.request import OUTPUTS, check_outputs, request_of, speaker
from coresift.files.writing import OUTPUT_SUFFIXES, write_results
from coresift.jobs.opening import open_source
from coresift.jobs.output import check_output, write_kept
from coresift.jobs.plan import Plan
from coresift.jobs.previous import check_not_earlier
from coresift.jobs.run import Run, check_explainable
from coresift.jobs.select import select_rows
from coresift.support.atomic import is_stream
from coresift.support.silence import no_standard_output

WORSE = 3


def run(options: Namespace) -> int:
    request, say = request_of(options), speaker(options)
    source = open_source(options.tables, request)
    outputs = check_outputs(options, OUTPUTS | {"output": OUTPUT_SUFFIXES}, source.paths)

    def check(plan: Plan) -> None:
        for path in outputs:
            check_not_earlier(path, plan.table.source, request)
        check_output(plan, options.output)
        if options.explain:
            check_explainable(plan)
        if options.fail_if_worse and plan.why_no_verdict:
            raise ValueError(f"--fail-if-worse needs a verdict, but {plan.why_no_verdict}")

    with ExitStack() as muted:

        def write(own: Run) -> None:
            if options.output and not is_stream(options.output):
                write_kept(own, options.output)
                return
            # A model that is being fitted might print among the rows.
            own.plan.study.memory.tasks.finish()
            muted.close()
            try:
                write_kept(own, options.output)
            except BrokenPipeError:
                # The reader, such as `head`, has had enough, but the other outputs are still due.
                if not (options.json or options.explain or options.report or options.fail_if_worse):
                    raise
            muted.enter_context(no_standard_output())

        muted.enter_context(no_standard_output())
        result = select_rows(source, request, say, check, write)
        if options.explain:
            origins = source.form.origins + [str(options.previous)] * bool(options.previous)
            write_results(result.explain(), options.explain, origins)
            say(f"Explanation: {options.explain}")
        if options.report:
            result.write_report(options.report)
            say(f"Report: {options.report}")
    # No longer muted, since the path may be standard output's.
    if options.json:
        result.write_json(options.json)
    is_worse = result.verdict is not None and result.verdict.outcome == "worse"
    return WORSE if options.fail_if_worse and is_worse else 0
