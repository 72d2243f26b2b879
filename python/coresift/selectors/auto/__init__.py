"""A race between our methods under the user's estimator, then swaps that improve the winner."""

from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring

from coresift.fitness.metrics import default_scoring
from coresift.kernels.arguments import Indices, Seed, check_count, check_seconds
from coresift.learners.estimators import seeded_clone
from coresift.learners.models import default_model, make_model
from coresift.selectors.auto.entrants import line_up
from coresift.selectors.auto.learner import Learner, Referee
from coresift.selectors.auto.polish import polish
from coresift.selectors.auto.race import Race
from coresift.selectors.base import Selector, Table, count_kept
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.split import Split, split_rows
from coresift.support.progress import Budget, progress_bar
from coresift.support.silence import no_warnings
from coresift.support.threads import single_threaded_libraries
from coresift.tables.features import check_features
from coresift.tables.scaling import balance
from coresift.tables.target import Task

VALIDATION_SHARE, MOST_VALIDATION_ROWS = 0.2, 10_000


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
    max_time : float, optional
        Start no new step after about this many seconds. The result then depends on the machine's
        speed, and `timed_out_` says so.
    max_evaluations : int, optional
        The most fits of the estimator. By default 2 to 32, from the table's shape and the
        estimator's kind.
    cv : int, splitter or iterable, optional
        Its first split gives the held-out rows. By default a fifth, at most 10,000, stratified or
        by `groups`.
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
        The winner, fitted on the rows outside `validation_indices_`. If it is "prototypes", or
        `keep` is over half of those rows, it is fitted again on all rows in place of the swaps.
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

    def __init__(
        self,
        estimator: Any = None,
        *,
        keep: float = 0.1,
        scoring: Any = None,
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
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.cv = cv
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the rows. No group is on both sides of the race's split."""
        return self._fit(X, y, sample_weight, groups=groups)

    def _select(self, table: Table, seed: int, **options: Any) -> Indices:
        count = count_kept(self.keep, table)
        check_seconds(self.max_time)
        if self.max_evaluations is not None:
            check_count("max_evaluations", self.max_evaluations)
        estimator = self.estimator
        if estimator is None:
            estimator = make_model(default_model(count), table.target.task)
            # Trees work in float32, which balanced values cannot overflow.
            table = Table(balance(table.encode()), table.target)
        check_features(table.given)
        scoring = default_scoring(table.target) if self.scoring is None else self.scoring
        check_scoring(estimator, scoring)
        if count == len(table):
            return self._keep_all(table)
        size = min(round(len(table) * VALIDATION_SHARE), MOST_VALIDATION_ROWS)
        split = split_rows(table, self.cv, options["groups"], size, seed)
        self.validation_indices_ = split.validation
        with single_threaded_libraries(), no_warnings():
            return self._search(table, split, seeded_clone(estimator, seed), scoring, count, seed)

    def _keep_all(self, table: Table) -> Indices:
        everything = RandomSample(keep=1.0, task=table.target.task, random_state=0)
        self.best_selector_: Selector = everything.fit(table.given, table.target.given)
        self.scores_: dict[str, float] = {}
        self.best_score_, self.n_evaluations_, self.timed_out_ = np.nan, 0, False
        self.validation_indices_ = np.empty(0, np.intp)
        return everything.sample_indices_

    def _search(
        self, table: Table, split: Split, estimator: Any, scoring: Any, count: int, seed: int
    ) -> Indices:
        pool_rows = np.sort(split.training)
        pool = table.take(pool_rows)
        held_out = table.take(split.validation) if len(split.validation) else pool
        referee = Referee(held_out, scoring, self.n_jobs)
        # So large a `keep` leaves the pool little choice, so the race is for the same share of it.
        is_scaled = count > len(pool) / 2 and len(pool) < len(table)
        raced = count * len(pool) // len(table) if is_scaled else count
        raced = max(raced, table.target.n_classes, 1)
        field = line_up(pool, estimator, scoring, raced, self.max_evaluations, refits=is_scaled)
        with progress_bar("AutoSelector", self.verbose) as progress:
            budget = Budget(field.evaluations, self.max_time, progress)
            race = Race(field, budget, seed, self.n_jobs)
            name, self.best_selector_, best = race.run(Learner(estimator, pool), raced, referee)
            # Prototypes come from better informed swaps already, and gain more from more rows.
            if is_scaled or (name == "prototypes" and not race.timed_out):
                self.best_selector_, kept = race.enter(name, table, count)
            else:
                best = polish(best, Learner(estimator, pool), referee, budget, seed)
                kept = pool_rows[best.rows]
        self.scores_, self.best_score_ = race.scores, best.score
        self.n_evaluations_, self.timed_out_ = budget.spent, race.timed_out
        return kept
