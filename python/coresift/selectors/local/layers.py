"""A layer: regions that cover the table, each with its coreset and the model of that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.calibration import Correction
from coresift.learners.class_weights import as_asked
from coresift.learners.families import Kernel
from coresift.learners.outputs import model_outputs
from coresift.learners.smooth import is_smooth
from coresift.learners.teaching import Teacher
from coresift.problem.copies import merged_copies
from coresift.problem.scaling import Standardiser
from coresift.problem.target import likely_classes
from coresift.selectors.local.axes import Axes
from coresift.selectors.local.regions import Regions
from coresift.selectors.teacher import default_rounds, make_rounds
from coresift.study import BYTES_PER_CELL, Study
from coresift.support.silence import no_warnings
from coresift.support.tasks import Task
from coresift.support.threads import limited_libraries

# The teacher is as detailed as for one selection of this share of the table.
TAUGHT_SHARE = 0.2
# A region holds few more rows than are kept, so more rounds than these gain little.
REGION_ROUNDS = 3
# A small region is filled up from its neighbours. A kernel model gains little from far rows, and
# pays much for them, so it is only filled to this share of `keep`, or to so many rows.
KERNEL_SHARE, LEAST_FILLED = 0.3, 100
# The least rows on which a layer's models are compared with the teacher, in all and for each.
COMPARED_ROWS, LEAST_COMPARED = 1000, 60
# So few rows do not settle a correction any more finely.
TOLERANCE = 1e-4


class Coreset(NamedTuple):
    rows: Indices
    """Positions in the user's table."""
    model: Any
    correction: Correction
    """It would bring the model's outputs in its region nearest to the teacher's."""
    bounds: tuple[float, float]
    """On a regressor's predictions."""


class Layer(NamedTuple):
    most_regions: int
    regions: Regions
    coresets: list[Coreset]
    outputs: Floats
    corrected: Floats
    """The blended outputs for the held-out rows, without and with the corrections."""


@dataclass(frozen=True)
class LayerMaker:
    """`taught`, `aims` and `points` have an entry for each row of the study's problem."""

    study: Study
    taught: Floats
    aims: Floats
    """The teacher's view, with the bias that the model's class weights ask for."""
    axes: Axes
    points: Any
    keep: int
    count_fit: Callable[[], None]

    @classmethod
    def of(cls, study: Study, keep: int, count_fit: Callable[[], None]) -> Self:
        problem, learner = study.problem, study.learner
        detail = max(round(TAUGHT_SHARE * len(problem)), keep)
        teacher = Teacher(study.seed, study.n_jobs, detail, learner=learner)
        taught = teacher.teach(problem, np.sort(study.candidates)).predictions
        aims = as_asked(learner.estimator, problem, taught) if taught.ndim > 1 else taught
        return cls(study, taught, aims, *Axes.of(problem, taught), keep, count_fit)

    def layer(self, count: int) -> Layer:
        """Of at most `count` regions, which are fitted side by side."""
        study, regions, least = self.study, Regions.whole(), self.keep
        points, taught = self.points[study.candidates], self.taught[study.candidates]
        if count > 1:
            # The root gives small chances their due.
            views = np.sqrt(taught) if taught.ndim > 1 else Standardiser.of(taught)(taught)
            regions = Regions.of(points, views, count, study.seed)
        if isinstance(study.learner.family, Kernel):
            least = max(round(KERNEL_SHARE * least), min(LEAST_FILLED, least))
        shares, row_bytes = (
            regions.shares(self.points[study.test]),
            BYTES_PER_CELL * study.problem.width,
        )
        jobs = zip(regions.nearby(points, least), rows_by_column(shares), strict=True)
        tasks = [
            Task(
                partial(self._fit, study.candidates[rows], gaps, study.test[asked], count, nth),
                row_bytes * len(rows),
            )
            for nth, ((rows, gaps), asked) in enumerate(jobs)
        ]
        with study.memory.tasks.ending():
            study.memory.tasks.start(tasks)
            coresets, outputs = zip(*study.memory.tasks.results(tasks), strict=True)
        plain, corrected = (blended(shares, own) for own in zip(*outputs, strict=True))
        return Layer(count, regions, list(coresets), plain, corrected)

    def _fit(
        self, rows: Indices, gaps: Floats, asked: Indices, count: int, nth: int
    ) -> tuple[Coreset, tuple[Floats, Floats]]:
        """A region's coreset, and its outputs for the `asked` rows, plain and corrected."""
        problem, learner = self.study.problem, self.study.learner
        rng = np.random.default_rng([self.study.seed, count, nth])
        with limited_libraries(), no_warnings():
            chosen = self._choose(rows, gaps, count == 1, int(rng.integers(2**31)))
        model = learner.fit(kept := problem.take(np.sort(chosen)))
        compared = rng.permutation(rows[gaps == 0])[: max(COMPARED_ROWS // count, LEAST_COMPARED)]
        with learner.running():
            both = problem.take(np.append(asked, compared))
            outputs = model_outputs(model, both.given, problem.target.classes)
            bounds = self._bounds(np.append(rows, chosen), count == 1)
            correction = self._correction(outputs[len(asked) :].clip(*bounds), compared)
        self.count_fit()
        held = outputs[: len(asked)]
        coreset = Coreset(kept.positions, model, correction, bounds)
        return coreset, (held.clip(*bounds), correction(held).clip(*bounds))

    def _bounds(self, rows: Indices, is_whole: bool) -> tuple[float, float]:
        """A column may hardly vary in a region, whose model then goes wild on an unusual value."""
        if (target := self.study.problem.target).n_classes:
            return -np.inf, np.inf
        low, high = float(target.values[rows].min()), float(target.values[rows].max())
        return (0 if low >= 0 else -np.inf, np.inf) if is_whole else (low, high)

    def _choose(self, rows: Indices, gaps: Floats, is_whole: bool, seed: int) -> Indices:
        """The nearest rows if the region's own fit in, and otherwise those that the rounds add."""
        problem, learner = self.study.problem, self.study.learner
        essential, is_free = np.flatnonzero(problem.always_keep), ~problem.always_keep[rows]
        rows, gaps = np.append(essential, rows[is_free]), np.append(0 * essential, gaps[is_free])
        if np.sum(gaps == 0) <= self.keep:
            return rows[np.argsort(gaps, kind="stable")[: self.keep]]
        region = problem.take(rows)
        if len(distinct := region.distinct_rows(self.keep)) <= self.keep:
            return rows[distinct]
        region, rows = merged_copies(region, distinct), rows[distinct]
        study, taught = Study.of(region, learner, seed, 1), self.taught[rows]
        if is_smooth(learner, region):
            taught = study.smoothed(taught, np.arange(len(rows)), self.keep)
        rounds = make_rounds(study, region, taught, self.keep, distils=False)
        planned = default_rounds(self.keep, len(rows), learner) if is_whole else REGION_ROUNDS
        for size in rounds.sizes(planned):
            rounds.grow(int(size))
        rounds.fill(self.keep)
        return rows[rounds.kept]

    def _correction(self, outputs: Floats, rows: Indices) -> Correction:
        """The teacher's view has less noise than the few rows' own targets."""
        part, aims = self.study.problem.take(rows), self.aims[rows]
        if not part.target.n_classes:
            target = replace(part.target, values=aims)
            return Correction.fit(outputs, target, part.weights, self.study.learner.taught_loss)
        places, labels, weights = likely_classes(aims)
        weights *= 1 if part.weights is None else part.weights[places]
        target = replace(part.target, values=labels.astype(float))
        return Correction.fit(outputs[places], target, weights, tolerance=TOLERANCE)


def rows_by_column(shares: sparse.csc_array) -> list[Indices]:
    return np.split(shares.indices, shares.indptr[1:-1])


def blended(shares: sparse.csc_array, outputs: Sequence[Floats]) -> Floats:
    """From each column's outputs for the rows in which it has a share."""
    entries = shares.data, shares.indices, np.arange(shares.nnz + 1)
    return sparse.csc_array(entries, (shares.shape[0], shares.nnz)) @ np.concatenate(outputs)
