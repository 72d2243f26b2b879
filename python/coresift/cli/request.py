"""What the commands share: their options as a job's request, and where their words go."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from coresift.files.lake.listing import check_outside
from coresift.files.source import Hints
from coresift.files.writing import PAGE_SUFFIXES, TABLE_SUFFIXES, check_path, check_standard_output
from coresift.jobs.request import Request, Say
from coresift.support.atomic import is_stream
from coresift.support.extras import require
from coresift.support.standard_output import print_out
from coresift.support.wording import named, say

# Each option that names a file to write, and the endings that its name may have.
OUTPUTS = {
    **dict.fromkeys(["output", "clean", "explain"], TABLE_SUFFIXES),
    "report": PAGE_SUFFIXES,
    "plot": (".png", ".svg"),
    "json": None,
    "previous": None,
}


def request_of(options: Namespace) -> Request:
    def given(kind: Any) -> dict[str, Any]:
        return {own.name: getattr(options, own.name) for own in fields(kind) if own.name in options}

    shows_progress = sys.stderr.isatty() and not options.quiet
    return Request(**given(Request), hints=Hints(**given(Hints)), shows_progress=shows_progress)


def speaker(options: Namespace) -> Say:
    return (lambda _: None) if options.quiet else say


def show(options: Namespace, lines: Iterable[str]) -> None:
    """A command's result, on standard output unless the JSON goes there."""
    path, output = options.json, Path("/dev/stdout")
    is_taken = path and is_stream(path) and output.exists() and path.samefile(output)
    # The reader, such as `head`, may have had enough, but the files are still due.
    with suppress(BrokenPipeError):
        (speaker(options) if is_taken else print_out)("\n".join(lines))


def check_outputs(
    options: Namespace, suffixes: Mapping[str, tuple[str, ...] | None], inputs: list[Path]
) -> list[Path]:
    """Fail before the work starts, rather than after it. It returns those that were named."""
    settings = (str(getattr(options, name, None) or "") for name in ("params", "space"))
    inputs = inputs + [Path(own) for own in settings if own and not own.lstrip().startswith("{")]
    inputs = [path for path in inputs if path.exists()]
    check_standard_output(inputs)
    paths = {name: path for name in suffixes if (path := getattr(options, name, None))}
    for name, path in paths.items():
        if str(path) == "-":
            other = "; for standard output, that is /dev/stdout" * (name == "json")
            raise ValueError(f"{named(name)} needs a file's name{other}")
        check_path(path, suffixes[name], inputs)
        if ".csv" in (suffixes[name] or ()):
            check_outside(path, options.tables)
        if [own.resolve() for own in paths.values()].count(path.resolve()) > 1:
            raise ValueError(f"cannot write {path}: it is named for two outputs")
    if paths.keys() & {"report", "plot"}:
        require("matplotlib", "plot")
    return list(paths.values())
