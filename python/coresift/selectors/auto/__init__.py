"""A race between our methods under the user's estimator, then swaps that improve the winner."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from coresift.kernels.arguments import Indices, Seed, check_count
from coresift.learners.estimators import seeded_cv
from coresift.learners.models import default_model, make_model
from coresift.problem import Problem
from coresift.problem.scaling import balance
from coresift.problem.splits import Split, split_rows
from coresift.problem.strata import least_size
from coresift.problem.target import Task
from coresift.selectors.auto.lineup import line_up
from coresift.selectors.auto.polish import polish
from coresift.selectors.auto.race import Judge, enter, race
from coresift.selectors.base import Context, Selection, Selector
from coresift.selectors.random_sample import RandomSample
from coresift.support.naming import top_level
from coresift.support.progress import Budget
from coresift.support.silence import no_warnings

# Of a time limit, what the race may use if its winner is to select again from all rows.
RACE_TIME_SHARE = 0.6
VALIDATION_SHARE, MOST_VALIDATION_ROWS = 0.2, 10_000


@top_level
class AutoSelector(Selector):
    """Keep the rows on which your estimator does best, by whichever method finds them.

    Our methods and a random sample race on held-out rows, and swaps then improve the winner. The
    estimator is never fitted on more than `keep` rows.

    Parameters
    ----------
    estimator : estimator, optional
        Sees the features as given. By default a random forest, or boosting when over 20,000
        rows are kept, after text is one-hot encoded and missing cells are filled.
    keep : int or float
        A number of rows, or a fraction of them.
    scoring : str or callable, optional
        As in scikit-learn. By default weighted F1, or negated RMSE.
    pos_label : label, optional
        The class that a two-class score such as "f1" is about. By default 1 if that is a label,
        and otherwise the rarer class.
    max_time : float, optional
        Start no new step after about this many seconds. The result then depends on the machine's
        speed, and `timed_out_` says so.
    max_evaluations : int, optional
        The most fits of the estimator. By default 2 to 32, from the table's shape and the
        estimator's kind.
    cv : int, splitter or iterable, optional
        Its first split gives the held-out rows. By default a fifth, at most 10,000, stratified or
        by `groups`. With a splitter for time order, such as `TimeSeriesSplit`, the race is judged
        on the last split, and its winner then selects from all rows.
    task : {"auto", "classification", "regression"}
    random_state : int, optional
    n_jobs : int, optional
        Threads. By default all cores.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    scores_ : dict
        Each method's score on the held-out rows; higher is better. Empty if every row is kept.
    best_selector_ : selector
        The winner, fitted on the rows outside `validation_indices_`, or on all if `reselected_`.
    reselected_ : bool
        Whether the winner selected again from all rows, in place of the swaps. It does in time
        order, if it is "prototypes", and if `keep` is over half of the rows not held out.
    best_score_ : float
        The held-out score after the swaps. The held-out rows chose it, so it is optimistic.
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

    keeps_classes = builds_around = True
    best_selector_: Selector

    def __init__(
        self,
        estimator: Any = None,
        *,
        keep: float = 0.1,
        scoring: Any = None,
        pos_label: Any = None,
        max_time: float | None = None,
        max_evaluations: int | None = None,
        cv: Any = None,
        task: Task = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.keep = keep
        self.scoring = scoring
        self.pos_label = pos_label
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.cv = cv
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def choose(self, problem: Problem, context: Context) -> Selection:
        if self.max_evaluations is not None:
            check_count("max_evaluations", self.max_evaluations)
        if context.count == len(problem):
            return self._keep_all(problem)
        size = min(round(len(problem) * VALIDATION_SHARE), MOST_VALIDATION_ROWS)
        split = split_rows(problem, seeded_cv(self.cv, context.seed), size, context.seed)
        self.validation_indices_ = split.validation
        with no_warnings():
            kept = self._search(replace(problem, groups=None, times=split.times), split, context)
        self.timed_out_ = context.deadline.was_missed
        return Selection(kept)

    def _estimator_for(self, problem: Problem, count: int) -> tuple[Any, Problem]:
        if self.estimator is not None:
            return self.estimator, problem
        # Trees work in float32, which balanced values cannot overflow.
        numbers = problem.given_as(balance(problem.features))
        return make_model(default_model(count), problem.target.task), numbers

    def _refit(self, problem: Problem) -> Self:
        again = copy(self)
        return again._fit(problem, choose=again._choose_with_winner)

    def _choose_with_winner(self, problem: Problem, context: Context) -> Selection:
        with no_warnings():
            self.best_selector_, kept = enter(
                self.best_selector_, problem, context, context.deadline
            )
        self.reselected_ = True
        self.timed_out_ |= context.deadline.was_missed
        return Selection(kept)

    def _keep_all(self, problem: Problem) -> Selection:
        everything = RandomSample(keep=1.0, task=problem.target.task, random_state=0)
        self.best_selector_ = everything._fit(problem)
        self.scores_: dict[str, float] = {}
        self.best_score_, self.n_evaluations_ = np.nan, 0
        self.timed_out_ = self.reselected_ = False
        self.validation_indices_ = np.empty(0, np.intp)
        return Selection(everything.sample_indices_)

    def _search(self, problem: Problem, split: Split, context: Context) -> Indices:
        pool_rows, learner = np.sort(split.training), context.required_learner
        pool = problem.take(pool_rows)
        judge = Judge(
            learner, pool, problem.take(split.validation) if len(split.validation) else pool
        )
        # So large a `keep` leaves the pool little choice, so the race is for the same share of it.
        is_scaled = context.count > len(pool) / 2 and len(pool) < len(problem)
        raced = context.count * len(pool) // len(problem) if is_scaled else context.count
        raced = max(raced, least_size(pool.target, pool.always_keep))
        refits = is_scaled or split.times is not None
        lineup = line_up(pool, learner, raced, self.max_evaluations, refits, context.seed)
        deadline = context.deadline.part(RACE_TIME_SHARE) if refits else context.deadline
        budget = Budget(lineup.evaluations, deadline, context.progress)
        results = race(lineup, judge, budget, replace(context, count=raced))
        self.scores_ = {name: judged.trial.score for name, (_, judged) in results.items()}
        # A tie goes to the later candidate, which knows more about the estimator.
        name = max(reversed(self.scores_), key=self.scores_.__getitem__)
        self.best_selector_, best = results[name]
        self.timed_out_, self.reselected_ = deadline.was_missed, False
        # Prototypes come from better informed swaps already, and gain more from more rows.
        if refits or (name == "prototypes" and not self.timed_out_):
            kept = self._choose_with_winner(problem, context).rows
            budget.spend(lineup.fits_of(self.best_selector_))
        else:
            best = polish(best, judge, budget, context)
            kept = pool_rows[best.rows]
        self.best_score_, self.n_evaluations_ = best.trial.score, budget.spent
        return kept
