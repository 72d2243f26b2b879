"""`coresift select`: a table in, its kept rows out, and a verdict."""

from argparse import Namespace
from contextlib import ExitStack

from coresift.cli.console import say
from coresift.cli.request import request_of
from coresift.files.writing import write_table
from coresift.jobs.result import Result
from coresift.jobs.select import select_rows
from coresift.support.silence import no_standard_output


def run(options: Namespace) -> None:
    with ExitStack() as muted:

        def write(result: Result) -> None:
            muted.close()
            write_table(result.cells(), result.table.source.form, options.output)
            muted.enter_context(no_standard_output())

        muted.enter_context(no_standard_output())
        select_rows(request_of(options), say, write)
