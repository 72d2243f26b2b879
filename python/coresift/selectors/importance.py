"""A weighted sample that favours the rows which a model of all rows finds hard."""

from typing import Any

import numpy as np

from coresift.kernels.arguments import Codes, Floats, Indices, Seed
from coresift.problem import Problem
from coresift.problem.scaling import Standardiser
from coresift.problem.strata import apportion
from coresift.problem.target import Task
from coresift.selectors.base import Context, Selector
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level_estimator

# Added to every row's miss, as a share of their mean, so that no weight is huge.
FLOOR = 0.5


@top_level_estimator
class ImportanceSample(Selector):
    """Draw rows in proportion to a teacher's error, and weigh each by the inverse of its chance.

    It takes one pass. With `sample_weight_`, sums and means over the kept rows are unbiased, and
    a model's probabilities need no correction. Without the weights, the rows are misleading.

    Parameters
    ----------
    keep
    teacher : estimator or array, optional
        As in `TeacherSample`.
    task, random_state, n_jobs, verbose

    Attributes
    ----------
    sample_weight_ : array
        The inverse of each kept row's chance, times any weight given to `fit`.
    sample_indices_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(5000, weights=[0.97], random_state=0)
    >>> sample = ImportanceSample(keep=500, random_state=0).fit(X, y)
    >>> kept = y[sample.sample_indices_]
    >>> bool(kept.mean() > 0.2), bool(np.average(kept, weights=sample.sample_weight_) < 0.05)
    (True, True)
    """

    keeps_classes = builds_around = gives_weights = _has_teacher = _is_unbiased = True
    keeps_sparse = takes_several_targets = True

    keep: float = 0.05
    teacher: Any = None
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def choose(self, problem: Problem, context: Context) -> Selection:
        target, forced = problem.target, problem.always_keep
        if len(usable := problem.rows_with_weight(context.count)) == context.count:
            return Selection(usable, np.ones(len(usable)))
        taught = context.study.teach(problem, usable, context.count, context.deadline, self.teacher)
        context.progress(0.9)
        if target.n_classes:
            expected = taught[np.arange(len(problem)), target.labels]
            misses, labels = 1 - expected, target.labels
        else:
            scale = Standardiser.of(target.values)
            expected, labels = scale(taught), np.zeros(len(problem), np.uint32)
            misses = np.abs(scale(target.values) - expected)
            if target.columns > 1:
                misses, expected = misses.mean(axis=1), expected[:, 0]
        usual = np.average(misses[usable], weights=target.take(usable).stands_for)
        sizes = misses + FLOOR * (usual or 1)
        if (weights := target.weights_in_table(problem.weights)) is not None:
            sizes *= weights / weights.mean() + 1e-12
        rng, free = np.random.default_rng(context.seed), usable[~forced[usable]]
        # Evenly spaced draws along the teacher's predictions vary less than independent ones.
        free = rng.permutation(free)
        free = free[np.lexsort((expected[free], labels[free]))]
        rows, chances = _draw_by_class(
            free, sizes, labels, labels[forced], context.count - forced.sum(), rng
        )
        return Selection(rows, 1 / chances)


def _draw_by_class(
    rows: Indices,
    sizes: Floats,
    labels: Codes,
    kept_labels: Codes,
    count: int,
    rng: np.random.Generator,
) -> tuple[Indices, Floats]:
    """Each class gets a whole number of draws, and at least one if there is room."""
    present, starts, members = np.unique(labels[rows], return_index=True, return_counts=True)
    least = ((count >= len(present)) | ~np.isin(present, kept_labels)).astype(np.intp)
    ideal = np.add.reduceat(inclusion_chances(sizes[rows], count), starts)
    quotas, drawn, chances = apportion(count, members, least, ideal), [], []
    for own, quota in zip(np.split(rows, starts[1:]), quotas, strict=True):
        own_chances, marks = inclusion_chances(sizes[own], quota), rng.random() + np.arange(quota)
        places = np.searchsorted(own_chances.cumsum()[:-1], marks, "right")
        drawn.append(own[places])
        chances.append(own_chances[places])
    return np.concatenate(drawn), np.concatenate(chances)


def inclusion_chances(sizes: Floats, count: int) -> Floats:
    """In proportion to `sizes`, but at most 1, and summing to `count`."""
    if count in (0, len(sizes)):
        return np.full(len(sizes), float(count > 0))
    descending = np.sort(sizes)[::-1]
    tails = descending[::-1].cumsum()[::-1][:count]
    # The factor for the other rows if the largest 0, 1, 2, ... are certain. The first that works.
    factors = (count - np.arange(count)) / tails
    return np.minimum(sizes * factors[np.argmax(descending[:count] * factors <= 1)], 1)
