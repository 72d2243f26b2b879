"""`coresift forget`: erase rows from the file of --previous."""

from argparse import Namespace
from dataclasses import asdict

from coresift.cli.request import request_of, speaker
from coresift.jobs.forget import forget


def run(options: Namespace) -> None:
    erased = forget(options.file, options.keys, **asdict(request_of(options).hints))
    speaker(options)(
        f"Erased {erased:,} stored row{'s' * (erased != 1)} from {options.file}. Later runs leave "
        "out every row with these keys."
    )
