"""The base class of all selectors, which takes one from a table to its fitted attributes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import has_fit_parameter, validate_data

from coresift.kernels.arguments import check_seconds, draw_seed
from coresift.learners.columns import without_unused_columns
from coresift.learners.estimators import essential_rows, task_of, weight_parameter
from coresift.learners.learner import Learner
from coresift.learners.loss_names import is_ranker
from coresift.problem import Problem
from coresift.problem.containers import take_rows, with_values
from coresift.problem.copies import with_originals
from coresift.problem.strata import essentials_first, rows_for_labels
from coresift.problem.target import Target, Task, likeliest_classes
from coresift.problem.whole_groups import as_whole_groups
from coresift.selectors.keep import count_kept, warn_of_one_row
from coresift.selectors.selection import Selection, checked_selection
from coresift.study import Study
from coresift.support.naming import top_level
from coresift.support.progress import Deadline, Progress, progress_bar
from coresift.support.stored import StoredEstimator
from coresift.support.threads import limited_libraries

# Selecting again from more rows keeps the rounds that made up this share of the rows.
RESUMED_SHARE = 0.75
PER_ROW_PARAMETERS = ("sample_weight", "groups", "always_keep")


@dataclass(frozen=True)
class Context:
    """What one run of a selector may spend.

    Attributes
    ----------
    count : int
        The most rows to keep: `keep` as a number, or all of them for a selector without it.
    seed : int
    learner : Learner or None
        The selector's `estimator` and `scoring`, if it has an estimator.
    n_jobs : int or None
    progress : callable
        Takes the finished share of the work.
    deadline : Deadline
        The selector's `max_time`, which ``deadline.is_late()`` checks.
    """

    count: int
    seed: int
    learner: Learner | None
    n_jobs: int | None
    progress: Progress
    deadline: Deadline
    _study: Study | None = None

    @property
    def study(self) -> Study:
        assert self._study, "`choose` is always given one"
        return self._study

    @property
    def required_learner(self) -> Learner:
        return self.study.learner


Choose = Callable[[Problem, Context], Selection]


@top_level
class Selector(StoredEstimator, ABC):
    """The base of every selector. A new one is a scikit-learn constructor and `choose`.

    These constructor parameters are optional, and have their usual meaning where they exist:
    `keep`, `task`, `random_state`, `n_jobs`, `verbose`, `max_time`, `estimator`, `scoring` and
    `pos_label`. The class attributes declare what a method does, and `check_selector` holds it
    to them.

    Attributes
    ----------
    tasks : tuple of str
        Any other task is refused.
    needs_target : bool
        Otherwise ``fit(X)`` works, and ``problem.target.values`` then has no columns.
    takes_several_targets : bool
        ``problem.target.values`` may have a column for each of several numbers or 0/1 labels.
    keeps_sparse : bool
        It never makes a wide sparse matrix dense.
    exact_size : bool
        It keeps exactly `keep` rows, rather than at most that many.
    keeps_classes : bool
        It keeps a row of every class.
    gives_weights : bool
        Its rows come with weights.
    builds_around : bool
        `choose` sees the rows in ``problem.always_keep``, and they count toward
        ``context.count``. Otherwise it sees only the other rows, and a count that leaves room.

    Examples
    --------
    >>> class Largest(Selector):
    ...     def __init__(self, keep=0.1):
    ...         self.keep = keep
    ...     def choose(self, problem, context):
    ...         return Selection(problem.features[:, 0].argsort()[-context.count :])
    >>> Largest(keep=2).fit_resample([[3], [1], [2]], [0.3, 0.1, 0.2])
    ([[3], [2]], [0.3, 0.2])
    """

    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression")
    needs_target: ClassVar[bool] = True
    takes_several_targets: ClassVar[bool] = False
    keeps_sparse: ClassVar[bool] = False
    exact_size: ClassVar[bool] = True
    keeps_classes: ClassVar[bool] = False
    gives_weights: bool = False
    builds_around: ClassVar[bool] = False

    # It shares a job's study, and seeks out hard rows, so a lake's pool should hold those.
    _has_teacher: ClassVar[bool] = False
    # Any weights included, its rows stand for the table, so that a model needs no correction.
    _is_unbiased: bool = False

    __metadata_request__fit: ClassVar = dict.fromkeys(PER_ROW_PARAMETERS, True)

    @abstractmethod
    def choose(self, problem: Problem, context: Context) -> Selection:
        """At most ``context.count`` rows of `problem`."""

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        always_keep: Any = None,
    ) -> Self:
        """Choose the rows, and leave their positions in `sample_indices_`.

        Parameters
        ----------
        X : array, sparse matrix, or pandas or polars frame
            Text columns and missing cells are allowed, and so are columns of vectors.
        y : array or series of shape (rows,)
            Some methods also take a table of several targets, or none.
        sample_weight : array of shape (rows,), optional
            A method that fits an estimator trains and scores it with these. The kept rows'
            weights go to `sample_weight_`.
        groups : array of shape (rows,), optional
            A method that holds rows out holds out whole groups. For a ranker they are the
            queries, and each is kept or dropped as one.
        always_keep : array, optional
            A mask, or positions, of rows to keep in any case. They count toward `keep`.
        """
        warn_of_one_row(getattr(self, "keep", None))
        problem = Problem.of(X, y, self._task(), sample_weight, groups, always_keep)
        ranks = is_ranker(getattr(self, "estimator", None))
        return self._fit(replace(problem, has_whole_groups=ranks))

    def fit_resample(self, X: Any, y: Any = None, **fit_params: Any) -> tuple[Any, Any]:
        """Fit, and return the kept rows of `X` and `y`, in their own order and containers.

        A method that distils returns its new targets, with the likeliest class for chances.
        """
        if self._needs_weights:
            raise ValueError(
                f"{type(self).__name__}'s rows mislead without their weights, which fit_resample "
                "cannot return; use SelectThenFit, or call fit and train on sample_indices_ with "
                "sample_weight_"
            )
        kept = self.fit(X, y, **fit_params).sample_indices_
        if (targets := getattr(self, "targets_", None)) is not None:
            values = self.classes_[likeliest_classes(targets)] if len(self.classes_) else targets
            return take_rows(X, kept), with_values(take_rows(y, kept), values)
        return take_rows(X, kept), None if y is None else take_rows(y, kept)

    def get_metadata_routing(self) -> Any:
        """What `fit` requests is requested for `fit_resample`, which imbalanced-learn calls."""
        request = super().get_metadata_routing()
        request.fit_resample = copy(request.fit)
        request.fit_resample.method = "fit_resample"
        return request

    def set_fit_resample_request(self, **requests: Any) -> Self:
        """The same as `set_fit_request`, under the name that imbalanced-learn's samplers use."""
        return self.set_fit_request(**requests)

    def _task(self) -> Task:
        estimator, scoring = getattr(self, "estimator", None), getattr(self, "scoring", None)
        return task_of(estimator, getattr(self, "task", "auto"), scoring)

    @property
    def _needs_weights(self) -> bool:
        return self.gives_weights

    def _fit(self, problem: Problem, study: Study | None = None) -> Self:
        self._select(problem, study)
        return self

    def _select(
        self,
        problem: Problem,
        study: Study | None = None,
        deadline: Deadline | None = None,
        progress: Progress | None = None,
        choose: Choose | None = None,
    ) -> Selection:
        """Fit, within a larger run's study and limits. The weights are the method's own."""
        name, target = type(self).__name__, problem.target
        deadline = deadline or Deadline(check_seconds(getattr(self, "max_time", None)))
        self._check_target(target)
        validate_data(self, problem.take(np.arange(1)).given, skip_check_array=True)
        seed, problem = (
            draw_seed(getattr(self, "random_state", None)),
            problem.without_empty_classes(),
        )
        count = self._count(problem)
        if self._has_teacher and study is None:
            problem = with_originals(problem)
        if (estimator := getattr(self, "estimator", None)) is not None and not weight_parameter(
            estimator
        ):
            problem = replace(problem, receiver=problem.receiver._replace(weighs=False))
        problem = self._with_essential_rows(problem, count, seed)
        if problem.has_whole_groups:
            groups = problem.required_groups
            problem = problem.keeping(np.isin(groups, groups[problem.always_keep]))
            if (
                needed := problem.always_keep.sum()
                or np.unique(groups, return_counts=True)[1].min()
            ) > count:
                raise ValueError(
                    f"{count:,} rows are too few to keep whole groups, which take {needed:,}"
                )
        is_shown = bool(getattr(self, "verbose", False)) and not progress
        with limited_libraries(), progress_bar(name, is_shown) as own_progress:
            n_jobs = study.n_jobs if study else getattr(self, "n_jobs", None)
            context = Context(count, seed, None, n_jobs, progress or own_progress, deadline, study)
            run = self._run if self.builds_around else self._run_on_the_rest
            selection = run(choose or self.choose, problem, context)
        if problem.has_whole_groups:
            rows = as_whole_groups(selection.rows, problem, count, seed)
            ones = (
                None if selection.weights is None else np.full(len(rows), len(problem) / len(rows))
            )
            selection = selection if rows is selection.rows else Selection(rows, ones)
        selection = selection._take(np.argsort(selection.rows))
        self.task_: Any = target.task if target.columns else None
        self.sample_indices_, self.sample_weight_ = selection.rows, selection.weights
        if problem.weights is not None:
            own = 1 if selection.weights is None else selection.weights
            self.sample_weight_ = own * problem.weights[selection.rows]
        self._stages, targets = selection.stages, selection.targets
        if targets is None and not getattr(self, "distil", False):
            self.__dict__.pop("targets_", None)
            return selection
        self.classes_, kept = problem.target.classes, problem.target.take(selection.rows)
        self.targets_ = kept.as_new_targets() if targets is None else targets
        return replace(selection, targets=self.targets_)

    def _check_target(self, target: Target) -> None:
        name = type(self).__name__
        if not target.columns and self.needs_target:
            raise ValueError(
                f"{name} requires y to be passed, but the target y is None; SummarySample, "
                "Representatives and RandomSample need no target"
            )
        if target.columns > 1 and not self.takes_several_targets:
            raise ValueError(
                f"{name} takes one target, so y should be a 1d array, but it has {target.columns} "
                "columns; AutoSelector, TeacherSample and SummarySample are among those that take "
                "several"
            )
        if target.columns and target.task not in self.tasks:
            raise ValueError(f"{name} is for {' and '.join(self.tasks)}, not {target.task}")

    def _reselect(
        self, problem: Problem, earlier: Selection, count: int, study: Study | None, *limits: Any
    ) -> tuple[Self, Selection]:
        """A copy fitted on `problem`, of which this one chose the `earlier` rows from a part.

        Any `study` has all rows. A method of rounds goes on from its first ones, except in time
        order.
        """
        again, stages = copy(self), np.zeros(len(problem), np.intp)
        if hasattr(self, "keep"):
            again.set_params(keep=count)
        if problem.times is None and earlier.stages is not None and self._has_teacher:
            room = min(RESUMED_SHARE * count, count - problem.always_keep.sum())
            is_early = np.bincount(earlier.stages).cumsum()[earlier.stages] <= room
            stages[earlier.rows] = earlier.stages * is_early
            problem = replace(
                problem, earlier=np.isin(np.arange(len(problem)), earlier.rows[is_early])
            )
        chosen = again._select(problem, study, *limits)
        if chosen.stages is not None:
            stages[chosen.rows] += np.where(chosen.stages, chosen.stages + stages.max(), 0)
            again._stages = stages[chosen.rows]
            if (order := getattr(again, "order_", None)) is not None:
                again.__dict__["order_"] = order[np.argsort(stages[order], kind="stable")]
        return again, replace(chosen, stages=again._stages)

    def _count(self, problem: Problem) -> int:
        return count_kept(self.keep, problem) if hasattr(self, "keep") else len(problem)

    def _estimator_for(self, problem: Problem, count: int) -> tuple[Any, Problem]:
        """The estimator, if any, and the problem as it should see it."""
        return getattr(self, "estimator", None), problem

    def _learner_for(self, problem: Problem, count: int, seed: int) -> tuple[Any, Problem]:
        estimator, problem = self._estimator_for(problem, count)
        if estimator is None:
            return None, problem
        problem = without_unused_columns(estimator, problem)
        metric = self._scoring_for(problem.target), getattr(self, "pos_label", None)
        calibrates = problem.receiver.corrects and self._has_teacher
        return Learner(
            estimator, problem.target, *metric, seed=seed, calibrates=calibrates
        ), problem

    def _scoring_for(self, target: Target) -> Any:
        return getattr(self, "scoring", None)

    def _with_essential_rows(self, problem: Problem, count: int, seed: int) -> Problem:
        if problem.target.is_multilabel and self.keeps_classes:
            return problem.keeping(
                rows_for_labels(problem.target, problem.always_keep, count, seed)
            )
        estimator = getattr(self, "estimator", None)
        return problem.keeping(essential_rows(estimator, problem, count, seed, self._has_teacher))

    def _run(self, choose: Choose, problem: Problem, context: Context) -> Selection:
        if context._study and self.builds_around:
            learner = context.study.learner if hasattr(self, "estimator") else None
        else:
            learner, problem = self._learner_for(problem, context.count, context.seed)
            context = replace(
                context, _study=Study.of(problem, learner, context.seed, context.n_jobs)
            )
        selection = choose(problem, replace(context, learner=learner))
        return checked_selection(selection, type(self).__name__, problem, context.count)

    def _run_on_the_rest(self, choose: Choose, problem: Problem, context: Context) -> Selection:
        """Choose among the rows that need not be kept, and add those that must."""
        forced, free = np.flatnonzero(problem.always_keep), np.flatnonzero(~problem.always_keep)
        if not len(forced):
            return self._run(choose, problem, context)
        chosen = Selection(free[:0], np.empty(0) if self.gives_weights else None)
        if room := context.count - len(forced):
            rest = problem.take(free).without_empty_classes()
            room = max(room, rest.target.n_classes) if self.keeps_classes else room
            chosen = self._run(choose, rest, replace(context, count=room))
            if (targets := chosen.targets) is not None and problem.target.n_classes:
                targets = np.zeros((len(targets), problem.target.n_classes))
                targets[:, problem.target.take(free).class_sizes > 0] = chosen.targets
            chosen = replace(chosen, rows=free[chosen.rows], targets=targets)
        chosen = checked_selection(chosen, type(self).__name__, problem, len(problem))
        # It may have kept a row of a class that has one already, and for which there is no room.
        kept = problem.take(chosen.rows)
        order = essentials_first(np.arange(len(kept)), kept.target, kept.always_keep)
        return chosen._take(order[: context.count])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.needs_target
        tags.target_tags.multi_output = self.takes_several_targets
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def run_selector(selector: Any, problem: Problem, study: Study | None = None) -> Selection:
    """Fit any object with a selector's interface. Ours share the problem's encoding."""
    if type(selector).fit is Selector.fit:
        selector._fit(problem, study)
    else:
        forced = problem.always_keep if problem.always_keep.any() else None
        given = zip(PER_ROW_PARAMETERS, (problem.weights, problem.groups, forced), strict=True)
        extra = {
            name: value
            for name, value in given
            if value is not None and has_fit_parameter(selector, name)
        }
        selector.fit(
            problem.given, problem.target.given if problem.target.columns else None, **extra
        )
    return selection_of(selector)


def selection_of(selector: Any) -> Selection:
    """From a fitted one. The weights are those to train with."""
    others = (getattr(selector, name, None) for name in ("sample_weight_", "_stages", "targets_"))
    return Selection(selector.sample_indices_, *others)
