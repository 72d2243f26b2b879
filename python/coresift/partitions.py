"""The first round over a table too large to hold: a selection within each partition.

It fits no model, because a partition that is sorted by class or target would mislead one.
"""

from typing import Any

import numpy as np
from tqdm import tqdm

from coresift.estimators import configured
from coresift.files.parts import Partition
from coresift.kernels.arguments import Indices
from coresift.selectors.covering import apportion
from coresift.tables.target import Target
from coresift.workers import Failure, Job, Workers

# The second round chooses among this many rows for each that it keeps, within these bounds.
CHOICE = 5
LEAST_MERGED, MOST_MERGED, MOST_MERGED_CELLS = 30_000, 500_000, 25_000_000


def merged_size(rows: int, count: int, features: int) -> int:
    """How many rows the first round passes on. It is `count` where a second would not fit."""
    wanted = max(CHOICE * count, min(LEAST_MERGED, rows // 2))
    size = min(wanted, rows, MOST_MERGED, MOST_MERGED_CELLS // features)
    return size if size >= min(1.5 * count, rows) else count


def first_round(
    partitions: list[Partition],
    features: list[str],
    rows: Indices,
    target: Target,
    size: int,
    selector: Any,
    seed: int,
    workers: Workers,
) -> Indices:
    """`size` positions among the ascending `rows`, or more if the partitions' classes need it."""
    spans = [(part, own) for part in partitions if (own := part.own(rows)).stop > own.start]
    quotas = apportion(max(size, len(spans)), np.array([own.stop - own.start for _, own in spans]))
    jobs = []
    for nth, ((partition, own), quota) in enumerate(zip(spans, quotas, strict=True)):
        y = target.values[own]
        keep = max(int(quota), len(np.unique(y)) if target.n_classes else 1)
        ready = configured(selector, (seed + nth) % 2**32, keep=keep, task=target.task, n_jobs=1)
        jobs.append(Job(_select_within, (partition, features, rows[own], y, ready)))
    chosen = []
    for nth, outcome in tqdm(workers.run(jobs), "Partitions", len(jobs), unit="part"):
        if isinstance(outcome, Failure):
            raise ValueError(f"in {spans[nth][0].path}: {outcome.message}")
        chosen.append(spans[nth][1].start + outcome)
    return np.sort(np.concatenate(chosen))


def _select_within(
    partition: Partition, features: list[str], rows: Indices, y: np.ndarray, selector: Any
) -> Indices:
    if selector.keep == len(rows):
        return np.arange(len(rows))
    return selector.fit(partition.read(features, rows), y).sample_indices_
