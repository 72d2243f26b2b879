"""A race between our methods under the user's estimator, and its winner's rows."""

from copy import copy
from dataclasses import field, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from coresift.kernels.arguments import Indices, Seed, check_count, check_not_negative
from coresift.learners.estimators import require_weight_parameter, seeded_cv
from coresift.learners.models import LARGE_ROWS, default_model, ready_model
from coresift.problem import Problem, Receiver
from coresift.problem.counters import row_counters
from coresift.problem.features import BalancedEncoder
from coresift.problem.splits import split_rows
from coresift.problem.target import Task
from coresift.selectors.auto.centring import CENTRING_FITS
from coresift.selectors.auto.lineup import Entry
from coresift.selectors.auto.race import race, reselect
from coresift.selectors.auto.sizing import CURVE_COLUMNS, Goal, SizeSearch
from coresift.selectors.base import Context, Selector
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.selection import Selection
from coresift.selectors.teacher.distilling import check_distillable
from coresift.study import Study
from coresift.support.naming import top_level_estimator
from coresift.support.silence import no_warnings
from coresift.support.wording import named

VALIDATION_SHARE, LARGE_VALIDATION_SHARE, MOST_VALIDATION_ROWS = 0.2, 0.1, 10_000
MOST_SIZING_ROWS = 25_000


@top_level_estimator
class AutoSelector(Selector):
    """Keep the rows on which your estimator does best, by whichever method finds them.

    Our methods and a random sample race on held-out rows. On a large table the main candidate is
    `TeacherSample`, whose rows become weighted draws if many are kept with weights. On a
    small one, more methods race, and swaps then improve the winner. Unless `keep` is "auto", the
    estimator never trains on more than `keep` rows.

    Parameters
    ----------
    estimator : estimator, optional
        Sees the features as given. By default a random forest, or boosting for a large table,
        after text is one-hot encoded and missing cells are filled. For a wide sparse matrix and
        for embeddings it is ridge.
    keep : int, float or "auto"
        A number of rows, or a fraction of them. "auto" grows a selection until its held-out loss
        is within `tolerance` of the whole table's, and warns if that takes over half the rows.
    tolerance : float
        For "auto", the share by which the loss may be higher. The loss is an error such as RMSE,
        or 1 minus a score such as F1.
    reference_size : int, optional
        For "auto", compare with a random sample of this many rows rather than the whole table.
    scoring : str or callable, optional
        As in scikit-learn. By default negated RMSE, or weighted F1, or log loss for two classes
        of which the smaller has under 15% of the rows. A metric that only ranks or decides, such
        as AUC, lets the classes be evened out, and so lets the probabilities be off.
    pos_label : label, optional
        The class that a two-class score such as "f1" is about. By default 1 if that is a label,
        and otherwise the rarer class.
    weighted : bool or "auto"
        Let the rows rely on weights, which makes them worth more, above all with a rare class.
        `sample_weight_` then holds the weights to train with, and `fit_resample` is refused.
        "auto" only does so for `SelectThenFit`, which applies them itself.
    distil : bool
        Let `DistilledSample` race too, or with "auto" grow its rows. `targets_` then holds the
        targets to train on, which are the rows' own if another method wins.
    scale : bool
        False takes the table as one vector, such as an embedding, wherever a method measures
        distances.
    max_time : float, optional
        Start no new step after about this many seconds. The result then depends on the machine's
        speed, and `timed_out_` says so.
    max_evaluations : int, optional
        The most fits of the estimator or of a cheap version of it. By default 32 on a small table,
        and otherwise as many as the teacher's rounds need.
    cv : int, splitter or iterable, optional
        Its first split gives the held-out rows. By default a fifth, or a tenth of a large table,
        at most 10,000, stratified or by `groups`.
        With a splitter for time order, such as `TimeSeriesSplit`, the race is judged
        on the last split, and its winner then selects from all rows.
    task, random_state, n_jobs, verbose

    Attributes
    ----------
    scores_ : dict
        Each method's score on the held-out rows; higher is better. Empty if every row is kept.
        Where the teacher races for a forest or a smooth model other than an SVR of a skewed target,
        they are its student's.
    best_selector_ : selector
        The winner, fitted on the rows outside `validation_indices_`, or on all if `reselected_`.
    reselected_ : bool
        Whether the winner selected again from all rows, in place of the swaps. It does in time
        order, for a rare class, if `keep` is over half of the rows not held out, if it is "auto"
        on a large table, and if it is "teacher", "importance", "prototypes" or "influence".
    best_score_ : float
        The held-out score after the swaps. The held-out rows chose it, so it is optimistic.
    curve_ : polars.DataFrame
        With "auto", the reference and each size tried: ``method``, ``size``, ``score``, and the
        loss's excess over the reference's, as a share of it, in ``gap`` and ``gap_error``.
    reference_ : str or None
        With "auto", what the loss was compared with.
    targets_, classes_ : array
        With `distil`, as in `DistilledSample`.
    validation_indices_ : array
    n_evaluations_ : int
    timed_out_ : bool
    sample_indices_, sample_weight_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> X, y = load_digits(return_X_y=True)
    >>> selector = AutoSelector(SVC(), keep=50, max_evaluations=12, random_state=0).fit(X, y)
    >>> len(selector.sample_indices_), selector.best_score_ > selector.scores_["random"]
    (50, True)
    """

    keeps_classes = builds_around = _has_teacher = True
    keeps_sparse = takes_several_targets = True

    estimator: Any = field(default=None, kw_only=False)
    keep: float | Literal["auto"] = 0.1
    tolerance: float = 0.01
    reference_size: int | None = None
    scoring: Any = None
    pos_label: Any = None
    weighted: bool | Literal["auto"] = "auto"
    distil: bool = False
    scale: bool = True
    max_time: float | None = None
    max_evaluations: int | None = None
    cv: Any = None
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def choose(self, problem: Problem, context: Context) -> Selection:
        if self.max_evaluations is not None:
            check_count("max_evaluations", self.max_evaluations)
        self._curve: list[tuple[Any, ...]] = []
        self.reference_: str | None = None
        finds_size = self._finds_size()
        if context.count == len(problem) and not finds_size:
            return self._keep_all(problem)
        if self.distil:
            check_distillable(problem)
        if self.gives_weights:
            require_weight_parameter(context.required_learner.estimator)
        rows, is_large = _offered_rows(problem, 1 if finds_size else context.count)
        share = LARGE_VALIDATION_SHARE if is_large and not finds_size else VALIDATION_SHARE
        size = min(
            round(len(problem) * share), MOST_SIZING_ROWS if finds_size else MOST_VALIDATION_ROWS
        )
        split = split_rows(problem, seeded_cv(self.cv, context.seed), size, context.seed)
        split = split.within(rows, problem)
        usable = replace(problem.take(rows), times=split.times)
        study = replace(context.study.within(usable, split), distils=bool(self.distil))
        context = replace(context, _study=study)
        if finds_size:
            search = SizeSearch(split, self._goal(), context)
            outcome, self._curve, self.reference_ = search.run(), search.curve, search.reference
        else:
            # Where a correction follows, weighted draws of their own add nothing to the teacher's.
            wishes = (
                self.gives_weights or problem.receiver == Receiver(weighs=True),
                bool(self.distil),
            )
            entry = Entry(context.count, self.max_evaluations, is_large, *wishes)
            with no_warnings():
                outcome = race(split, entry, context)
        self.best_selector_: Selector = outcome.winner
        self.best_score_ = outcome.best_score
        self.scores_, self.n_evaluations_ = outcome.scores, study.n_fits
        self.validation_indices_, self.reselected_ = rows[split.validation], outcome.is_reselected
        self.timed_out_ = context.deadline.was_missed
        return self._as_asked(rows, outcome.selection)

    @property
    def gives_weights(self) -> bool:  # type: ignore[override]
        return self.weighted != "auto" and bool(self.weighted)

    @property
    def curve_(self) -> pl.DataFrame:
        # Stored as tuples, because polars does not promise to read its old pickles.
        types = (pl.String, pl.Int64, pl.Float64, pl.Float64, pl.Float64)
        return pl.DataFrame(self._curve, dict(zip(CURVE_COLUMNS, types, strict=True)), orient="row")

    def _finds_size(self) -> bool:
        return isinstance(self.keep, str) and self.keep == "auto"

    def _goal(self) -> Goal:
        size = (
            None
            if self.reference_size is None
            else check_count("reference_size", self.reference_size)
        )
        return Goal(
            check_not_negative(named("tolerance"), self.tolerance),
            size,
            self.max_evaluations,
            bool(self.distil),
        )

    def _count(self, problem: Problem) -> int:
        return len(problem) if self._finds_size() else super()._count(problem)

    def _as_asked(self, rows: Indices, chosen: Selection) -> Selection:
        """`chosen` from among `rows`, with weights if they were asked for."""
        weights = (
            np.ones(len(chosen.rows))
            if chosen.weights is None and self.gives_weights
            else chosen.weights
        )
        return Selection(rows[chosen.rows], weights, chosen.stages, chosen.targets)

    def _estimator_for(self, problem: Problem, count: int) -> tuple[Any, Problem]:
        if self.estimator is not None:
            return self.estimator, problem
        name = default_model(problem, None if self._finds_size() else count)
        problem = problem.ignoring(row_counters(problem))
        estimator, form = ready_model(name, problem, BalancedEncoder)
        return estimator, problem.given_as(form)

    def _select(self, problem: Problem, *limits: Any, **how: Any) -> Selection:
        problem = problem if self.scale else replace(problem, is_one_vector=True)
        if self.weighted != "auto":
            receiver = problem.receiver._replace(weighs=bool(self.weighted))
            problem = replace(problem, receiver=receiver)
        return super()._select(problem, *limits, **how)

    def _reselect(
        self, problem: Problem, earlier: Selection, count: int, study: Study | None, *limits: Any
    ) -> tuple[Self, Selection]:
        def choose(problem: Problem, context: Context) -> Selection:
            rows = _offered_rows(problem, context.count)[0]
            if problem.splits is not None and problem.splits.shape[1] == 1:
                # Rows that the user named for validation are never kept.
                rows = rows[~problem.splits[rows, 0, 1] | problem.always_keep[rows]]
            start = earlier._take(np.flatnonzero(np.isin(earlier.rows, rows)))
            start = replace(start, rows=np.searchsorted(rows, start.rows))
            context = replace(context, _study=replace(context.study, distils=bool(self.distil)))
            with no_warnings():
                again.best_selector_, chosen = reselect(
                    self.best_selector_, problem.take(rows), start, context, CENTRING_FITS
                )
            again.timed_out_ |= context.deadline.was_missed
            return again._as_asked(rows, chosen)

        again = copy(self).set_params(keep=count)
        again.reselected_ = True
        return again, again._select(problem, study, *limits, choose=choose)

    def _keep_all(self, problem: Problem) -> Selection:
        everything = RandomSample(keep=1.0, task=problem.target.task, random_state=0)
        self.best_selector_ = everything._fit(problem)
        self.scores_ = {}
        self.best_score_, self.n_evaluations_ = np.nan, 0
        self.timed_out_ = self.reselected_ = False
        self.validation_indices_ = np.empty(0, np.intp)
        return self._as_asked(everything.sample_indices_, Selection(everything.sample_indices_))


def _offered_rows(problem: Problem, count: int) -> tuple[Indices, bool]:
    """And whether they are many. The teacher then merges copies itself, and heeds their number."""
    if len(rows := problem.distinct_rows(count)) <= LARGE_ROWS:
        return rows, False
    return problem.rows_with_weight(count), True
