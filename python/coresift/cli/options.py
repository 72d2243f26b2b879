"""The command line's grammar. It imports nothing slow."""

import argparse
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from coresift import __version__
from coresift.selectors.registry import LISTED


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    options = _parser().parse_args(arguments)
    options.command = shlex.join(["coresift", *arguments])
    return options


def _parser() -> argparse.ArgumentParser:
    # An abbreviation that works today would break when a later release adds a similar option.
    root = argparse.ArgumentParser(
        "coresift",
        description="Finds the rows of a table that are worth training on.",
        allow_abbrev=False,
    )
    root.add_argument("--version", action="version", version=f"coresift {__version__}")
    commands = root.add_subparsers(dest="job", metavar="command", required=True)
    for name, add_options, summary in [
        ("demo", _add_demo, "shrink a table that scikit-learn ships, and show what is lost"),
        ("select", _add_select, "write the rows of a table that are worth training on"),
        ("compare", _add_compare, "show size against score for several methods"),
        ("formula", _add_formula, "find a short formula that predicts a column"),
        ("reproduce", _add_reproduce, "rerun a paper's experiments"),
    ]:
        add_options(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    return root


def _add_demo(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--report", type=Path, metavar="FILE.html", help="write the selection's report"
    )
    command.add_argument("--plot", type=Path, metavar="FILE.png", help="draw size against score")


def _add_select(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option(
        "--keep",
        type=lambda text: text if text == "auto" else _size(text),
        metavar="N",
        help="auto, 500, 0.1 or 10%% (default: 10%%; teacher and importance 5%%; smits 75%%)",
    )
    option(
        "--tolerance",
        type=_share,
        metavar="T",
        help="for auto: how much higher the loss may be (default: 1%%)",
    )
    option(
        "--reference-size",
        type=int,
        metavar="N",
        help="for auto: compare with N random rows, not with all",
    )
    option(
        "--method",
        type=_method,
        metavar="M",
        help=f"{', '.join(LISTED)} or module:Class (default: auto, a race under --model; or "
        "summary, with --no-target)",
    )
    option("--no-target", action="store_true", help="keep rows that stand for the whole table")
    option(
        "--no-scale",
        dest="scale",
        action="store_false",
        help="the features are one vector, such as an embedding: do not scale them one by one",
    )
    option(
        "--metric",
        choices=("euclidean", "cosine"),
        help="the distance between rows, for methods that measure it (default: euclidean)",
    )
    option(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help=".csv, .tsv, .parquet, .arrow, .jsonl, .libsvm or .xlsx (default: CSV on stdout)",
    )
    option("--report", type=Path, metavar="FILE.html", help="write the verdict and plots as a page")
    option(
        "--explain",
        type=Path,
        metavar="FILE",
        help="write why each row was kept, and its label's doubt",
    )
    option(
        "--fail-if-worse",
        action="store_true",
        help="exit with 3 if the rows are worse than a random sample",
    )
    option(
        "--holdout",
        type=_holdout,
        metavar="N",
        help="rows set aside for the verdict; 0 skips it (default: a fifth, at most 10,000)",
    )
    option(
        "--weight-column",
        metavar="COL",
        help="row weights, which a weighted method multiplies by its own or adds",
    )
    option("--weighted", action="store_true", help="allow rows with weights, and add their column")
    option("--always-keep", metavar="COL", help="keep the rows where this column is 1, true or yes")
    option(
        "--reselect",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="with --time or a rare class, select again with the held-out rows (default: yes)",
    )
    option(
        "--previous",
        type=Path,
        metavar="FILE",
        help="select from the earlier batches too, which this file remembers; it is updated",
    )
    option("--scheduler", metavar="ADDRESS", help="read the parts on this Dask scheduler")
    _add_problem(command)


def _add_compare(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option(
        "--keep",
        type=_sizes,
        dest="sizes",
        default=[0.02, 0.05, 0.1, 0.25],
        metavar="A,B",
        help="sizes, as in select (default: 2%%,5%%,10%%,25%%)",
    )
    option(
        "--methods",
        "--method",
        type=_methods,
        default=["auto", "representatives"],
        metavar="A,B",
        help="as in select (default: auto,representatives)",
    )
    option("--cv", type=int, default=5, metavar="N", help="folds (default: 5)")
    option(
        "--whole",
        action=argparse.BooleanOptionalAction,
        help="fit the whole table too (default: if that should take under a minute)",
    )
    option("-o", "--output", type=Path, metavar="OUT", help="write every fold's results as a table")
    option("--plot", type=Path, metavar="FILE.png", help="draw size against score, as PNG or SVG")
    _add_problem(command)


def _add_formula(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option(
        "--max-nodes",
        type=int,
        default=90,
        metavar="N",
        help="the most operators, variables and constants (default: 90)",
    )
    option(
        "--functions",
        type=_names,
        metavar="A,B",
        help="beside +, - and * (default: div,pow,square,sqrt,exp,log,tanh,sin,cos,abs,min,max)",
    )
    option("--effort", type=float, default=1.0, metavar="X", help="search X times as long")
    option(
        "--holdout",
        type=_holdout,
        metavar="N",
        help="rows set aside to measure the error; 0 fits all (default: a fifth, at most 10,000)",
    )
    option("--weight-column", metavar="COL", help="row weights")
    option("--plot", type=Path, metavar="FILE.png", help="draw size against error, as PNG or SVG")
    _add_problem(command, has_model=False)


def _add_problem(command: argparse.ArgumentParser, has_model: bool = True) -> None:
    command.add_argument(
        "tables",
        nargs="+",
        metavar="TABLE",
        help="a file, a folder or pattern of parts, an s3:// address, or - for standard input",
    )
    command.add_argument("--json", type=Path, metavar="FILE", help="write the outcome for scripts")
    command.add_argument("--quiet", action="store_true", help="print only errors on standard error")
    option = command.add_argument_group("the table and the model").add_argument
    option(
        "--target",
        action="append",
        default=[],
        metavar="COL",
        help="the column to predict (default: the last); repeat it for several",
    )
    if has_model:
        _add_model(option)
    option(
        "--ignore",
        action="append",
        default=[],
        metavar="COL",
        help="a column that is not a feature; may be repeated",
    )
    option("--group", metavar="COL", help="hold out whole groups of this column, such as patients")
    option("--time", metavar="COL", help="hold out the latest rows by this column")
    option("--drop-missing-target", action="store_true", help="leave out rows with no target")
    option("--max-time", type=float, metavar="S", help="stop a search after about S seconds")
    _add_running(option)
    option = command.add_argument_group("where a file leaves doubt").add_argument
    option("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    option("--separator", type=_separator, metavar="C", help="a character, tab or space")
    option("--decimal", choices=(".", ","), metavar="C", help="the decimal mark: . or ,")
    option("--header", action=argparse.BooleanOptionalAction, help="whether the columns have names")
    option("--skip-rows", type=_whole_number, default=0, metavar="N", help="lines above the table")
    option("--sheet", metavar="NAME", help="a workbook's sheet")
    option("--date-order", choices=("dmy", "mdy"), help="for dates such as 01/02/2024")
    option(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a cell that stands for a missing value, such as unknown; may be repeated",
    )


def _add_model(option: Callable[..., object]) -> None:
    option(
        "--task",
        choices=("auto", "classification", "regression"),
        default="auto",
        help="default: auto, which reads text, or up to 20 distinct whole numbers, as classes",
    )
    option(
        "--model",
        metavar="M",
        help="lightgbm, xgboost, boosting, forest, logistic, ridge, knn, svm, gsgp, formula or "
        "module:Class (default: forest, boosting for a large table, or the one that the "
        "method is built around)",
    )
    option("--scoring", metavar="S", help="a scikit-learn scorer (default: RMSE, F1 or log loss)")
    option(
        "--positive",
        dest="pos_label",
        metavar="LABEL",
        help="the class that a two-class score is about (default: 1, or else the rarer)",
    )


def _add_running(option: Callable[..., object]) -> None:
    option("--seed", type=_whole_number, default=0, metavar="N", help="default: 0")
    option("--jobs", type=int, metavar="N", help="cores to use (default: all)")


def _add_reproduce(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option("paper", choices=("gsgp", "evocore"))
    option("--datasets", type=_names, metavar="A,B", help="default: all of the paper's")
    option(
        "--methods", type=_names, metavar="A,B", help="ours, or module:Class (default: all ours)"
    )
    option(
        "--runs", type=int, metavar="N", help="gsgp's runs (default: 50) or evocore's folds (10)"
    )
    option("--data-dir", type=Path, metavar="DIR", help="a folder of tables (default: OpenML)")
    option("--out", type=Path, metavar="DIR", help="default: results-PAPER; a rerun resumes")
    option(
        "--extend", action="store_true", help="add data sets, methods, runs or levels to a folder"
    )
    option(
        "--removed",
        type=_percentages,
        metavar="A,B",
        help="gsgp's levels (default: 1,5,10,15,20,25)",
    )
    option("--space", choices=("x", "xy"), help="where gsgp's weights are measured (default: x)")
    option("--max-time", type=float, metavar="S", help="evocore's limit on a search (default: 600)")
    option("--figures", choices=("png", "svg"), default="png", help="default: png")
    _add_running(option)
    option("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")


def _size(text: str) -> float:
    try:
        if text.endswith("%"):
            if not 0 < float(text[:-1]) <= 100:
                raise argparse.ArgumentTypeError(
                    f"{text} is impossible: give above 0% and up to 100%"
                )
            return float(text[:-1]) / 100
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a row count (500), a fraction (0.1) or a percentage (10%)"
        ) from None


def _share(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 0.01 or 1%") from None


def _sizes(text: str) -> list[float]:
    return [_size(name) for name in _names(text) or [text]]


def _holdout(text: str) -> float:
    size = 0 if text == "0%" else _size(text)
    if size < 0 or (isinstance(size, float) and not size < 1):
        raise argparse.ArgumentTypeError(
            f"{text} is impossible: give a row count, or a share under 100%"
        )
    return size


def _method(text: str) -> str:
    if text not in LISTED and ":" not in text:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not module:Class or one of {', '.join(LISTED)}"
        )
    return text


def _methods(text: str) -> list[str]:
    return [_method(name) for name in _names(text) or [text]]


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(separator) != 1 or separator in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, tab or space")
    return separator


def _whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _percentages(text: str) -> list[int]:
    return [_whole_number(name.removesuffix("%")) for name in _names(text)]
