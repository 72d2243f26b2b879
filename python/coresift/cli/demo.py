"""`coresift demo`: the main job, on a table that scikit-learn ships."""

import tempfile
from argparse import Namespace
from contextlib import chdir

import numpy as np
import polars as pl
from scipy import ndimage
from sklearn.datasets import load_digits

from coresift.cli import compare, select
from coresift.cli.options import parse
from coresift.cli.plot import check_plot
from coresift.support.standard_output import print_out

COPIES = 6


def run(options: Namespace) -> None:
    extras = {
        name: [f"--{name}", str(path.resolve())] if path else []
        for name, path in (("report", options.report), ("plot", options.plot))
    }
    check_plot(options.plot)
    digits, scans = _tables()
    steps = [
        (
            f"How few of {len(scans):,} shaky scans of handwritten digits does an SVM need?",
            select,
            "select scans.parquet --group original --model svm "
            "--keep auto --tolerance 0.25 -o kept.csv",
            extras["report"],
        ),
        (
            f"How do the methods compare on the {len(digits):,} originals?",
            compare,
            "compare digits.parquet --model svm --keep 5%,20%,40% --cv 2",
            extras["plot"],
        ),
    ]
    # Windows cannot delete a file that is still mapped into memory.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        digits.write_parquet("digits.parquet")
        scans.write_parquet("scans.parquet")
        for question, command, line, more in steps:
            print_out(f"{question}\n$ coresift {line}")
            command.run(parse([*line.split(), *more]))
            print_out()
    print_out(
        "On your own table: coresift select TABLE --target COLUMN --model MODEL "
        "--keep auto -o kept.csv"
    )


def _tables() -> tuple[pl.DataFrame, pl.DataFrame]:
    """The digits, and many copies of each, shifted a little and with noise."""
    digits, rng = load_digits(), np.random.default_rng(0)
    copies = [
        ndimage.shift(digits.images, [0, *rng.uniform(-0.8, 0.8, 2)], order=1)
        for _ in range(COPIES)
    ]
    pixels = np.concatenate(copies).reshape(-1, 64) + rng.normal(
        size=(COPIES * len(digits.data), 64)
    )
    originals = np.tile(np.arange(len(digits.data)), COPIES)
    return (
        pl.DataFrame(digits.data, digits.feature_names).with_columns(digit=digits.target),
        pl.DataFrame(pixels.round(1), digits.feature_names).with_columns(
            original=originals, digit=digits.target[originals]
        ),
    )
