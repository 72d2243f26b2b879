"""`coresift demo`: the main job, on tables that scikit-learn brings or generates."""

import tempfile
from argparse import Namespace
from contextlib import chdir
from pathlib import Path

import polars as pl
from sklearn.datasets import load_digits, make_friedman1

from coresift.cli import compare, select
from coresift.cli.options import parse
from coresift.cli.request import OUTPUTS, check_outputs
from coresift.support.standard_output import print_out

ROWS, MOST_WEAR = 16_000, 14


def run(options: Namespace) -> None:
    extras = {
        name: [f"--{name}", str(path.resolve())] if path else []
        for name, path in (("report", options.report), ("plot", options.plot))
    }
    check_outputs(options, {"plot": OUTPUTS["plot"]}, [])
    digits, parts = _tables()
    steps = [
        (
            f"What does an SVM lose by training on 4% of {ROWS:,} generated parts, worn or sound?",
            select,
            "select parts.csv --target state --model svm --keep 4% -o kept.csv",
            extras["report"],
        ),
        (
            f"How do the methods compare on {len(digits):,} handwritten digits?",
            compare,
            "compare digits.csv --model svm --keep 5%,20%,40% --cv 2",
            extras["plot"],
        ),
    ]
    # A new folder, so that no file of the user's is replaced.
    with chdir(folder := Path(tempfile.mkdtemp(prefix="coresift-demo-"))):
        digits.write_csv("digits.csv")
        parts.write_csv("parts.csv")
        for question, command, line, more in steps:
            print_out(f"{question}\n$ coresift {line}")
            command.run(parse([*line.split(), *more]))
            print_out()
    print_out(f"The kept rows are in {folder / 'kept.csv'}, beside both tables.")
    print_out("On your own table: coresift select TABLE --target COLUMN --model MODEL --keep 4%")


def _tables() -> tuple[pl.DataFrame, pl.DataFrame]:
    digits, (X, wear) = load_digits(), make_friedman1(ROWS, 6, noise=1.5, random_state=0)
    states = pl.Series(["sound", "worn"]).gather((wear > MOST_WEAR).astype(int))
    return (
        pl.DataFrame(digits.data, digits.feature_names).with_columns(digit=digits.target),
        pl.DataFrame(X.round(4), schema=list("abcdef")).with_columns(state=states),
    )
