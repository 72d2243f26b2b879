"""The command line's grammar. It imports nothing slow."""

import shlex
from argparse import ArgumentParser, BooleanOptionalAction, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from coresift import __version__
from coresift.jobs import values
from coresift.jobs.request import Request
from coresift.support.wording import OPTIONS

AddOption = Callable[..., None]
COLUMNS = "columns that are not features"
SCORING, RUNNING = "task loss scoring pos_label", "max_time seed jobs"
# An option's value is read by what the help calls it, unless the option names a `type`.
READERS = {
    **dict.fromkeys(["DIR", "FILE", "FILE.html", "FILE.json", "FILE.png"], Path),
    **dict.fromkeys(["SECONDS", "X"], values.positive_number),
    "A,B": values.names,
    "N": values.count_from(1),
}


def parse(arguments: Sequence[str]) -> Namespace:
    # An abbreviation that works today would break when a later release adds a similar option.
    root = ArgumentParser(
        "coresift",
        usage="coresift {demo,audit,select,forget,compare,tune,formula,reproduce} [--help] ...",
        description="Finds the rows of a table that are worth training on.",
        epilog="Start with 'coresift demo'. 'coresift COMMAND --help' lists a command's options.",
        allow_abbrev=False,
    )
    root.add_argument("--version", action="version", version=f"coresift {__version__}")
    commands = root.add_subparsers(
        title="commands", dest="job", metavar="COMMAND", required=True, prog="coresift"
    )
    for add in (_demo, _audit, _select, _forget, _compare, _tune, _formula, _reproduce):
        add(commands)
    options = root.parse_args(arguments)
    options.command = shlex.join(["coresift", *arguments])
    return options


def _command(commands: Any, usage: str, summary: str, example: str) -> ArgumentParser:
    name = usage.split()[0]
    return commands.add_parser(
        name,
        help=summary,
        # Every mistake prints it, so a list of all options would bury the message.
        usage=f"coresift {usage} [--help] [options]",
        description=f"{summary.capitalize()}.\n\nexample:\n  coresift {name} {example}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def _add(group: Any, usage: str, meaning: str, **grammar: Any) -> None:
    """`usage` is as the help shows it: "--quiet", "-o --output FILE" or "--space {x,xy}"."""
    *names, value = usage.split()
    if value.startswith("-"):
        names, shape = [*names, value], dict[str, Any](action="store_true")
    elif value.startswith("{"):
        shape = {"choices": value.strip("{}").split(",")}
    else:
        shape = {"metavar": value, "type": READERS.get(value)}
    group.add_argument(*names, help=meaning.replace("%", "%%"), **shape | grammar)


def _group(command: ArgumentParser, title: str = "", shared: str = "") -> AddOption:
    """It starts with the options of a `Request` that `shared` names."""
    option = partial(_add, command.add_argument_group(title) if title else command)
    declared = {own.name: own for own in fields(Request)}
    for name in shared.split():
        default, grammar = declared[name].default, dict(declared[name].metadata)
        usage = f"--{OPTIONS.get(name, name).replace('_', '-')} {grammar.pop('value')}"
        option(usage, dest=name, default=[] if default == () else default, **grammar)
    return option


def _demo(commands: Any) -> None:
    summary = "shrink a generated table for an SVM, and show what is lost"
    option = _group(_command(commands, "demo", summary, "--report demo.html"))
    option("--report FILE.html", "write the selection's report")
    _add_plot(option, "score")


def _audit(commands: Any) -> None:
    summary = "find the rows and columns that should not be trained on"
    example = "train.csv --target price --test test.csv --report audit.html"
    option = _add_table(command := _command(commands, "audit TABLE...", summary, example), "task")
    option("--no-target", "there is nothing to predict")
    option("--test TEST", "a test table with the same columns, or all but the target")
    option("-o --output FILE", "write a table of the rows' findings")
    option("--report FILE.html", "write a page with cells and pictures")
    option(
        "--clean FILE",
        "write the table without its copies, its overlap with the test table, and its surest "
        "wrong labels",
    )
    option(
        "--drop A,B",
        f"what --clean leaves out, of {', '.join(values.ROW_FINDINGS)} "
        f"(default: {','.join(values.DROPPED)})",
        type=values.findings_among(values.ROW_FINDINGS),
    )
    option = _group(command, COLUMNS, "ignore")
    option("--group COL", "rows that belong together: look for groups in both tables")
    option("--time COL", "the rows' order in time: look for drift over it")
    _add_outputs(command)(
        "--fail-on A,B",
        f"exit with status 3 if one of these is found: {', '.join(values.FINDINGS)}; "
        "or any, for whatever is serious",
        type=values.findings_among((*values.FINDINGS, "any")),
        action="extend",
        default=[],
    )
    _group(command, "running", "seed jobs")
    _add_file_hints(command)


def _select(commands: Any) -> None:
    summary = "write the rows worth training on, and say what they are worth"
    example = "houses.csv --target price --keep auto -o kept.csv"
    command = _command(commands, "select TABLE...", summary, example)
    option = _add_table(command, "keep model params")
    option(
        "-o --output FILE",
        "where the kept rows go: .csv, .tsv, .parquet, .arrow, .jsonl, .libsvm or .xlsx "
        "(default: CSV on standard output)",
    )
    option("--report FILE.html", "write a page with scores and plots")
    choosing = "method tolerance reference_size always_keep whole_groups by distil weighted"
    _group(command, "how rows are chosen", f"{choosing} scale metric")(
        "--no-target",
        "there is nothing to predict: keep rows that resemble the whole table, by default with "
        "the method summary",
    )
    _group(command, COLUMNS, "ignore group time weight_column")
    _group(command, "scoring", f"{SCORING} holdout reselect")
    option = _add_outputs(command)
    option(
        "--explain FILE",
        "write a table of why each row was kept or not, and how doubtful its label is",
    )
    option("--fail-if-worse", "exit with status 3 if the kept rows are worse than a random sample")
    _group(command, "running", f"{RUNNING} previous window scheduler")
    _add_file_hints(command)


def _forget(commands: Any) -> None:
    summary = "erase rows from the file of --previous, and keep them out for good"
    example = "history.parquet erased_customers.csv"
    option = _group(command := _command(commands, "forget FILE KEYS", summary, example))
    option("file FILE", "the file of --previous")
    option(
        "keys KEYS",
        "a table with a header, or - for standard input; a row is erased if it has all the values "
        "of one of this table's rows",
    )
    option("--quiet", "print only errors")
    _add_file_hints(command)


def _compare(commands: Any) -> None:
    summary = "score several methods at several sizes"
    example = "houses.csv --target price --model svm --keep 500,2000"
    command = _command(commands, "compare TABLE...", summary, example)
    option = _add_table(command, "model params")
    option(
        "--keep A,B",
        "the sizes, as row counts or shares (default: 2%,5%,10%,25%)",
        type=values.sizes,
        dest="sizes",
        default=[0.02, 0.05, 0.1, 0.25],
    )
    option(
        "--methods --method A,B",
        "the methods to set beside random samples; 'coresift select --help' lists them "
        "(default: auto,representatives)",
        type=values.methods,
        default=["auto", "representatives"],
    )
    _add_plot(option, "score")
    _group(command, COLUMNS, "ignore group time")
    option = _group(command, "scoring", SCORING)
    option("--cv N", "cross-validation folds (default: 5)", type=values.count_from(2), default=5)
    option(
        "--whole",
        "score the whole table too (default: if that should take under a minute)",
        action=BooleanOptionalAction,
    )
    _add_outputs(command)("-o --output FILE", "write every fold's scores as a table")
    _group(command, "running", RUNNING)
    _add_file_hints(command)


def _tune(commands: Any) -> None:
    summary = "search for a model's best setting, and score it beside the default"
    example = "houses.csv --target price --model lightgbm"
    option = _add_table(command := _command(commands, "tune TABLE...", summary, example), "model")
    option("--trials N", "the settings to try, most of them cheaply (default: 50)", default=50)
    option("--space FILE.json", "each parameter's values or range")
    option(
        "--cv N",
        "cross-validation folds for the search (default: one held-out fifth)",
        type=values.count_from(2),
    )
    _group(command, COLUMNS, "ignore group time weight_column")
    _group(command, "scoring", SCORING)
    _add_outputs(command)
    _group(command, "running", RUNNING)
    _add_file_hints(command)


def _formula(commands: Any) -> None:
    summary = "find a short formula that predicts a column of numbers"
    example = "houses.csv --target price --max-nodes 30"
    command = _command(commands, "formula TABLE...", summary, example)
    option = _add_table(command, "holdout")
    option(
        "--max-nodes N",
        "the most operators, variables and constants in the formula (default: 90)",
        default=90,
    )
    option(
        "--functions A,B",
        "what it may use beside +, - and * (default: all of div, pow, square, sqrt, exp, log, "
        "tanh, sin, cos, abs, min, max)",
    )
    option("--effort X", "search X times as long (default: 1)", default=1.0)
    _add_plot(option, "error")
    _group(command, COLUMNS, "ignore group time weight_column")
    _add_outputs(command)
    _group(command, "running", RUNNING)
    _add_file_hints(command)


def _reproduce(commands: Any) -> None:
    summary = "rerun a paper's experiments, and write its tables and figures"
    example = "gsgp --datasets keijzer-6 --runs 5"
    option = _group(command := _command(commands, "reproduce PAPER", summary, example))
    option(
        "paper PAPER",
        "gsgp (selecting rows for symbolic regression) or evocore (evolving coresets for "
        "classification)",
        choices=("gsgp", "evocore"),
    )
    option("--datasets A,B", "data sets, by their names in the paper (default: all)")
    option("--methods A,B", "methods, by name or as module:Class (default: all that are built in)")
    option("--runs N", "runs for gsgp (default: 50), or folds for evocore (default: 10)")
    option(
        "--data-dir DIR", "read the tables from this folder (default: download them from OpenML)"
    )
    option(
        "--out DIR", "the folder for results, from which a rerun resumes (default: results-PAPER)"
    )
    option(
        "--extend",
        "allow more data sets, methods, runs or --removed than the folder was started with",
    )
    option("--figures {png,svg}", "the figures' format (default: png)", default="png")
    option = _group(command, "for gsgp")
    option(
        "--removed A,B",
        "the percentages of rows to remove (default: 1,5,10,15,20,25)",
        type=values.percentages,
    )
    option(
        "--space {x,xy}",
        "measure distances in the features, or in the features and the target (default: x)",
    )
    _group(command, "for evocore")("--max-time SECONDS", "the limit on a search (default: 600)")
    _group(command, "running", "seed jobs")("--scheduler ADDRESS", "run on this Dask cluster")


def _add_table(command: ArgumentParser, shared: str) -> AddOption:
    """The command's own common options go after these."""
    _group(command)(
        "tables TABLE",
        "a file (CSV, Parquet, Excel and others), a folder or pattern of files that make one "
        "table, a Delta or Iceberg table, an s3:// address, or - for standard input",
        nargs="+",
    )
    return _group(command, shared=f"target {shared}")


def _add_plot(option: AddOption, measure: str) -> None:
    option("--plot FILE.png", f"draw {measure} against size, as PNG or SVG")


def _add_outputs(command: ArgumentParser) -> AddOption:
    option = _group(command, "other output")
    option("--json FILE", "write the outcome as JSON, for scripts")
    option("--quiet", "print no progress or notes, only errors")
    return option


def _add_file_hints(command: ArgumentParser) -> None:
    option = _group(command, "if the file is refused or misread", "drop_missing_target")
    repeatable = partial(option, action="append", default=[])
    yes_or_no = partial(option, action=BooleanOptionalAction)
    repeatable(
        "--missing TEXT", "a cell that stands for a missing value, such as unknown; may be repeated"
    )
    repeatable(
        "--not-missing TEXT",
        "a label that is a real class although it looks missing, such as NA; may be repeated",
    )
    option("--encoding NAME", "the text's encoding, such as cp1252 or utf-16 (default: utf-8)")
    option(
        "--separator CHAR",
        "what stands between cells: a character, or the word tab or space",
        type=values.separator,
    )
    option("--decimal CHAR", "the decimal mark: . or ,", choices=(".", ","))
    yes_or_no("--header", "whether the first row names the columns")
    option(
        "--header-rows N",
        "the lines that make up the header, such as names above units (default: 1)",
        default=1,
    )
    yes_or_no("--quotes", "whether quotes enclose cells, rather than being plain characters")
    option("--skip-rows N", "lines to skip above the table", type=values.whole_number, default=0)
    option("--sheet NAME", "the sheet to read from a workbook")
    option("--date-order {dmy,mdy}", "whether 01/02/2024 has its day or its month first")
    option(
        "--time-format LAYOUT",
        "how --time is written, in strptime's codes, such as %b-%y for Jan-15",
    )
