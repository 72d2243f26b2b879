"""`coresift audit`: the rows and columns that should not be trained on."""

from argparse import Namespace
from dataclasses import replace

from coresift.cli.request import OUTPUTS, check_outputs, request_of, show, speaker
from coresift.files.writing import check_fits, write_results, write_rows
from coresift.jobs.audit.finding import find_all
from coresift.jobs.audit.result import Audit
from coresift.jobs.audit.words import serious_findings
from coresift.jobs.opening import open_source
from coresift.jobs.values import DROPPED

FOUND = 3


def run(options: Namespace) -> int:
    request, say = request_of(options), speaker(options)
    if options.drop and not options.clean:
        raise ValueError("--drop says what --clean leaves out, so it needs --clean FILE")
    if "overlap" in options.fail_on and not options.test:
        raise ValueError("--fail-on overlap needs --test")
    if "drift" in options.fail_on and not (options.test or options.time):
        raise ValueError("--fail-on drift needs --test or --time")
    # A table that comes through a pipe is recognised in the file that would replace it.
    if options.clean and options.clean.is_file():
        request = replace(request, output=options.clean)
    sources = [open_source(own, request) for own in (options.tables, [options.test]) if own[0]]
    source, test = sources[0], sources[1] if options.test else None
    options.tables += [options.test] * bool(test)
    check_outputs(options, OUTPUTS, [path for own in sources for path in own.paths])
    if options.clean:
        check_fits(options.clean, source, 0)
    result = Audit(found := find_all(source, test, request, say))
    show(options, [str(result)])
    if options.clean:
        kept = result.clean_positions(options.drop or DROPPED)
        check_fits(options.clean, source, len(kept))
        write_rows(source, kept, {}, options.clean)
        say(f"Kept {len(kept):,} of {found.tables.size:,} rows: {options.clean}")
    if options.output:
        write_results(result.rows, options.output, found.tables.origins)
        say(f"Findings: {options.output}")
    if options.report:
        result.write_report(options.report)
        say(f"Report: {options.report}")
    if options.json:
        result.write_json(options.json)
    counts = result.counts | {"any": len(serious_findings(found))}
    counts["overlap"] += found.in_known_groups
    return FOUND if any(counts[finding] for finding in options.fail_on) else 0
