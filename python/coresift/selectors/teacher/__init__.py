"""Rows that a model of the kept rows gets wrong, and a model of all rows gets right."""

import math
from dataclasses import field, replace
from typing import Any

import numpy as np

from coresift.kernels.arguments import Floats, Indices, Seed, check_count
from coresift.learners.class_weights import class_weights
from coresift.learners.families import Booster
from coresift.learners.fits import raise_if_all_failed
from coresift.learners.learner import Learner
from coresift.learners.losses import Quantiles
from coresift.learners.models import ready_model
from coresift.problem import Problem
from coresift.problem.copies import merged_copies
from coresift.problem.counters import row_counters
from coresift.problem.features import BalancedEncoder
from coresift.problem.strata import essentials_first
from coresift.problem.target import Task
from coresift.selectors.base import RESUMED_SHARE, Context, Selector
from coresift.selectors.selection import Selection
from coresift.selectors.teacher.class_rounds import ClassRounds
from coresift.selectors.teacher.distilling import DistilRounds
from coresift.selectors.teacher.group_rounds import GroupRounds
from coresift.selectors.teacher.mean_rounds import MeanRounds
from coresift.selectors.teacher.rounds import Rounds
from coresift.selectors.teacher.weighted_rounds import LEAST_SHARE, UNBIASED_SHARE, WeightedRounds
from coresift.study import Study
from coresift.study.student import has_boosted_student
from coresift.support.naming import top_level_estimator
from coresift.support.silence import no_warnings

# The rounds times the share that is kept come to this, within bounds on the rounds.
STUDENT_PASSES, LEAST_ROUNDS = 1.5, 10
ROUNDS_PER_CHECK = 3
# Hard rows have about even classes. So quotas are needed if one has under this much of its share.
UNEVEN_SHARE = 0.7


@top_level_estimator
class TeacherSample(Selector):
    """Keep the rows that a model of the kept rows gets wrong and a model of all rows gets right.

    The teacher learns from all rows. A student, a cheap version of your estimator, is then fitted
    on the growing selection, and each round adds the rows that would bring it nearest to the
    teacher. Rows that the teacher gets wrong too are noise, and are passed over.

    A model that is trained on the rows as they are predicts each class, or the target's mean, at
    about its true rate. Your estimator is fitted up to six times to check and mend that.

    Parameters
    ----------
    estimator : estimator, optional
        The model that the rows are for, which sees the features as given. By default a booster, or
        ridge for a wide sparse matrix and for embeddings.
    keep
    teacher : estimator or array, optional
        By default histogram gradient boosting, or on such tables a linear model. An estimator is
        fitted on each half of the rows, and predicts the other. An array holds out-of-fold
        predictions: numbers, labels, the second class's chances, or a column of chances for each
        class in sorted order.
    scoring : str or callable, optional
        As in `AutoSelector`. One that only ranks or decides lets the classes be evened out.
    pos_label
    rounds : int, optional
        The most fits of the student. By default 28 for a booster and 16 for other models, and fewer
        when many of the rows are kept.
    max_time : float, optional
        Teach with fewer trees, and skip rounds, to end after about this many seconds. The result
        then depends on the machine's speed, and `timed_out_` says so.
    task, random_state, n_jobs, verbose

    Attributes
    ----------
    order_ : array
        The kept rows' positions, in the order in which they were chosen.
    n_rounds_ : int
    timed_out_ : bool
    sample_indices_, sample_weight_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.svm import SVC
    >>> X, y = make_moons(4000, noise=0.1, random_state=0)
    >>> kept = TeacherSample(SVC(C=10), keep=40, random_state=0).fit_resample(X, y)
    >>> SVC(C=10).fit(*kept).score(X, y) > 0.99
    True

    References
    ----------
    Mindermann et al., "Prioritized Training on Points that are Learnable, Worth Learning, and Not
    Yet Learnt", 2022.
    """

    keeps_classes = builds_around = _has_teacher = True
    keeps_sparse = takes_several_targets = True
    distil = False

    estimator: Any = field(default=None, kw_only=False)
    keep: float = 0.05
    teacher: Any = None
    scoring: Any = None
    pos_label: Any = None
    rounds: int | None = None
    max_time: float | None = None
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def choose(self, problem: Problem, context: Context) -> Selection:
        planned = (
            default_rounds(context.count, len(problem), context.required_learner)
            if self.rounds is None
            else check_count("rounds", self.rounds, least=0)
        )
        rows, self.n_rounds_ = problem.distinct_rows(context.count), 0
        if len(rows) == context.count or problem.target.n_classes == 1:
            shuffled = np.random.default_rng(context.seed).permutation(rows)
            order = essentials_first(shuffled, problem.target, problem.always_keep)
            chosen = Selection(kept := order[: context.count])
            self._is_unbiased = problem.receiver.weighs and problem.originals is not None
            if self._is_unbiased:
                chosen = Selection(kept, merged_copies(problem, kept).target.stands_for)
        else:
            with no_warnings():
                rounds = self._grow(problem, rows, context, planned)
                targets = rounds.trained_on().new_targets
            chosen = Selection(rows[rounds.kept], rounds.weights, rounds.stages, targets)
            self.n_rounds_ = len(rounds.failures)
            self._is_unbiased = rounds.is_unbiased
            context.study.offer(rounds.fit)
        self.order_, self.timed_out_ = chosen.rows, context.deadline.was_missed
        return chosen

    def _estimator_for(self, problem: Problem, count: int) -> tuple[Any, Problem]:
        if self.estimator is not None:
            return self.estimator, problem
        name = "ridge" if problem.is_mostly_vectors else "boosting"
        problem = problem.ignoring(row_counters(problem))
        estimator, form = ready_model(name, problem, BalancedEncoder)
        return estimator, problem.given_as(form)

    def _grow(self, problem: Problem, rows: Indices, context: Context, planned: int) -> Rounds:
        count, deadline = context.count, context.deadline
        study = replace(context.study, distils=True) if self.distil else context.study
        taught = study.teach(problem, rows, count, deadline, self.teacher)[rows]
        rounds = make_rounds(study, merged_copies(problem, rows), taught, count, self.distil)
        context.progress(0.5)
        # Rows that must be kept take the place of the first rounds.
        left = math.log(count / len(rounds.kept)) / (math.log(count / rounds.start) or 1)
        checks = min(rounds.checks, planned // ROUNDS_PER_CHECK)
        sizes, seconds = rounds.sizes(math.ceil((planned - checks) * left)), 0.0
        for nth, size in enumerate(sizes, 1):
            if deadline.is_late(seconds):
                break
            start = deadline.elapsed
            rounds.grow(int(size))
            seconds = deadline.elapsed - start
            context.progress(0.5 + 0.5 * nth / len(sizes))
        rounds.fill(count)
        raise_if_all_failed(rounds.failures)
        if not (study.is_provisional or deadline.is_late()):
            rounds.check(planned - len(sizes))
        return rounds


def make_rounds(
    study: Study, problem: Problem, taught: Floats, count: int, distils: bool
) -> Rounds:
    if isinstance(loss := study.learner.loss, Quantiles):
        raise ValueError(
            f"a teacher serves one quantile, but the model predicts {len(loss.levels)}; "
            "select for each on its own, or give the method auto a number of rows to keep"
        )
    # Provisional rows must be of the kind that those to come will be.
    share = count / len(problem) / (RESUMED_SHARE if study.is_provisional else 1)
    return rounds_for(study.learner, problem, distils, share)(study, problem, taught, count)


def suits_weighted_rounds(learner: Learner, problem: Problem) -> bool:
    """A model that weighs the classes itself would do so by the kept rows' shares."""
    target = problem.target
    return (
        isinstance(learner.family, Booster)
        and has_boosted_student(learner, problem)
        and (learner.taught_loss.follows_mean or learner.taught_loss.has_log_link)
        and target.columns == 1
        and target.n_classes != 1
        and not (target.n_classes and np.ptp(class_weights(learner.estimator, target)))
    )


def rounds_for(learner: Learner, problem: Problem, distils: bool, share: float = 0) -> type[Rounds]:
    """For keeping this `share` of the rows."""
    target, scorer, receiver = problem.target, learner.scorer, problem.receiver
    if distils:
        return DistilRounds
    if problem.has_whole_groups:
        return GroupRounds
    may_draw = receiver.weighs and share >= (LEAST_SHARE if receiver.corrects else UNBIASED_SHARE)
    if may_draw and suits_weighted_rounds(learner, problem):
        return WeightedRounds
    if receiver.corrects or target.columns > 1 or target.n_classes == 1:
        return Rounds
    if not target.n_classes:
        return MeanRounds if learner.predicts_mean else Rounds
    is_uneven = target.table_sizes.min() < UNEVEN_SHARE * target.table_sizes.mean()
    return ClassRounds if scorer.scores_chances or (is_uneven and scorer.needs_chances) else Rounds


def default_rounds(count: int, rows: int, learner: Learner) -> int:
    """Counts get twice as many, since their noise can only be balanced, not avoided."""
    rounds = np.clip(round(STUDENT_PASSES * rows / count), LEAST_ROUNDS, learner.family.most_rounds)
    return int(rounds) * (2 if learner.taught_loss.has_log_link else 1)
