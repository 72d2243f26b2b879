"""The fewest rows whose held-out loss is near the whole table's."""

import math
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coresift.learners.families import Booster
from coresift.learners.fits import Fit, Scores
from coresift.learners.models import LARGE_ROWS
from coresift.problem import Problem
from coresift.problem.copies import merged_copies
from coresift.problem.splits import Split
from coresift.problem.strata import least_size
from coresift.selectors.auto.lineup import make_candidate
from coresift.selectors.auto.race import Outcome, reselect
from coresift.selectors.base import Context, Selector
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.selection import Selection
from coresift.selectors.teacher import default_rounds, make_rounds, rounds_for
from coresift.selectors.teacher.rounds import Rounds
from coresift.study import Trial
from coresift.study.samples import whole_fit_seconds
from coresift.support.progress import Budget
from coresift.support.silence import no_warnings
from coresift.support.wording import option

FIRST_SHARE, LEAST_FIRST_ROWS = 0.005, 40
# The gap, raised by this, is taken to fall with this power of the size. That sets the next size.
GAP_OFFSET, GAP_POWER = 0.03, 0.8
LEAST_STEP, MOST_STEP = 1.3, 3
# The gap falls ever more slowly, so a guess from its last fall is raised by a factor, and is only
# made below a gap.
SLOWING, NEAR_GAP = 1.2, 0.5
# One of the teacher's rounds adds at most this share to the rows. Beyond a share of a large table,
# a round of the user's own model costs nearly a whole fit, so each size is one round.
ROUND_GROWTH, COSTLY_SHARE = 0.1, 0.12
# The gap must be within the tolerance by this many of its standard errors.
ALLOWANCE = 1.0
# Checking the rows may close so much more of it.
CHECKED_GAP = 0.05
# The random sample leaves once the teacher's rows beat it. It returns beyond this share of the
# table, if their gap is still this share of the last.
RETURN_SHARE, STALLED_SHARE = 0.2, 0.7
# No larger selection is worth its fits.
MOST_SHARE = 0.8
# The teacher is made for keeping this share. On a smaller table, its boosters see more of the rows.
TAUGHT_SHARE, MOST_THOROUGH_ROWS, THOROUGH_FOLDS = 0.15, 100_000, 4
LONG_SECONDS = 300
WHOLE = "whole table"
CURVE_COLUMNS = ("method", "size", "score", "gap", "gap_error")


class Goal(NamedTuple):
    tolerance: float
    reference_size: int | None
    evaluations: int | None
    distils: bool


class SizeSearch:
    """One selection of the study's candidates grows until it is good enough."""

    def __init__(self, split: Split, goal: Goal, context: Context) -> None:
        self._split, self._goal, self._context, study = split, goal, context, context.study
        self._study, self._problem, self._pool = study, study.problem, study.training
        self._distinct = self._pool.distinct_rows(1)
        self._merged = merged_copies(self._pool, self._distinct)
        self._name = "distil" if goal.distils else "teacher"
        self._least = least_size(self._pool.target, self._pool.always_keep)
        self._budget = Budget(goal.evaluations or 2**62, context.deadline, lambda _: None)
        self._is_boosted = isinstance(study.learner.family, Booster)
        self.curve: list[tuple[str, int, float, float, float]] = []
        """Opens with the reference. A gap is the loss's excess over its loss, as a share of it."""

    def run(self) -> Outcome:
        pool, asked = self._pool, self._start_reference()
        size = max(round(FIRST_SHARE * len(pool)), LEAST_FIRST_ROWS, 2 * self._least)
        size = min(size, len(self._distinct))
        with no_warnings():
            self._teach()
            self._rounds = self._new_rounds(size)
            self._grow(size)
            # There is time for it while the reference is fitted.
            self._study.start([self._study.random_trial(size)])
        self._finish_reference(asked)
        with no_warnings():
            scores, gaps, is_cut_short = self._search(size)
            best = min(gaps, key=gaps.__getitem__)
            if is_cut_short or gaps[best] <= self._goal.tolerance:
                fit = self._fits[best]
                winner, chosen, is_reselected = self._deliver(best)
                if not is_reselected:
                    self._study.offer(fit)
                outcome = Outcome(chosen, winner, scores, scores[best], is_reselected)
            else:
                outcome = self._fall_back()
        self._warn_if_unmet(len(outcome.selection.rows), gaps[best] if is_cut_short else None)
        return outcome

    def _teach(self) -> None:
        pool, study, is_boosted = self._pool, self._study, self._is_boosted
        folds = THOROUGH_FOLDS if is_boosted and len(pool) < MOST_THOROUGH_ROWS else 0
        count, rows = round(TAUGHT_SHARE * len(pool)) * is_boosted, self._distinct
        self._taught = study.teach(pool, rows, count, self._budget.deadline, folds=folds)[rows]

    def _search(self, size: int) -> tuple[dict[str, float], dict[str, float], bool]:
        """At the last size: each method's score and gap, and whether the budget ended it."""
        study, pool, budget = self._study, self._pool, self._budget
        has_lost, earlier, start = False, (size / 2, math.inf), budget.deadline.elapsed
        while True:
            fits = study.n_fits
            self._kept = self._checked()
            trials = {self._name: study.trial(self._kept), "random": study.random_trial(size)}
            self._fits, scores, gaps = dict[str, Fit](), dict[str, float](), dict[str, float]()
            self._try(list(trials.items())[: 2 - has_lost], size, scores, gaps)
            is_stalled = gaps[self._name] > max(STALLED_SHARE * earlier[1], self._goal.tolerance)
            if has_lost and is_stalled and size > RETURN_SHARE * len(pool):
                self._try([("random", trials["random"])], size, scores, gaps)
            gap = min(gaps.values())
            has_lost = gaps[self._name] == gap < math.inf
            budget.spend(max(len(gaps), study.n_fits - fits), budget.deadline.elapsed - start)
            self._context.progress(math.log(size / self._least + 1, len(pool) / self._least + 1))
            is_last = gap <= self._goal.tolerance or size >= self._largest
            if is_last or budget.left < 2:
                return scores, gaps, not is_last
            size, earlier = self._next_size(size, gap, *earlier), (size, gap)
            start = budget.deadline.elapsed
            self._grow(size)

    def _checked(self) -> Problem:
        """A check costs fits, so there is none until some size has come near."""
        study, kept = self._study, (rounds := self._rounds).trained_on()
        if not rounds.checks:
            return kept
        rounds.fit = study.fit(kept)
        gaps = [self._gap(*study.evaluate([study.trial(kept)]))[0]]
        if min(gaps + [own[3] for own in self.curve[1:]]) < self._goal.tolerance + CHECKED_GAP:
            rounds.check(self._budget.left - 2)
        return rounds.trained_on()

    def _try(
        self,
        trials: list[tuple[str, Trial]],
        size: int,
        scores: dict[str, float],
        gaps: dict[str, float],
    ) -> None:
        # The next round's student, and the verdict, may want the same models.
        self._fits |= {name: self._study.fit(trial.kept) for name, trial in trials}
        tried = self._study.evaluate([trial for _, trial in trials])
        for (name, _), each in zip(trials, tried, strict=True):
            scores[name], gaps[name] = each.score, self._record(name, size, each)

    def _next_size(self, size: int, gap: float, earlier_size: float, earlier_gap: float) -> int:
        """The nearer of two guesses: by the usual fall of the gap, and by its last fall."""
        tolerance = self._goal.tolerance
        step = min((gap + GAP_OFFSET) / (tolerance + GAP_OFFSET), 1e3) ** (1 / GAP_POWER)
        if gap < min(earlier_gap, NEAR_GAP) and earlier_gap < math.inf:
            falls = min((gap - tolerance) / (earlier_gap - gap), 10)
            step = min(step, SLOWING * (size / earlier_size) ** falls)
        grown = min(size * min(step, MOST_STEP), self._most / 2)
        return math.ceil(min(max(grown, size * LEAST_STEP), self._largest))

    def _start_reference(self) -> int:
        """Returns the size that the goal and the table ask for, which the model may not allow."""
        pool, study, most = self._pool, self._study, self._study.learner.family.most_rows
        asked = min(self._goal.reference_size or len(pool), pool.target.random_rows)
        size = int(min(asked := max(asked, self._least), most))
        is_doubtful = size == len(pool) > LARGE_ROWS and not self._is_boosted
        if is_doubtful and (seconds := whole_fit_seconds(LONG_SECONDS, study)) > LONG_SECONDS:
            warnings.warn(
                f"{option('keep', 'auto')} starts with a fit on the whole table, which smaller "
                f"fits predict to take {seconds / 60:,.0f} minutes; {option('reference_size')} "
                "compares with a random sample instead",
                stacklevel=2,
            )
        with no_warnings():
            study.start([study.random_trial(size)])
        self._budget.spend(1)
        return asked

    def _finish_reference(self, asked: int) -> None:
        study = self._study
        size = int(min(asked, study.learner.family.most_rows))
        with no_warnings():
            [first] = [scores] = study.evaluate([study.random_trial(size)])
            # A model may have a limit on its rows.
            while scores.failure and size // 2 >= max(self._least, LEAST_FIRST_ROWS):
                [scores] = study.evaluate([study.random_trial(size := size // 2)])
                self._budget.spend(1)
        self._reference = (first if scores.failure else scores).required(study.learner)
        if size < asked:
            why = f"failed ({first.failure})" if first.failure else "would need gigabytes"
            warnings.warn(
                f"a fit on {asked:,} rows {why}, so the size is sought against a random sample of "
                f"{size:,}",
                stacklevel=2,
            )
        self.reference = WHOLE if size == len(self._pool) else f"random sample of {size:,} rows"
        # Of a table too large to hold, the reference is what there is to fall back on.
        self._most = size if self._problem.target.is_sample else len(self._pool)
        self._largest = min(MOST_SHARE * self._most, len(self._distinct))
        self._record(self.reference, size, self._reference)

    def _record(self, method: str, size: int, scores: Scores) -> float:
        """Adds to the curve, and returns the gap with its allowance."""
        gap, error = self._gap(scores)
        self.curve.append((method, size, scores.score, gap, error))
        return float(gap + ALLOWANCE * np.nan_to_num(error))

    def _gap(self, scores: Scores) -> tuple[float, float]:
        """And its standard error."""
        reference = self._reference
        loss = max(self._study.learner.scorer.loss(reference.score), np.finfo(float).tiny)
        with np.errstate(over="ignore"):
            gap = np.float64(reference.score - scores.score) / loss
            error = np.float64(0 if scores is reference else scores.lead_error(reference)) / loss
        return float(gap), float(error)

    def _new_rounds(self, size: int) -> Rounds:
        return make_rounds(self._study, self._merged, self._taught, size, self._goal.distils)

    def _grow(self, size: int) -> None:
        """Two evaluations are left for scoring the rows."""
        rows = len(self._merged)
        kind = rounds_for(self._study.learner, self._merged, self._goal.distils, size / rows)
        if type(self._rounds) is not kind:
            self._rounds = self._new_rounds(size)
        is_costly = not self._is_boosted and rows > LARGE_ROWS and size > COSTLY_SHARE * rows
        growth = math.inf if is_costly else ROUND_GROWTH
        (rounds := self._rounds).aim_at(size)
        steps = math.ceil(math.log(size / len(rounds.kept)) / math.log(1 + growth))
        for step in rounds.sizes(max(steps, 1)):
            if self._budget.left <= 2:
                break
            rounds.grow(step)
            self._budget.spend(1)
        rounds.fill(size)

    def _fall_back(self) -> Outcome:
        is_whole = not self._problem.target.is_sample
        winner = RandomSample(
            keep=1.0 if is_whole else self._most, task=self._problem.target.task, random_state=0
        )
        return Outcome(winner._select(self._problem), winner, {}, self._reference.score, False)

    def _deliver(self, method: str) -> tuple[Selector, Selection, bool]:
        """The judged rows, unless the held-out ones matter, as they do on a large table.

        The reference lacked those too, so it takes the same share of all rows to come as near to
        the whole table.
        """
        problem, split, context, left = self._problem, self._split, self._context, self._budget.left
        study, learner, rounds = self._study, self._study.learner, self._rounds
        places, stages = self._distinct[rounds.kept], rounds.stages
        targets = self._kept.new_targets
        chosen = Selection(study.candidates[places], rounds.weights, stages, targets)
        if method == "random":
            chosen = Selection(study.candidates[places := study.random_rows(len(places))])
        planned = max(min(default_rounds(len(places), len(problem), learner), left), 1)
        wishes = {"keep": len(places), "rounds": planned, "n_jobs": study.memory.tasks.threads}
        winner = make_candidate(method, learner, context.seed, **wishes)
        is_large = self.reference == WHOLE and len(self._pool) > LARGE_ROWS
        is_wanted = (is_large or problem.target.is_rare_event) and not split.is_given and left > 0
        if is_wanted or split.times is not None:
            count = len(places) * (len(problem) if is_large else len(self._pool)) // len(self._pool)
            count = max(count, least_size(problem.target, problem.always_keep))
            return *reselect(winner, problem, chosen, replace(context, count=count)), True
        # With every row given, fitting it only records them.
        winner._select(problem.take(np.sort(chosen.rows)), self._study)
        winner.sample_indices_ = np.sort(places)
        if chosen.stages is not None:
            winner.order_ = places
        if chosen.targets is not None:
            winner.targets_ = chosen.targets[np.argsort(places)]
        return winner, chosen, False

    def _warn_if_unmet(self, kept: int, unmet_gap: float | None) -> None:
        rows = self._problem.target.table_rows
        within = f"within {self._goal.tolerance * 100:g}% of the loss of the {self.reference}"
        if unmet_gap is not None:
            message = (
                f"the search was stopped before any size came {within}; keeping {kept:,} rows, "
                f"whose loss may be {unmet_gap:.1%} higher"
            )
        elif kept > rows / 2:
            part = "all" if kept >= rows else f"{kept:,} of"
            message = (
                f"no size up to half the table is surely {within}; keeping {part} {rows:,} rows. "
                "A larger tolerance keeps fewer"
            )
        else:
            return
        warnings.warn(message, stacklevel=2)
