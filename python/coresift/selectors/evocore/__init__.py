"""Coresets by two-objective search: few rows, and a low error for one estimator."""

from dataclasses import field, replace
from typing import Any, Literal, get_args

import numpy as np
import polars as pl
from sklearn.pipeline import Pipeline

from coresift.kernels.arguments import Indices, Seed, check_choice, check_count
from coresift.kernels.nsga2 import Front
from coresift.learners.estimators import seeded_cv
from coresift.learners.models import make_model
from coresift.learners.subset_scores import EstimatorFitness
from coresift.problem import Problem
from coresift.problem.features import TableEncoder
from coresift.problem.splits import Split, split_rows
from coresift.problem.strata import least_size, stratified_order
from coresift.problem.target import Target, Task
from coresift.selectors.base import Context, Selector
from coresift.selectors.evocore.front import (
    Scored,
    score_front,
    warn_if_far_below,
    with_forced_rows,
)
from coresift.selectors.evocore.guided import GuidedSearch
from coresift.selectors.evocore.objective import build_fitness
from coresift.selectors.evocore.paper import PaperSearch
from coresift.selectors.selection import Selection
from coresift.support.naming import top_level_estimator
from coresift.support.progress import Budget, part_of

SearchName = Literal["guided", "paper"]
# Of a time limit, what the search may use when the front's members then take a fit each.
SEARCH_TIME_SHARE = 0.5


@top_level_estimator
class EvoCore(Selector):
    """Search for the few rows on which an estimator does best on all the others.

    NSGA-II minimises a subset's size and the error, on the training rows, of the estimator fitted
    on it. A validation part, from which no row is kept, helps to choose from the resulting front.

    Parameters
    ----------
    estimator : estimator, optional
        Sees the features as given. By default `StandardScaler` and ridge, both fitted on the subset
        alone, after text is one-hot encoded and missing cells are filled. Ridge, alone or after
        `StandardScaler`, is evaluated in batches, hundreds of times faster than other estimators,
        unless the rows have weights.
    keep : int or float, optional
        The most rows to keep, and the size on which the search concentrates. Without it, the
        limit is a tenth of the rows, the answer is the smallest subset that is about as good as
        the best, and a warning says if that is far below the whole table's score.
        ``keep=1.0`` keeps every row, without a search.
    search : {"guided", "paper"}
        "paper" follows the publication, whose budget grows with the square of the rows.
        Weights do not steer it.
    scoring : str or callable, optional
        As in scikit-learn. By default weighted F1, or negated RMSE.
    pos_label
    max_time : float, optional
        Stop searching after about this many seconds. The result then depends on the machine's
        speed, and `timed_out_` says so.
    max_evaluations : int, optional
        Candidates to try. The default depends only on the table's shape and the estimator's kind.
    cv : int, splitter or iterable, optional
        Its first split gives the validation part. By default a tenth, stratified or by `groups`.
        With a splitter for time order, such as `TimeSeriesSplit`, the guided search judges sizes
        on the last split, and then searches all rows at the chosen size.
    task, random_state
    n_jobs : int, optional
        Threads for ridge, or joblib workers for other estimators. By default all cores.
    verbose

    Attributes
    ----------
    front_ : polars.DataFrame
        The non-dominated subsets, the smallest first: ``size``, ``train_score``,
        ``validation_score`` and ``indices``. Higher scores are better.
    estimator_ : estimator
        Fitted on the kept rows.
    validation_indices_ : array
        The rows held out. Empty for a table too small to split, which validates on its own rows.
    reselected_ : bool
        Whether the kept rows come from a second search, of all rows, and so are not in `front_`.
    n_evaluations_ : int
    timed_out_ : bool
    sample_indices_, sample_weight_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> coreset = EvoCore(keep=9, random_state=0).fit(X, y)
    >>> len(coreset.sample_indices_) <= 9, coreset.estimator_.score(X, y) > 0.95
    (True, True)

    References
    ----------
    Barbiero, Squillero and Tonda, "Uncovering Coresets for Classification With Multi-Objective
    Evolutionary Algorithms".
    """

    keeps_classes = builds_around = True
    exact_size = False

    estimator: Any = field(default=None, kw_only=False)
    keep: float | None = None
    search: SearchName = "guided"
    scoring: Any = None
    pos_label: Any = None
    max_time: float | None = None
    max_evaluations: int | None = None
    cv: Any = None
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    @property
    def front_(self) -> pl.DataFrame:
        # Stored as arrays, because polars does not promise to read its old pickles.
        return pl.DataFrame(self._front)

    def choose(self, problem: Problem, context: Context) -> Selection:
        check_choice("search", self.search, get_args(SearchName))
        if self.max_evaluations is not None:
            check_count("max_evaluations", self.max_evaluations, most=2**63)
        if is_published := self.search == "paper":
            problem = replace(problem, weights=None, originals=None)
            context.required_learner.may_repeat_rows = False
        size = round(len(problem) / 10)
        split = split_rows(
            problem, seeded_cv(self.cv, context.seed), size, context.seed, in_time=not is_published
        )
        self.n_evaluations_, self.reselected_ = 0, False
        if self.keep is not None and context.count == len(problem):
            # Holding rows out must not cost any to someone who asked for all of them.
            whole = Front([np.arange(len(split.training))], np.zeros(1))
            fitness = build_fitness(problem, split, context.required_learner, self.n_jobs)
            front, kept = score_front(whole, fitness, split), np.arange(len(problem))
        elif split.times is None:
            front, kept = self._search(problem, split, context)
        else:
            front, kept = self._search_twice(problem, split, context)
        self.estimator_ = context.required_learner.fit(problem.take(kept))
        if self.estimator is None:
            # The encoder stays fitted on the whole table, as it was when the rows were scored.
            encoder = problem.inputs.encoder(TableEncoder)
            self.estimator_ = Pipeline([("encoder", encoder), *self.estimator_.steps])
        self._front = {
            "size": front.sizes,
            "train_score": front.training,
            "validation_score": front.validation,
            "indices": [member.tolist() for member in front.members],
        }
        self._rows_in, self._training_indices = len(problem), np.sort(split.training)
        self.validation_indices_, self.timed_out_ = split.validation, context.deadline.was_missed
        return Selection(kept)

    def _count(self, problem: Problem) -> int:
        if self.keep is not None:
            return super()._count(problem)
        forced = int(problem.always_keep.sum())
        tenth = min(len(problem) // 10 + forced, len(problem))
        return max(tenth, least_size(problem.target, problem.always_keep))

    def _estimator_for(self, problem: Problem, count: int) -> tuple[Any, Problem]:
        if self.estimator is not None:
            return self.estimator, problem
        return make_model("ridge", problem.target.task), problem.given_as(TableEncoder)

    def _scoring_for(self, target: Target) -> Any:
        """The paper's metric, which ridge is scored by in batches, also for a rare class."""
        return self.scoring or ("f1_weighted" if target.n_classes else None)

    def _with_essential_rows(self, problem: Problem, count: int, seed: int) -> Problem:
        if self.search == "paper":
            return problem
        return super()._with_essential_rows(problem, count, seed)

    def _search_twice(
        self, problem: Problem, split: Split, context: Context
    ) -> tuple[Scored, Indices]:
        """Judge sizes on the later rows, then search all rows at the chosen one."""
        late = np.count_nonzero(problem.always_keep) - problem.always_keep[split.training].sum()
        room = max(context.count - late, least_size(problem.target, problem.always_keep))
        deadline, progress = context.deadline.part(0.5), part_of(context.progress, 0, 0.5)
        first = replace(context, count=room, deadline=deadline, progress=progress)
        front, earlier = self._search(problem, split, first, searches=2)
        count = min(len(earlier) + late, context.count)
        order = stratified_order(problem.target, np.random.default_rng(context.seed))
        second = replace(context, count=count, progress=part_of(context.progress, 0.5, 1))
        self.reselected_ = True
        return front, self._search(problem, Split(order, order[:0]), second, searches=2)[1]

    def _search(
        self, problem: Problem, split: Split, context: Context, searches: int = 1
    ) -> tuple[Scored, Indices]:
        training = problem.take(split.training)
        split = split._replace(training=split.training[training.rows_with_weight(1)])
        fitness = build_fitness(problem, split, context.required_learner, self.n_jobs)
        training, deadline = problem.take(split.training), context.deadline
        least = max(problem.target.n_classes, 1)
        sizes = least, min(max(context.count - len(fitness.always_keep), least), len(training))
        if self.search == "paper":
            search = PaperSearch(fitness, training.target, sizes)
        else:
            concentrate = self.keep is not None or self.reselected_
            search = GuidedSearch(fitness, training.target, sizes, concentrate)
        if isinstance(fitness, EstimatorFitness):
            deadline = fitness.deadline = deadline.part(SEARCH_TIME_SHARE)
        limit = max(int((self.max_evaluations or search.default_evaluations) // searches), 1)
        budget = Budget(limit, deadline, context.progress)
        found = search.run(budget, context.seed, self.n_jobs)
        self.n_evaluations_ += budget.spent
        if isinstance(fitness, EstimatorFitness):
            fitness.deadline = context.deadline
        front = score_front(with_forced_rows(found, training, context.count), fitness, split)
        chosen = search.choose(front)
        is_own_size = self.search == "guided" and self.keep is None and not self.reselected_
        if is_own_size and not context.deadline.is_late():
            metric = context.required_learner.scorer.metric
            warn_if_far_below(front, chosen, fitness, len(training), metric)
        return front, front.members[chosen]
