"""The command line's grammar. It imports nothing slow."""

import argparse
from pathlib import Path

from coresift import __version__

METHODS = ("auto", "smits", "evocore", "random")


def _keep(text: str) -> float:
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


def parser() -> argparse.ArgumentParser:
    # An abbreviation that works today would break when a later release adds a similar option.
    root = argparse.ArgumentParser(
        "coresift",
        description="Finds the rows of a table that are worth training on.",
        allow_abbrev=False,
    )
    root.add_argument("--version", action="version", version=f"coresift {__version__}")
    commands = root.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "demo", help="shrink a table that scikit-learn ships, and show what is lost"
    )
    select = commands.add_parser(
        "select", help="write the rows of a table that are worth training on", allow_abbrev=False
    )
    option = select.add_argument
    option("table", type=Path, metavar="TABLE", help="a CSV, TSV or Parquet file")
    option("--target", metavar="COL", help="the column to predict (default: the last)")
    option(
        "--keep",
        type=_keep,
        metavar="N",
        help="500, 0.1 or 10%%; for evocore, an upper bound "
        "(default: 75%% for smits, 10%% for random, and evocore chooses up to 10%%)",
    )
    option(
        "--method",
        choices=METHODS,
        default="auto",
        help="default: auto, which is smits for a numeric target and evocore for classes",
    )
    option(
        "--task",
        choices=("auto", "classification", "regression"),
        default="auto",
        help="default: auto, which reads text, or up to 20 distinct whole numbers, as classes",
    )
    option(
        "--ignore",
        action="append",
        default=[],
        metavar="COL",
        help="a column that is written out but does not steer the selection; may be repeated",
    )
    option("--drop-missing-target", action="store_true", help="leave out rows with no target")
    option(
        "--scoring",
        metavar="S",
        help="evocore's scikit-learn scorer (default: weighted F1 or RMSE)",
    )
    option("--group", metavar="COL", help="evocore validates on whole groups of this column")
    option("--max-time", type=float, metavar="S", help="stop evocore after about S seconds")
    option("--seed", type=int, default=0, metavar="N", help="default: 0")
    option(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="a .csv, .tsv or .parquet file (default: CSV on standard output)",
    )
    _add_reproduce(
        commands.add_parser("reproduce", help="rerun a paper's experiments", allow_abbrev=False)
    )
    return root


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
        type=percentages,
        metavar="A,B",
        help="gsgp's levels (default: 1,5,10,15,20,25)",
    )
    option("--space", choices=("x", "xy"), help="where gsgp's weights are measured (default: x)")
    option("--max-time", type=float, metavar="S", help="evocore's limit on a search (default: 600)")
    option("--figures", choices=("png", "svg"), default="png", help="default: png")
    option("--seed", type=int, default=0, metavar="N", help="default: 0")
    option("--jobs", type=int, metavar="N", help="local processes (default: one for each core)")
    option("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def percentages(text: str) -> list[int]:
    return [int(name.removesuffix("%")) for name in _names(text)]
