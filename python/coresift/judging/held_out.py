"""Scoring selections on rows that played no part in choosing them."""

import time
from typing import Any, NamedTuple

import numpy as np

from coresift.judging.verdict import Measurement, Verdict
from coresift.kernels.arguments import Floats
from coresift.learners.calibration import Correction, model_outputs
from coresift.learners.learner import Assessment, Learner
from coresift.learners.scoring import standard_error
from coresift.learners.timing import predict_seconds
from coresift.problem import Problem
from coresift.problem.strata import stratified_order
from coresift.selectors.base import Selection
from coresift.support.progress import Progress

# The random samples of the kept size hold about this many times the table's rows, within bounds.
SAMPLED_PASSES, LEAST_SAMPLES, MOST_SAMPLES = 1.0, 2, 5
# Larger samples double, up to this share of the table.
GROWTH, MOST_SHARE = 2, 0.55
# A fit may take this long, or as long as the selection did.
SECONDS = 10
LEAST_RECALL_FALL = 0.02


class HeldOutTest(NamedTuple):
    """Selections are from `candidates`, and `test` only scores them."""

    learner: Learner
    candidates: Problem
    test: Problem
    seed: int

    def measure(self, selection: Selection) -> tuple[Measurement, Assessment]:
        kept = self.candidates.take(selection.rows).weighted(selection.weights)
        # Reading the rows is no part of the fit's time.
        _, start = kept.given, time.perf_counter()
        model = self.learner.fit(kept)
        seconds = time.perf_counter() - start
        own = self.learner.assess(model, self.test)
        return Measurement(len(kept), own.score, standard_error(own.parts), seconds), own

    def sample(self, count: int, number: int) -> Selection:
        order = stratified_order(self.candidates.target, np.random.default_rng([self.seed, number]))
        rows, weights = np.sort(order[:count]), self.candidates.weights
        return Selection(rows, None if weights is None else weights[rows])

    def judge(
        self,
        selection: Selection,
        model: str,
        select_seconds: float,
        progress: Progress,
    ) -> tuple[Verdict, Correction | None]:
        """At the price of about three fits on all rows."""
        size, rows, scorer = (
            len(selection.rows),
            self.candidates.target.table_rows,
            self.learner.scorer,
        )
        most_rows = self.candidates.target.random_rows
        repeats = int(np.clip(SAMPLED_PASSES * most_rows // size, LEAST_SAMPLES, MOST_SAMPLES))
        planned, done = (1 + repeats) * size + 2 * most_rows, 0

        def measured(own: Selection) -> tuple[Measurement, Assessment]:
            nonlocal done
            result, done = self.measure(own), done + len(own.rows)
            progress(done / planned)
            return result

        kept, assessment = measured(selection)
        samples, others = zip(
            *(measured(self.sample(size, number)) for number in range(repeats)), strict=True
        )
        if np.isnan([kept.score, *(own.score for own in samples)]).any():
            raise ValueError(f"{scorer.scoring} is not defined on the held-out rows")
        limit, larger, reference, why = (
            max(SECONDS, select_seconds),
            list[Measurement](),
            others[0],
            "",
        )
        timings = [(size, float(np.median([own.fit_seconds for own in samples])))]
        while (last := timings[-1][0]) < rows:
            # Once the kept rows' score is passed, further sizes tell nothing of their worth.
            is_passed = bool(larger) and larger[-1].score >= kept.score
            is_last = last * GROWTH > MOST_SHARE * rows or (
                is_passed and predict_seconds(timings, rows) < limit / 2
            )
            step = rows if is_last else last * GROWTH
            if step > most_rows:
                why = "it is too large to load"
            elif (seconds := predict_seconds(timings, step)) > limit and (
                larger or step == rows or seconds > 4 * limit
            ):
                why = f"smaller fits predict {predict_seconds(timings, rows):,.0f} s for it"
            if why:
                break
            own, reference = measured(self.sample(step, 0))
            larger.append(own)
            timings.append((step, own.fit_seconds))
        lead = assessment.parts - np.mean([own.parts for own in others], axis=0)
        verdict = Verdict(
            *scorer.metric,
            model,
            len(self.test),
            kept,
            list(samples),
            larger,
            is_whole=not why,
            why_not_whole=why,
            lead_error=standard_error(lead),
            select_seconds=select_seconds,
            recalls=self._fallen_recalls(reference.outputs, assessment.outputs) if larger else [],
        )
        if self.test.target.columns > 1:
            return verdict, None
        with self.learner.running():
            outputs = model_outputs(assessment.outputs, self.test.given, self.test.target.classes)
        return verdict, Correction.fit(outputs, self.test.target, self.test.weights)

    def _fallen_recalls(self, reference: Any, kept: Any) -> list[tuple[Any, float, float]]:
        """The largest fall first."""
        target = self.test.target
        if not target.n_classes:
            return []

        def recalls(model: Any) -> Floats:
            is_right = self.learner.predict(model, self.test) == target.values
            return np.bincount(target.labels, is_right, target.n_classes) / target.class_sizes.clip(
                1
            )

        before, after, labels = recalls(reference), recalls(kept), target.classes.tolist()
        order = np.argsort(after - before, kind="stable")
        return [
            (labels[own], float(before[own]), float(after[own]))
            for own in order
            if before[own] - after[own] >= LEAST_RECALL_FALL
        ]
