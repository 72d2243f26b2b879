"""A layer: regions that cover the table, each with its coreset and the model of that."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.calibration import Correction
from coresift.learners.families import Kernel
from coresift.learners.outputs import model_outputs
from coresift.learners.smooth import is_smooth
from coresift.problem.copies import merged_copies
from coresift.problem.scaling import Standardiser
from coresift.problem.target import likely_classes
from coresift.selectors.local.regions import Regions
from coresift.selectors.teacher import default_rounds, make_rounds
from coresift.study import BYTES_PER_CELL, Study
from coresift.support.silence import no_warnings
from coresift.support.tasks import Task
from coresift.support.threads import limited_libraries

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


class Layer(NamedTuple):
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
    points: Any
    keep: int
    count_fit: Callable[[], None]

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
        corrected = [own.correction(raw) for own, raw in zip(coresets, outputs, strict=True)]
        return Layer(regions, list(coresets), blended(shares, outputs), blended(shares, corrected))

    def _fit(
        self, rows: Indices, gaps: Floats, asked: Indices, count: int, nth: int
    ) -> tuple[Coreset, Floats]:
        """A region's coreset, and its model's outputs for the held-out rows that are `asked`."""
        problem, learner = self.study.problem, self.study.learner
        rng = np.random.default_rng([self.study.seed, count, nth])
        with limited_libraries(), no_warnings():
            chosen = self._choose(rows, gaps, count == 1, int(rng.integers(2**31)))
        model = learner.fit(kept := problem.take(np.sort(chosen)))
        compared = rng.permutation(rows[gaps == 0])[: max(COMPARED_ROWS // count, LEAST_COMPARED)]
        with learner.running():
            both = problem.take(np.append(asked, compared))
            outputs = model_outputs(model, both.given, problem.target.classes)
            correction = self._correction(outputs[len(asked) :], compared)
        self.count_fit()
        return Coreset(kept.positions, model, correction), outputs[: len(asked)]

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
