"""`AutoSelector` at a given size: the race, and what becomes of its winner."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coresift.learners.estimators import configured
from coresift.learners.families import Linear
from coresift.learners.fits import Fit, Scores, raise_if_all_failed
from coresift.learners.learner import Learner
from coresift.learners.losses import Quantiles
from coresift.learners.smooth import is_smooth
from coresift.problem import Problem
from coresift.problem.splits import Split
from coresift.problem.strata import least_size
from coresift.selectors.auto.centring import CENTRING_FITS, centred, needs_centring
from coresift.selectors.auto.influence import MOST_FITTED_ROUNDS
from coresift.selectors.auto.lineup import Entry, Lineup, is_for_teacher, line_up
from coresift.selectors.auto.polish import polish
from coresift.selectors.base import RESUMED_SHARE, Context, Selector
from coresift.selectors.registry import METHODS
from coresift.selectors.selection import Selection
from coresift.study import Study, Trial
from coresift.study.student import has_boosted_student, stand_in_scores
from coresift.support.progress import Budget

# Of a time limit, what the race may use if its winner is to select again from all rows.
RACE_TIME_SHARE = 0.6
# Of the time that is left, what one candidate may use. Its rows have yet to be scored.
CANDIDATE_TIME_SHARE = 0.6
# In standard errors.
CLEAR_LEAD = 2


class Outcome(NamedTuple):
    selection: Selection
    winner: Selector
    scores: dict[str, float]
    best_score: float
    is_reselected: bool


class Entrant(NamedTuple):
    selector: Selector
    selection: Selection
    """In the whole problem."""
    fit: Fit | None = None


class _OutOfTime(Exception):
    pass


def race(split: Split, entry: Entry, context: Context) -> Outcome:
    study = context.study
    problem, pool = study.problem, study.training
    is_in_time, is_taught = split.times is not None, is_for_teacher(pool, study.learner, entry)
    # Having won with most of the rows, the teacher chooses the rest from all rows. Judging then
    # costs neither a second run nor the held-out rows.
    resumes = is_taught and not (is_in_time or split.is_given)
    raced = int(RESUMED_SHARE * context.count) if resumes else context.count
    # So large a `keep` leaves the pool little choice, so the race is for the same share of it.
    if is_scaled := context.count > len(pool) / 2 and len(pool) < len(problem):
        raced = min(raced, context.count * len(pool) // len(problem))
    raced = max(raced, least_size(pool.target, pool.always_keep))
    reselects = is_scaled or is_in_time or resumes
    runs = 2 if reselects or is_taught else 1
    lineup = line_up(pool, study.learner, entry._replace(size=raced), runs, context.seed)
    deadline = context.deadline.part(RACE_TIME_SHARE) if reselects else context.deadline
    budget = Budget(lineup.evaluations, deadline, context.progress)
    first = replace(study, is_provisional=reselects)
    entrants, scores = _run(lineup, budget, replace(context, count=raced, _study=first))

    winner, selection, fit = entrants[name := _winner(scores, pool, study.learner)]
    best = scores[name]
    if name == "influence":
        winner.set_params(rounds=min(lineup.evaluations - study.n_fits, MOST_FITTED_ROUNDS))
    reselects |= METHODS[name].gains_from_all_rows and not (deadline.was_missed or split.is_given)
    is_open = not (winner._has_teacher or isinstance(study.learner.loss, Quantiles))
    spare = min(CENTRING_FITS, budget.left // 2) * (is_open and needs_centring(study))
    if reselects:
        spare *= name != "influence"
        winner, selection = reselect(winner, problem, selection, context, spare)
    elif is_open and selection.weights is None:
        budget.spend(spare)
        first_fit = fit
        if fit and not is_taught:
            rows, fit = polish(selection.rows, fit, budget, context)
            selection = selection if fit is first_fit else Selection(rows)
        # Any fit of these rows is still held, so the first check is free.
        selection, checked = centred(selection, spare + bool(fit), study, context)
        if (fit := checked or fit) is not first_fit:
            [best] = study.evaluate([study.trial(selection._as_trained(problem))])
    if not reselects and fit:
        study.offer(fit)
    named = {name: each.score for name, each in scores.items()}
    return Outcome(selection, winner, named, best.score, reselects)


def reselect(
    winner: Selector, problem: Problem, earlier: Selection, context: Context, fits: int = 0
) -> tuple[Selector, Selection]:
    """The winner's choice of exactly ``context.count`` rows from all of `problem`.

    So many `fits` may go to centring them.
    """
    study, limits = context.study.with_all_rows(), (context.deadline, lambda _: None)
    winner, chosen = winner._reselect(problem, earlier, context.count, study, *limits)
    study = replace(study, problem=problem).with_all_rows()
    return winner, centred(chosen, fits * (not winner._has_teacher), study, context)[0]


def _run(
    lineup: Lineup, budget: Budget, context: Context
) -> tuple[dict[str, Entrant], dict[str, Scores]]:
    """Each candidate that ended in time. Raises the learner's own error if all of them failed."""
    study, entrants, guessed, longest = context.study, dict[str, Entrant](), {}, 0.0
    has_stand_in = "teacher" in lineup.candidates and _has_stand_in(study, lineup)

    def trial(entrant: Entrant) -> Trial:
        kept = entrant.selection._as_trained(study.problem)
        # An importance sample's weights are for the pool, which may stand for a larger table.
        if entrant.selector.gives_weights:
            kept = kept.weighted(kept.target.weights_in_table(kept.weights))
        return study.trial(kept)

    for name, candidate in lineup.candidates.items():
        if entrants and budget.deadline.is_late(longest / (1 - CANDIDATE_TIME_SHARE)):
            break
        fits, deadline = study.n_fits, budget.deadline.part(CANDIDATE_TIME_SHARE)
        try:
            entrant = _enter(candidate, replace(context, deadline=deadline), bool(entrants))
        except _OutOfTime:
            continue
        start = deadline.elapsed
        if has_stand_in:
            guessed[name] = stand_in_scores(study, entrant.selection.rows, context.count)
        else:
            entrant = entrant._replace(fit=study.fit(trial(entrant).kept))
            # Under a time limit, the next candidate must know what a score takes.
            (study.evaluate if deadline.is_set else study.start)([trial(entrant)])
        entrants[name], longest = entrant, max(longest, deadline.elapsed - start)
        budget.spend(max(study.n_fits - fits, 1), longest)
    scores = guessed
    if not has_stand_in:
        trials = list(map(trial, entrants.values()))
        scores = dict(zip(entrants, study.evaluate(trials), strict=True))
    raise_if_all_failed(each.failure for each in scores.values())
    return entrants, scores


def _has_stand_in(study: Study, lineup: Lineup) -> bool:
    """Whether a student of our own may judge, so that a slow model need not be fitted."""
    learner, problem = study.learner, study.problem
    return (
        learner.family.has_close_student(problem.target.values)
        and (is_smooth(learner, problem) or has_boosted_student(learner, problem))
        and not learner.scorer.needs_model
        and learner.loss.is_imitated
        and problem.target.columns == 1
        and problem.target.n_classes != 1
        and not {"importance", "distil"} & lineup.candidates.keys()
    )


def _enter(candidate: Selector, context: Context, may_quit: bool) -> Entrant:
    def quit_if_late(share: float) -> None:
        # A method with a time limit of its own ends in time by itself.
        if may_quit and not hasattr(candidate, "max_time") and context.deadline.is_late():
            raise _OutOfTime

    study, pool = context.study, context.study.training
    wishes = {"keep": context.count, "task": pool.target.task, "n_jobs": study.memory.tasks.threads}
    selector = configured(candidate, context.seed, **wishes)
    chosen = selector._select(pool, study, context.deadline, quit_if_late)
    return Entrant(selector, replace(chosen, rows=study.candidates[chosen.rows]))


def _winner(scores: dict[str, Scores], pool: Problem, learner: Learner) -> str:
    """The best, unless it only narrowly leads a method that is seldom beaten in its place."""
    # A tie goes to the later candidate, which knows more about the estimator.
    name = max(reversed(scores), key=lambda name: scores[name].score)
    rivals = ["distil", "teacher"] if name == "random" or pool.target.is_rare_event else []
    if isinstance(learner.family, Linear) and not pool.target.is_rare_event:
        # A random sample serves a linear model well, and a biased one can only pull it away.
        rivals = ["random"] if name == "teacher" else rivals[:1]
    # In time order, the teacher is often beaten.
    rivals = [] if name == "distil" or pool.times is not None else rivals
    rivals += ["influence"] if name in ("random", "representatives") else []
    for rival in (rival for rival in rivals if rival != name and rival in scores):
        if _is_narrow_lead(scores[name], scores[rival]):
            return rival
    return name


def _is_narrow_lead(first: Scores, second: Scores) -> bool:
    """The error is that of the parts' mean, which one extreme row moves less than a whole RMSE."""
    if not second.is_known or np.isnan(error := first.lead_error(second)):
        return False
    leads = first.parts - second.parts
    return min(first.score - second.score, leads[np.isfinite(leads)].mean()) <= CLEAR_LEAD * error
