"""The command line's grammar. It imports nothing slow."""

import shlex
from argparse import ArgumentParser, BooleanOptionalAction, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path

from coresift import __version__
from coresift.cli import values
from coresift.selectors.registry import LISTED

AddOption = Callable[..., object]


def parse(arguments: Sequence[str]) -> Namespace:
    options = _parser().parse_args(arguments)
    options.command = shlex.join(["coresift", *arguments])
    return options


def _parser() -> ArgumentParser:
    # An abbreviation that works today would break when a later release adds a similar option.
    root = ArgumentParser(
        "coresift",
        usage="coresift {demo,select,compare,tune,formula,reproduce} [--help] ...",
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
            "select TABLE...",
            _add_select,
            "write the rows worth training on, and say what they are worth",
            "houses.csv --target price --keep auto -o kept.csv",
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


def _group(command: ArgumentParser, title: str) -> AddOption:
    return command.add_argument_group(title).add_argument


def _add_demo(command: ArgumentParser) -> None:
    option = command.add_argument
    option("--report", type=Path, metavar="FILE.html", help="write the selection's report")
    option("--plot", type=Path, metavar="FILE.png", help="draw score against size, as PNG or SVG")


def _add_select(command: ArgumentParser) -> None:
    option = _add_table_and_target(command)
    option(
        "--keep",
        type=values.size_or_auto,
        metavar="N",
        help="how many rows: a count (500), a share (0.1 or 10%%), or auto for the fewest within "
        "--tolerance of all rows' score (default: 10%%, but 5%% for teacher, distil and "
        "importance, 75%% for smits)",
    )
    _add_model(option)
    option(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="where the kept rows go: .csv, .tsv, .parquet, .arrow, .jsonl, .libsvm or .xlsx "
        "(default: CSV on standard output)",
    )
    option("--report", type=Path, metavar="FILE.html", help="write a page with scores and plots")

    option = _group(command, "how rows are chosen")
    option(
        "--method",
        type=values.method,
        metavar="NAME",
        help=f"{', '.join(LISTED)}, or your own as module:Class (default: auto, which tries "
        "several under --model and takes the best)",
    )
    option(
        "--tolerance",
        type=values.share,
        metavar="SHARE",
        help="for --keep auto: how much higher the model's loss may be (default: 1%%)",
    )
    option(
        "--reference-size",
        type=values.count_from(1),
        metavar="N",
        help="for --keep auto: match the score of N random rows, rather than of all",
    )
    option("--always-keep", metavar="COL", help="keep the rows where this column is 1, true or yes")
    option("--whole-groups", action="store_true", help="keep or drop each --group as one")
    option("--by", metavar="COL", help="keep a row of each value of this column, and report each")
    option(
        "--distil",
        action="store_true",
        help="let the method give the kept rows new targets, and write those as further columns",
    )
    option(
        "--weighted",
        action="store_true",
        help="let the method weight the kept rows, and write the weights as a column",
    )
    option(
        "--no-target",
        action="store_true",
        help="there is nothing to predict: keep rows that resemble the whole table, by default "
        "with the method summary",
    )
    option(
        "--no-scale",
        dest="scale",
        action="store_false",
        help="the features are one vector, such as an embedding: do not scale them one by one",
    )
    option(
        "--metric",
        choices=("euclidean", "cosine"),
        help="the distance between rows, for summary and representatives (default: euclidean)",
    )

    option = _add_columns(command)
    option(
        "--weight-column",
        metavar="COL",
        help="the rows' weights; a weighted method multiplies them by its own, or adds the column",
    )

    option = _add_scoring(command)
    option(
        "--holdout",
        type=values.holdout,
        metavar="N",
        help="rows set aside for the verdict, which compares the kept rows with random ones; 0 "
        "skips it (default: 20%%, at most 20,000)",
    )
    option(
        "--reselect",
        action=BooleanOptionalAction,
        default=True,
        help="with --time or a rare class, select again so that the rows set aside can be kept "
        "too (default: yes)",
    )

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

    option = _add_running(command)
    option(
        "--previous",
        type=Path,
        metavar="FILE",
        help="for a table that grows: select from the earlier batches too, which this file "
        "remembers; it is created or updated",
    )
    option("--scheduler", metavar="ADDRESS", help="read a table's parts on this Dask cluster")
    _add_file_hints(command)


def _add_compare(command: ArgumentParser) -> None:
    option = _add_table_and_target(command)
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
    _add_model(option)
    option("--plot", type=Path, metavar="FILE.png", help="draw score against size, as PNG or SVG")
    _add_columns(command)

    option = _add_scoring(command)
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
    _add_running(command)
    _add_file_hints(command)


def _add_tune(command: ArgumentParser) -> None:
    option = _add_table_and_target(command)
    _add_model(option)
    option(
        "--trials",
        type=values.count_from(1),
        default=50,
        metavar="N",
        help="the most settings to try, most of them cheaply (default: 50)",
    )
    _add_columns(command)("--weight-column", metavar="COL", help="the rows' weights")
    _add_scoring(command)
    _add_outputs(command)
    _add_running(command)
    _add_file_hints(command)


def _add_formula(command: ArgumentParser) -> None:
    option = _add_table_and_target(command, "the column to predict (default: the last)")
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
    option(
        "--holdout",
        type=values.holdout,
        metavar="N",
        help="rows set aside to measure the error; 0 fits all (default: 20%%, at most 10,000)",
    )
    option("--plot", type=Path, metavar="FILE.png", help="draw error against size, as PNG or SVG")
    _add_columns(command)("--weight-column", metavar="COL", help="the rows' weights")
    _add_outputs(command)
    _add_running(command)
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

    option = _group(command, "running")
    _add_seed_and_jobs(option)
    option("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _add_table_and_target(
    command: ArgumentParser,
    target_help: str = "the column to predict (default: the last); repeat it for several",
) -> AddOption:
    """The command's own common options go after these."""
    option = command.add_argument
    option(
        "tables",
        nargs="+",
        metavar="TABLE",
        help="a file (CSV, Parquet, Excel and others), a folder or pattern of files that make one "
        "table, a Delta or Iceberg table, an s3:// address, or - for standard input",
    )
    option("--target", action="append", default=[], metavar="COL", help=target_help)
    return option


def _add_model(option: AddOption) -> None:
    option(
        "--model",
        metavar="NAME",
        help="the model that you will train: lightgbm, xgboost, catboost, boosting, forest, "
        "mlp, gp, logistic, ridge, knn, svm, gsgp, formula, or your own as module:Class (default: "
        "forest, boosting for a large table, or the one that the method is built around)",
    )


def _add_columns(command: ArgumentParser) -> AddOption:
    option = _group(command, "columns that are not features")
    option(
        "--ignore",
        action="append",
        default=[],
        metavar="COL",
        help="a column that should play no part, such as an identifier; may be repeated",
    )
    option(
        "--group",
        metavar="COL",
        help="rows that belong together, such as a patient's: score on groups not trained on",
    )
    option("--time", metavar="COL", help="the rows' order in time: score on the latest rows")
    return option


def _add_scoring(command: ArgumentParser) -> AddOption:
    option = _group(command, "scoring")
    option(
        "--task",
        choices=("auto", "classification", "regression"),
        default="auto",
        help="what kind of target it is (default: auto, which reads text, or up to 20 distinct "
        "whole numbers, as classes)",
    )
    option(
        "--loss",
        help="a ready-made booster's loss: absolute, huber:1, quantile:0.9, poisson, gamma or "
        "tweedie:1.5",
    )
    option(
        "--scoring",
        metavar="NAME",
        help="a scikit-learn scorer, such as r2 or roc_auc (default: RMSE for numbers, weighted F1 "
        "for classes; select and tune use log loss if a class is rare)",
    )
    option(
        "--positive",
        dest="pos_label",
        metavar="LABEL",
        help="the class that a two-class score is about (default: 1, or else the rarer)",
    )
    return option


def _add_outputs(command: ArgumentParser) -> AddOption:
    option = _group(command, "other output")
    option("--json", type=Path, metavar="FILE", help="write the outcome as JSON, for scripts")
    option("--quiet", action="store_true", help="print no progress or notes, only errors")
    return option


def _add_running(command: ArgumentParser) -> AddOption:
    option = _group(command, "running")
    option(
        "--max-time",
        type=values.positive_number,
        metavar="SECONDS",
        help="stop a search after about this long",
    )
    _add_seed_and_jobs(option)
    return option


def _add_seed_and_jobs(option: AddOption) -> None:
    option(
        "--seed",
        type=values.whole_number,
        default=0,
        metavar="N",
        help="the same seed gives the same result (default: 0)",
    )
    option("--jobs", type=values.cores, metavar="N", help="cores to use (default: all)")


def _add_file_hints(command: ArgumentParser) -> None:
    option = _group(command, "if the file is refused or misread")
    option("--drop-missing-target", action="store_true", help="leave out rows with no target")
    option(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a cell that stands for a missing value, such as unknown; may be repeated",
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
