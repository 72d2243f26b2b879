"""The command line's grammar. It imports nothing slow."""

import shlex
from argparse import ArgumentParser, BooleanOptionalAction, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path

from coresift import __version__
from coresift.jobs import values
from coresift.jobs.request import Request
from coresift.support.wording import OPTIONS

AddOption = Callable[..., object]
COLUMNS = "columns that are not features"
SCORING, RUNNING = "task loss scoring pos_label", "max_time seed jobs"


def parse(arguments: Sequence[str]) -> Namespace:
    options = _parser().parse_args(arguments)
    options.command = shlex.join(["coresift", *arguments])
    return options


def _parser() -> ArgumentParser:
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
    for usage, add_options, summary, example in [
        (
            "demo",
            _add_demo,
            "shrink a generated table for an SVM, and show what is lost",
            "--report demo.html",
        ),
        (
            "audit TABLE...",
            _add_audit,
            "find the rows and columns that should not be trained on",
            "train.csv --target price --test test.csv --report audit.html",
        ),
        (
            "select TABLE...",
            _add_select,
            "write the rows worth training on, and say what they are worth",
            "houses.csv --target price --keep auto -o kept.csv",
        ),
        (
            "forget FILE KEYS",
            _add_forget,
            "erase rows from the file of --previous, and keep them out for good",
            "history.parquet erased_customers.csv",
        ),
        (
            "compare TABLE...",
            _add_compare,
            "score several methods at several sizes",
            "houses.csv --target price --model svm --keep 500,2000",
        ),
        (
            "tune TABLE...",
            _add_tune,
            "search for a model's best setting, and score it beside the default",
            "houses.csv --target price --model lightgbm",
        ),
        (
            "formula TABLE...",
            _add_formula,
            "find a short formula that predicts a column of numbers",
            "houses.csv --target price --max-nodes 30",
        ),
        (
            "reproduce PAPER",
            _add_reproduce,
            "rerun a paper's experiments, and write its tables and figures",
            "gsgp --datasets keijzer-6 --runs 5",
        ),
    ]:
        name = usage.split()[0]
        command = commands.add_parser(
            name,
            help=summary,
            # Every mistake prints it, so a list of all options would bury the message.
            usage=f"coresift {usage} [--help] [options]",
            description=f"{summary.capitalize()}.\n\nexample:\n  coresift {name} {example}",
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        add_options(command)
    return root


def _group(command: ArgumentParser, title: str, shared: str = "") -> AddOption:
    """It starts with the options of a `Request` that `shared` names."""
    return _add_shared(command.add_argument_group(title).add_argument, shared)


def _add_shared(option: AddOption, names: str) -> AddOption:
    declared = {own.name: own for own in fields(Request)}
    for name in names.split():
        default, grammar = declared[name].default, dict(declared[name].metadata)
        option(
            f"--{OPTIONS.get(name, name).replace('_', '-')}",
            dest=name,
            default=[] if default == () else default,
            **grammar | {"help": grammar["help"].replace("%", "%%")},
        )
    return option


def _add_demo(command: ArgumentParser) -> None:
    option = command.add_argument
    option("--report", type=Path, metavar="FILE.html", help="write the selection's report")
    option("--plot", type=Path, metavar="FILE.png", help="draw score against size, as PNG or SVG")


def _add_audit(command: ArgumentParser) -> None:
    option = _add_table(command, "task")
    option("--no-target", action="store_true", help="there is nothing to predict")
    option(
        "--test", metavar="TEST", help="a test table with the same columns, or all but the target"
    )
    option("-o", "--output", type=Path, metavar="FILE", help="write a table of the rows' findings")
    option("--report", type=Path, metavar="FILE.html", help="write a page with cells and pictures")
    option(
        "--clean",
        type=Path,
        metavar="FILE",
        help="write the table without its copies, its overlap with the test table, and its surest "
        "wrong labels",
    )
    option(
        "--drop",
        type=values.findings_among(values.ROW_FINDINGS),
        metavar="A,B",
        help=f"what --clean leaves out, of {', '.join(values.ROW_FINDINGS)} "
        f"(default: {','.join(values.DROPPED)})",
    )
    option = _group(command, COLUMNS, "ignore")
    option(
        "--group", metavar="COL", help="rows that belong together: look for groups in both tables"
    )
    option("--time", metavar="COL", help="the rows' order in time: look for drift over it")
    _add_outputs(command)(
        "--fail-on",
        type=values.findings_among((*values.FINDINGS, "any")),
        action="extend",
        default=[],
        metavar="A,B",
        help=f"exit with status 3 if one of these is found: {', '.join(values.FINDINGS)}; "
        "or any, for whatever is serious",
    )
    _group(command, "running", "seed jobs")
    _add_file_hints(command)


def _add_select(command: ArgumentParser) -> None:
    option = _add_table(command, "keep model params")
    option(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="where the kept rows go: .csv, .tsv, .parquet, .arrow, .jsonl, .libsvm or .xlsx "
        "(default: CSV on standard output)",
    )
    option("--report", type=Path, metavar="FILE.html", help="write a page with scores and plots")
    choosing = "method tolerance reference_size always_keep whole_groups by distil weighted"
    _group(command, "how rows are chosen", f"{choosing} scale metric")(
        "--no-target",
        action="store_true",
        help="there is nothing to predict: keep rows that resemble the whole table, by default "
        "with the method summary",
    )
    _group(command, COLUMNS, "ignore group time weight_column")
    _group(command, "scoring", f"{SCORING} holdout reselect")
    option = _add_outputs(command)
    option(
        "--explain",
        type=Path,
        metavar="FILE",
        help="write a table of why each row was kept or not, and how doubtful its label is",
    )
    option(
        "--fail-if-worse",
        action="store_true",
        help="exit with status 3 if the kept rows are worse than a random sample",
    )
    _group(command, "running", f"{RUNNING} previous window scheduler")
    _add_file_hints(command)


def _add_forget(command: ArgumentParser) -> None:
    option = command.add_argument
    option("file", type=Path, metavar="FILE", help="the file of --previous")
    option(
        "keys",
        metavar="KEYS",
        help="a table with a header, or - for standard input; a row is erased if it has all the "
        "values of one of this table's rows",
    )
    option("--quiet", action="store_true", help="print only errors")
    _add_file_hints(command)


def _add_compare(command: ArgumentParser) -> None:
    option = _add_table(command, "model params")
    option(
        "--keep",
        type=values.sizes,
        dest="sizes",
        default=[0.02, 0.05, 0.1, 0.25],
        metavar="A,B",
        help="the sizes, as row counts or shares (default: 2%%,5%%,10%%,25%%)",
    )
    option(
        "--methods",
        "--method",
        type=values.methods,
        default=["auto", "representatives"],
        metavar="A,B",
        help="the methods to set beside random samples; 'coresift select --help' lists them "
        "(default: auto,representatives)",
    )
    option("--plot", type=Path, metavar="FILE.png", help="draw score against size, as PNG or SVG")
    _group(command, COLUMNS, "ignore group time")
    option = _group(command, "scoring", SCORING)
    option(
        "--cv",
        type=values.count_from(2),
        default=5,
        metavar="N",
        help="cross-validation folds (default: 5)",
    )
    option(
        "--whole",
        action=BooleanOptionalAction,
        help="score the whole table too (default: if that should take under a minute)",
    )
    option = _add_outputs(command)
    option("-o", "--output", type=Path, metavar="FILE", help="write every fold's scores as a table")
    _group(command, "running", RUNNING)
    _add_file_hints(command)


def _add_tune(command: ArgumentParser) -> None:
    option = _add_table(command, "model")
    option(
        "--trials",
        type=values.count_from(1),
        default=50,
        metavar="N",
        help="the settings to try, most of them cheaply (default: 50)",
    )
    option("--space", type=Path, metavar="FILE.json", help="each parameter's values or range")
    option(
        "--cv",
        type=values.count_from(2),
        metavar="N",
        help="cross-validation folds for the search (default: one held-out fifth)",
    )
    _group(command, COLUMNS, "ignore group time weight_column")
    _group(command, "scoring", SCORING)
    _add_outputs(command)
    _group(command, "running", RUNNING)
    _add_file_hints(command)


def _add_formula(command: ArgumentParser) -> None:
    option = _add_table(command, "holdout")
    option(
        "--max-nodes",
        type=values.count_from(1),
        default=90,
        metavar="N",
        help="the most operators, variables and constants in the formula (default: 90)",
    )
    option(
        "--functions",
        type=values.names,
        metavar="A,B",
        help="what it may use beside +, - and * (default: all of div, pow, square, sqrt, exp, log, "
        "tanh, sin, cos, abs, min, max)",
    )
    option(
        "--effort",
        type=values.positive_number,
        default=1.0,
        metavar="X",
        help="search X times as long (default: 1)",
    )
    option("--plot", type=Path, metavar="FILE.png", help="draw error against size, as PNG or SVG")
    _group(command, COLUMNS, "ignore group time weight_column")
    _add_outputs(command)
    _group(command, "running", RUNNING)
    _add_file_hints(command)


def _add_reproduce(command: ArgumentParser) -> None:
    command.add_argument(
        "paper",
        choices=("gsgp", "evocore"),
        metavar="PAPER",
        help="gsgp (selecting rows for symbolic regression) or evocore (evolving coresets for "
        "classification)",
    )
    option: AddOption = command.add_argument
    option(
        "--datasets",
        type=values.names,
        metavar="A,B",
        help="data sets, by their names in the paper (default: all)",
    )
    option(
        "--methods",
        type=values.names,
        metavar="A,B",
        help="methods, by name or as module:Class (default: all that are built in)",
    )
    option(
        "--runs",
        type=values.count_from(1),
        metavar="N",
        help="runs for gsgp (default: 50), or folds for evocore (default: 10)",
    )
    option(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="read the tables from this folder (default: download them from OpenML)",
    )
    option(
        "--out",
        type=Path,
        metavar="DIR",
        help="the folder for results, from which a rerun resumes (default: results-PAPER)",
    )
    option(
        "--extend",
        action="store_true",
        help="allow more data sets, methods, runs or --removed than the folder was started with",
    )
    option(
        "--figures",
        choices=("png", "svg"),
        default="png",
        help="the figures' format (default: png)",
    )

    option = _group(command, "for gsgp")
    option(
        "--removed",
        type=values.percentages,
        metavar="A,B",
        help="the percentages of rows to remove (default: 1,5,10,15,20,25)",
    )
    option(
        "--space",
        choices=("x", "xy"),
        help="measure distances in the features, or in the features and the target (default: x)",
    )
    option = _group(command, "for evocore")
    option(
        "--max-time",
        type=values.positive_number,
        metavar="SECONDS",
        help="the limit on a search (default: 600)",
    )

    option = _group(command, "running", "seed jobs")
    option("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _add_table(command: ArgumentParser, shared: str) -> AddOption:
    """The command's own common options go after these."""
    command.add_argument(
        "tables",
        nargs="+",
        metavar="TABLE",
        help="a file (CSV, Parquet, Excel and others), a folder or pattern of files that make one "
        "table, a Delta or Iceberg table, an s3:// address, or - for standard input",
    )
    return _add_shared(command.add_argument, f"target {shared}")


def _add_outputs(command: ArgumentParser) -> AddOption:
    option = _group(command, "other output")
    option("--json", type=Path, metavar="FILE", help="write the outcome as JSON, for scripts")
    option("--quiet", action="store_true", help="print no progress or notes, only errors")
    return option


def _add_file_hints(command: ArgumentParser) -> None:
    option = _group(command, "if the file is refused or misread", "drop_missing_target")
    option(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a cell that stands for a missing value, such as unknown; may be repeated",
    )
    option(
        "--not-missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a label that is a real class although it looks missing, such as NA; may be repeated",
    )
    option(
        "--encoding",
        metavar="NAME",
        help="the text's encoding, such as cp1252 or utf-16 (default: utf-8)",
    )
    option(
        "--separator",
        type=values.separator,
        metavar="CHAR",
        help="what stands between cells: a character, or the word tab or space",
    )
    option("--decimal", choices=(".", ","), metavar="CHAR", help="the decimal mark: . or ,")
    option("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    option(
        "--header-rows",
        type=values.count_from(1),
        default=1,
        metavar="N",
        help="the lines that make up the header, such as names above units (default: 1)",
    )
    option(
        "--quotes",
        action=BooleanOptionalAction,
        help="whether quotes enclose cells, rather than being plain characters",
    )
    option(
        "--skip-rows",
        type=values.whole_number,
        default=0,
        metavar="N",
        help="lines to skip above the table",
    )
    option("--sheet", metavar="NAME", help="the sheet to read from a workbook")
    option(
        "--date-order",
        choices=("dmy", "mdy"),
        help="whether 01/02/2024 has its day or its month first",
    )
    option(
        "--time-format",
        metavar="LAYOUT",
        help="how --time is written, in strptime's codes, such as %%b-%%y for Jan-15",
    )
