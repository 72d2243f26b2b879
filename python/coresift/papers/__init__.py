"""Reruns the two papers' experiments."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from coresift.kernels.arguments import check_choice, check_count, check_seconds
from coresift.kernels.smits import Space
from coresift.papers import evocore, gsgp, markdown
from coresift.papers.datasets import load, paper_names
from coresift.papers.datasets.dataset import Dataset
from coresift.papers.datasets.synthetic import GENERATORS
from coresift.papers.experiment import Experiment
from coresift.papers.folder import Folder
from coresift.papers.methods import Methods, choose_methods
from coresift.support.atomic import whole_or_nothing
from coresift.support.extras import require
from coresift.support.wording import named
from coresift.support.workers import open_workers

PAPERS = {"gsgp": gsgp, "evocore": evocore}


def reproduce(
    paper: Literal["gsgp", "evocore"],
    out: str | os.PathLike[str],
    *,
    datasets: Sequence[str] | None = None,
    methods: Methods | None = None,
    runs: int | None = None,
    data_dir: str | os.PathLike[str] | None = None,
    removed: Sequence[int] = (1, 5, 10, 15, 20, 25),
    space: Space = "x",
    max_time: float | None = 600,
    extend: bool = False,
    figures: Literal["png", "svg"] = "png",
    scheduler: str | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pl.DataFrame:
    """Rerun a paper's experiments, and write its tables and figures to ``out/report.md``.

    Calling it again resumes. It needs the ``reproduce`` extra.

    Parameters
    ----------
    paper : {"gsgp", "evocore"}
    out : path
        The results folder.
    datasets : list of str, optional
        By default all of the paper's. See `load_dataset`.
    methods : list, optional
        Names of ours, ``"module:Class"``, or ``(name, selector)`` pairs. A selector is a
        scikit-learn estimator whose `fit` sets ``sample_indices_``. If it has a ``keep`` parameter,
        that is set to a number of rows. By default the paper's and their controls. "gsgp" also
        knows "representatives", "teacher" and "summary". The whole table is always run.
    runs : int, optional
        For "gsgp", runs in a cell, by default 50. For "evocore", folds, by default all 10.
    data_dir : path, optional
        See `load_dataset`.
    removed : list of int
        For "gsgp", the percentages of rows to remove.
    space : {"x", "xy"}
        For "gsgp", as in `SMITS`.
    max_time : float or None
        For "evocore", the seconds after which a search is cut short and marked.
    extend : bool
        Allow a folder that was started with other `datasets`, `methods`, `runs` or `removed`.
    figures : {"png", "svg"}
    scheduler : str, optional
        A Dask scheduler's address. It needs the ``dask`` extra, and coresift on the workers.
    random_state : int
    n_jobs : int, optional
        Local processes. By default one for each core.
    verbose : bool
        Show progress.

    Returns
    -------
    polars.DataFrame
        One row for each cell in the folder. ``error`` is null unless the cell failed. The
        folder's ``results.parquet`` also has each cell's ``release``.
    """
    check_choice("paper", paper, PAPERS)
    check_choice("space", space, get_args(Space))
    check_choice("figures", figures, ("png", "svg"))
    if isinstance(datasets, str) or isinstance(methods, str):
        raise ValueError("datasets and methods must be lists of names, not one string")
    require("scikit_posthocs", "reproduce")
    protocol = PAPERS[paper]
    built_in = gsgp.methods(space) if paper == "gsgp" else evocore.methods()
    selectors = choose_methods(methods, built_in, protocol.OPTIONAL_METHODS)
    runs = protocol.RUNS if runs is None else runs
    runs = check_count(named("runs"), runs, most=protocol.MOST_RUNS)
    levels = sorted({check_count(named("removed"), own, least=0, most=99) for own in removed} - {0})
    seed, seconds = check_count("random_state", random_state, least=0), check_seconds(max_time)
    names = paper_names(protocol.TASK) if datasets is None else dict.fromkeys(datasets)
    if not (tables := [load(name, [protocol.TASK], data_dir) for name in names]):
        raise ValueError(f"{named('datasets')} is empty")

    settings: dict[str, Any] = {"paper": paper, "seed": seed}
    settings |= {"space": space} if paper == "gsgp" else {"max_time": seconds}
    settings |= {f"table {table.name}": _fingerprint(table) for table in tables}
    for name in selectors.keys() - built_in.keys():
        settings[f"method {name}"] = re.sub(r" at 0x\w+", "", repr(selectors[name]))
    scope = {"datasets": sorted(names), "methods": sorted(selectors), "runs": runs}
    scope |= {"removed": levels} if paper == "gsgp" else {}
    with open_workers(scheduler, n_jobs) as workers:
        folder = Folder(Path(out), settings, scope, extend)
        protocol.run(
            Experiment(tables, selectors, runs, seed, levels, seconds, folder, workers, verbose)
        )

    results = folder.read(protocol.RESULTS)
    # A fit of this release can rest on rows that an earlier one selected.
    made = [folder.read(stage).select("method", "release") for stage in protocol.METHOD_STAGES]
    title, *body = protocol.report(folder, figures)
    sections = [title, *markdown.releases(pl.concat(made)), *body, *markdown.failures(results)]
    with whole_or_nothing(folder.path / "report.md") as draft:
        draft.write_text("\n\n".join(sections) + "\n", "utf-8")
    return results.drop("release")


def _fingerprint(table: Dataset) -> dict[str, Any]:
    """Single precision, because the last digits of a filled or generated cell vary by machine."""
    digest = hashlib.sha256()
    if table.name not in GENERATORS:
        digest.update(table.X.astype("<f4").data)
        digest.update(repr(table.y.tolist()).encode())
        digest.update(np.concatenate([test for _, test in table.splits]).astype("<i8").data)
    rows, features = table.X.shape
    return {"rows": rows, "features": features, "sha256": digest.hexdigest()[:16]}
