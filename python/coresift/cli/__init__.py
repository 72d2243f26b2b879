"""The `coresift` command."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from coresift import __version__

METHODS = ("auto", "smits", "evocore", "random")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            # Imported late, so that --help does not wait for scikit-learn.
            import_module(f"coresift.cli.{options.command}").run(options)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would try to flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, MemoryError) as error:
        say(f"coresift: error: {error}")
        return 2
    except KeyboardInterrupt:
        say("coresift: interrupted")
        return 130
    return 0


def say(message: str) -> None:
    """Standard output is for rows, so everything else goes to standard error."""
    print(message, file=sys.stderr)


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


def _parser() -> argparse.ArgumentParser:
    # An abbreviation that works today would break when a later release adds a similar option.
    parser = argparse.ArgumentParser(
        "coresift",
        description="Finds the rows of a table that are worth training on.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"coresift {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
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
    return parser
