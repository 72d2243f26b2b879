"""The quickest selections, for tests of what is read and written."""

import json

from coresift.cli import main
from coresift.files.reading import TableFile
from coresift.files.source import Hints

QUICK = ["--method", "random", "--holdout", "0", "--jobs", "1"]


def select(source, output, *options, keep="50%"):
    """The outcome's JSON."""
    record = output.with_name("outcome.json")
    arguments = [source, "-o", output, "--keep", keep, "--json", record, *QUICK, *options]
    assert main(["select", *map(str, arguments)]) == 0
    return json.loads(record.read_text())


def refusal(capsys, *arguments):
    assert main(["select", *QUICK, *map(str, arguments)]) == 2
    return capsys.readouterr().err.splitlines()[-1]


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def values(path, **hints):
    table = TableFile(path, Hints(**hints))
    return table.values(table.schema.names())
