"""`coresift demo`: the main job, on a table that scikit-learn ships."""

import tempfile
from argparse import Namespace
from contextlib import chdir

import polars as pl
from sklearn.datasets import load_digits

from coresift.cli import compare, select
from coresift.cli.options import parser


def run(options: Namespace) -> None:
    extras = {
        name: [f"--{name}", str(path.resolve())] if path else []
        for name, path in (("report", options.report), ("plot", options.plot))
    }
    steps = [
        (
            "Which 5% of 1,797 handwritten digits should an SVM train on?",
            select,
            "select digits.parquet --model svm --keep 5% -o kept.csv",
            extras["report"],
        ),
        (
            "How few rows are enough?",
            compare,
            "compare digits.parquet --model svm --keep 2%,5%,10%,20%,40% --cv 3",
            extras["plot"],
        ),
    ]
    compare.check_plot(options.plot)
    digits = load_digits()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        table = pl.DataFrame(digits.data, digits.feature_names).with_columns(digit=digits.target)
        table.write_parquet("digits.parquet")
        for question, command, line, more in steps:
            print(f"{question}\n$ coresift {line}", flush=True)
            command.run(parser().parse_args([*line.split(), *more]))
            print()
    print("On your own table: coresift select TABLE --target COLUMN --model MODEL -o kept.csv")
