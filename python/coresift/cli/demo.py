"""`coresift demo`: the main job, on tables that come with scikit-learn."""

import tempfile
from argparse import Namespace
from contextlib import chdir

import polars as pl
from sklearn.datasets import load_digits, make_friedman1

from coresift.cli import compare, select
from coresift.cli.options import parse
from coresift.cli.plot import check_plot
from coresift.support.standard_output import print_out

ROWS = 15_200


def run(options: Namespace) -> None:
    extras = {
        name: [f"--{name}", str(path.resolve())] if path else []
        for name, path in (("report", options.report), ("plot", options.plot))
    }
    check_plot(options.plot)
    digits, readings = _tables()
    steps = [
        (
            f"What does an SVM lose by training on 4% of {ROWS:,} noisy, generated readings?",
            select,
            "select readings.parquet --model svm --keep 4% -o kept.csv",
            extras["report"],
        ),
        (
            f"How do the methods compare on {len(digits):,} handwritten digits?",
            compare,
            "compare digits.parquet --model svm --keep 5%,20%,40% --cv 2",
            extras["plot"],
        ),
    ]
    # Windows cannot delete a file that is still mapped into memory.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        digits.write_parquet("digits.parquet")
        readings.write_parquet("readings.parquet")
        for question, command, line, more in steps:
            print_out(f"{question}\n$ coresift {line}")
            command.run(parse([*line.split(), *more]))
            print_out()
    print_out("On your own table: coresift select TABLE --target COLUMN --model MODEL --keep 4%")


def _tables() -> tuple[pl.DataFrame, pl.DataFrame]:
    digits, (X, y) = load_digits(), make_friedman1(ROWS, 6, noise=2, random_state=0)
    return (
        pl.DataFrame(digits.data, digits.feature_names).with_columns(digit=digits.target),
        pl.DataFrame(X.round(4), schema=list("abcdef")).with_columns(reading=y.round(2)),
    )
