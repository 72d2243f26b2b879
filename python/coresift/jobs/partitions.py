"""The first round over a table too large to hold: a selection within each partition.

It fits no model, because a partition that is sorted by class or target would mislead one.
"""

import numpy as np
from tqdm import tqdm

from coresift.files.parts import Partition, Parts
from coresift.jobs.request import Request
from coresift.jobs.table import Table
from coresift.kernels.arguments import Indices
from coresift.learners.estimators import configured
from coresift.problem.strata import apportion, essentials_first, stratified_order
from coresift.selectors.base import Selector
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.representatives import Representatives
from coresift.selectors.smits import SMITS
from coresift.support.workers import Failure, Job, open_workers

# The second round chooses among this many rows for each that it keeps, within these bounds.
CHOICE = 5
LEAST_MERGED, MOST_MERGED, MOST_MERGED_CELLS = 30_000, 500_000, 25_000_000


def first_round(
    table: Table, parts: Parts, rows: Indices, count: int, method: Selector, request: Request
) -> Indices:
    """Which of the ascending `rows` go on. They are `count` if no second round would fit."""
    size = _merged_size(len(rows), count, len(table.feature_names))
    selector = type(method)() if isinstance(method, RandomSample | SMITS) else Representatives()
    in_source, target = table.rows[rows], table.problem.target
    spans = [(part, own) for part in parts.partitions if len(own := rows[part.own(in_source)])]
    quotas = apportion(max(size, len(spans)), np.array([len(own) for _, own in spans]))
    jobs = []
    for nth, ((partition, own), quota) in enumerate(zip(spans, quotas, strict=True)):
        y, seed = target.values[own], (request.seed + nth) % 2**32
        keep = max(int(quota), len(np.unique(y)) if target.n_classes else 1)
        ready = configured(selector, seed, keep=keep, task=target.task, n_jobs=1)
        arguments = (
            partition,
            table.feature_names,
            table.rows[own],
            y if target.columns else None,
            ready,
        )
        jobs.append(Job(_select_within, arguments))
    chosen = []
    with open_workers(request.scheduler, request.jobs) as workers:
        for nth, outcome in tqdm(
            workers.run(jobs),
            "Partitions",
            len(jobs),
            unit="part",
            disable=not request.shows_progress,
        ):
            partition, own = spans[nth]
            if isinstance(outcome, Failure):
                raise ValueError(f"in {partition.path}: {outcome.message}")
            chosen.append(own[outcome])
    is_forced = table.problem.always_keep
    merged = np.union1d(np.concatenate(chosen), rows[is_forced[rows]])
    if size > count:
        return merged
    # A row for each class of each partition can add up to more than was asked for.
    order = merged[stratified_order(target.take(merged), np.random.default_rng(request.seed))]
    return np.sort(essentials_first(order, target, is_forced)[:count])


def _merged_size(rows: int, count: int, features: int) -> int:
    wanted = max(CHOICE * count, min(LEAST_MERGED, rows // 2))
    size = min(wanted, rows, MOST_MERGED, MOST_MERGED_CELLS // features)
    return size if size >= min(1.5 * count, rows) else count


def _select_within(
    partition: Partition,
    features: list[str],
    rows: Indices,
    y: np.ndarray | None,
    selector: Selector,
) -> Indices:
    if selector.get_params()["keep"] == len(rows):
        return np.arange(len(rows))
    return selector.fit(partition.read(features, rows), y).sample_indices_
