"""Parsed options as a job's request."""

import sys
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from coresift.files.source import Hints
from coresift.files.writing import check_path, check_standard_output
from coresift.jobs.opening import check_outside
from coresift.jobs.request import Request, Say
from coresift.support.wording import say


def request_of(options: Namespace) -> Request:
    def given(kind: Any) -> dict[str, Any]:
        return {own.name: getattr(options, own.name) for own in fields(kind) if own.name in options}

    shows_progress = sys.stderr.isatty() and not options.quiet
    return Request(**given(Request), hints=Hints(**given(Hints)), shows_progress=shows_progress)


def speaker(options: Namespace) -> Say:
    return (lambda _: None) if options.quiet else say


def check_outputs(
    options: Namespace, suffixes: Mapping[str, tuple[str, ...] | None], inputs: list[Path]
) -> None:
    """Fail before the work starts, rather than after it."""
    check_standard_output(inputs)
    paths = {name: path for name in suffixes if (path := getattr(options, name))}
    for name, path in paths.items():
        check_path(path, suffixes[name], inputs)
        if ".csv" in (suffixes[name] or ()):
            check_outside(path, options.tables)
        if [own.resolve() for own in paths.values()].count(path.resolve()) > 1:
            raise ValueError(f"cannot write {path}: it is named for two outputs")
