"""Coresets by two-objective search: few rows, and a low error for one estimator."""

from typing import Any, Literal, Self, get_args

import numpy as np
import polars as pl

from coresift.kernels.arguments import Indices, Seed, check_choice, check_count, check_seconds
from coresift.kernels.nsga2 import Front
from coresift.selectors.base import Selector, Table, count_kept
from coresift.selectors.evocore.front import Scored, score_front
from coresift.selectors.evocore.guided import GuidedSearch
from coresift.selectors.evocore.objective import Objective, build_objective
from coresift.selectors.evocore.paper import PaperSearch
from coresift.selectors.split import Split, split_rows
from coresift.support.progress import Budget, progress_bar
from coresift.support.threads import single_threaded_libraries
from coresift.tables.target import Target, Task

SearchName = Literal["guided", "paper"]


class EvoCore(Selector):
    """Search for the few rows on which an estimator does best on all the others.

    NSGA-II minimises a subset's size and the error, on the training rows, of the estimator fitted
    on it. A validation part, from which no row is kept, helps to choose from the resulting front.

    Parameters
    ----------
    estimator : estimator, optional
        Sees the features as given. By default `StandardScaler` and ridge, both fitted on the subset
        alone, after text is one-hot encoded and missing cells are filled. Ridge, alone or after
        `StandardScaler`, is evaluated in batches, hundreds of times faster than other estimators.
    keep : int or float, optional
        The most rows to keep, and the size on which the search concentrates. Without it, the
        limit is a tenth of the rows, and the answer is the smallest subset within 1% of the best.
        ``keep=1.0`` keeps every row, without a search.
    search : {"guided", "paper"}
        "paper" follows the publication, whose budget grows with the square of the rows.
    scoring : str or callable, optional
        As in scikit-learn. By default weighted F1, or negated RMSE.
    max_time : float, optional
        Stop searching after about this many seconds. The result then depends on the machine's
        speed, and `timed_out_` says so.
    max_evaluations : int, optional
        Candidates to try. The default depends only on the table's shape and the estimator's kind.
    cv : int, splitter or iterable, optional
        Its first split gives the validation part. By default a tenth, stratified or by `groups`.
    task : {"auto", "classification", "regression"}
    random_state : int, optional
    n_jobs : int, optional
        Threads for ridge, or joblib workers for other estimators. By default all cores.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    front_ : polars.DataFrame
        The non-dominated subsets, the smallest first: ``size``, ``train_score``,
        ``validation_score`` and ``indices``. Higher scores are better.
    estimator_ : estimator
        Fitted on the kept rows.
    validation_indices_ : array
        The rows held out. Empty for a table too small to split, which validates on its own rows.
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

    def __init__(
        self,
        estimator: Any = None,
        *,
        keep: float | None = None,
        search: SearchName = "guided",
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
        self.search = search
        self.scoring = scoring
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.cv = cv
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the rows. No group has rows in both the training and the validation part."""
        return self._fit(X, y, sample_weight, groups=groups)

    @property
    def front_(self) -> pl.DataFrame:
        # Stored as arrays, because polars does not promise to read its old pickles.
        return pl.DataFrame(self._front)

    def _select(self, table: Table, seed: int, **options: Any) -> Indices:
        check_choice("search", self.search, get_args(SearchName))
        check_seconds(self.max_time)
        if self.max_evaluations is not None:
            check_count("max_evaluations", self.max_evaluations, most=2**63)
        split = split_rows(table, self.cv, options["groups"], round(len(table) / 10), seed)
        least = max(table.target.n_classes, 1)
        most = max(len(table) // 10, least) if self.keep is None else count_kept(self.keep, table)
        with single_threaded_libraries():
            objective = build_objective(
                table, split, self.estimator, self.scoring, seed, self.n_jobs
            )
            if self.keep is not None and most == len(table):
                # Holding rows out must not cost any to someone who asked for all of them.
                whole = Front([np.arange(len(split.training))], np.zeros(1))
                front, kept = score_front(whole, objective.fitness, split), np.arange(most)
                self.n_evaluations_, self.timed_out_ = 0, False
            else:
                sizes = least, min(most, len(split.training))
                front, kept = self._search(objective, table.target, split, sizes, seed)
            self.estimator_ = objective.fit_estimator(table, kept)
        self._front = {
            "size": front.sizes,
            "train_score": front.training,
            "validation_score": front.validation,
            "indices": [member.tolist() for member in front.members],
        }
        self._rows_in, self._training_indices = len(table), np.sort(split.training)
        self.validation_indices_ = split.validation
        return kept

    def _search(
        self, objective: Objective, target: Target, split: Split, sizes: tuple[int, int], seed: int
    ) -> tuple[Scored, Indices]:
        fitness, target = objective.fitness, target.take(split.training)
        search: PaperSearch | GuidedSearch
        if self.search == "paper":
            search = PaperSearch(fitness, target, sizes)
        else:
            search = GuidedSearch(fitness, target, sizes, concentrate=self.keep is not None)
        limit = int(self.max_evaluations or search.default_evaluations)
        with progress_bar("EvoCore", self.verbose) as progress:
            budget = Budget(limit, self.max_time, progress)
            front = score_front(search.run(budget, seed, self.n_jobs), fitness, split)
        self.n_evaluations_, self.timed_out_ = budget.spent, budget.timed_out
        return front, front.members[search.choose(front)]
