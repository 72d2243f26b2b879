"""`coresift reproduce`: a paper's experiments."""

import sys
from argparse import Namespace
from pathlib import Path

from coresift.papers import reproduce
from coresift.support.wording import say

PASSED_ON = ("datasets", "methods", "runs", "data_dir", "extend", "figures", "scheduler")
ONLY_FOR = {"removed": "gsgp", "space": "gsgp", "max_time": "evocore"}


def run(options: Namespace) -> int:
    given = {name: value for name in ONLY_FOR if (value := getattr(options, name)) is not None}
    for name in given:
        if ONLY_FOR[name] != options.paper:
            raise ValueError(f"--{name.replace('_', '-')} is only for {ONLY_FOR[name]}")
    out = options.out or Path(f"results-{options.paper}")
    given |= {name: getattr(options, name) for name in PASSED_ON}
    verbose, seed = sys.stderr.isatty(), options.seed
    results = reproduce(
        options.paper, out, random_state=seed, n_jobs=options.jobs, verbose=verbose, **given
    )
    say(f"The tables and figures of {len(results):,} cells are in {out / 'report.md'}.")
    if len(errors := results["error"].drop_nulls()):
        say(f"{len(errors):,} cells failed, the first with {errors[0]}. A rerun tries them again.")
    return int(len(errors) > 0)
