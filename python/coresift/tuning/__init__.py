"""A parameter search that spends most of its trials where they are cheap."""

import time
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import RandomizedSearchCV
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.validation import column_or_1d

from coresift.kernels.arguments import Indices, Seed, check_count, check_seconds, draw_seed
from coresift.learners.estimators import (
    refuse_precomputed,
    require_weight_parameter,
    seeded_clone,
    seeded_cv,
    task_of,
)
from coresift.learners.families import Booster, family_of
from coresift.learners.fitting import Examples, fit_copy, with_queries_as_groups
from coresift.learners.loss_names import is_ranker
from coresift.learners.scoring import PROBABILITY_METRICS, Scorer, needs_model
from coresift.problem import Problem
from coresift.problem.containers import as_array
from coresift.problem.copies import with_originals
from coresift.problem.splits import hold_out, splitter
from coresift.selectors.base import run_selector
from coresift.selectors.teacher import TeacherSample
from coresift.support.naming import top_level
from coresift.support.progress import Deadline, progress_bar
from coresift.support.silence import no_warnings, restored_filters
from coresift.support.stored import StoredEstimator
from coresift.support.threads import limited_libraries
from coresift.tuning.levels import Level, choose_ladder, plan_levels
from coresift.tuning.results import results_of
from coresift.tuning.search import Search, Trial
from coresift.tuning.space import Space
from coresift.tuning.stand_in import can_stand_in
from coresift.tuning.trials import Fold, with_setting

VALIDATION_SHARE, MOST_VALIDATION_ROWS = 0.2, 20_000
# The kinds whose settings are ranked better by selected rows than by random ones.
SELECTED_FOR = {"kernel"}
# The settings that are looked at to learn which kinds of model a space holds.
PROBES = 6


def validation_split(problem: Problem, seed: int) -> tuple[Indices, Indices]:
    size = min(round(VALIDATION_SHARE * len(problem)), MOST_VALIDATION_ROWS)
    if not len((split := hold_out(problem, size, seed)).validation):
        grouped = ", in their groups" * (problem.groups is not None)
        raise ValueError(f"no rows can be held out of the {len(problem)} samples{grouped}")
    return np.sort(split.training), split.validation


@top_level
class CoresetSearchCV(StoredEstimator, RandomizedSearchCV):
    """A faster `RandomizedSearchCV`: many settings are tried cheaply, and a few in earnest.

    Most models are tried on a growing part of the rows. A booster is tried with fewer trees
    at a higher rate, at first through coresift's own quicker booster. At every level, new settings
    are proposed near the best so far. The best is fitted on all rows.

    Parameters
    ----------
    estimator, param_distributions, scoring, refit, error_score
        As in `RandomizedSearchCV`.
    n_iter : int
        The most trials, at all levels together. The search takes a small share of the time that
        so many fits on the whole table would.
    cv : int, splitter or iterable, optional
        As in `RandomizedSearchCV`, but by default a fifth of the rows, at most 20,000, is held out
        once. With ``groups``, whole groups are held out.
    max_time : float, optional
        Start no trial after this many seconds. The last fit comes on top. The result then depends
        on the machine's speed.
    random_state : int, optional
    n_jobs : int, optional
        Threads. By default all cores.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    best_params_, best_estimator_, best_index_, n_splits_, refit_time_, scorer_, multimetric_
        As in `RandomizedSearchCV`.
    best_score_ : float
        Its validation score on the highest level reached, which may be a part of the rows.
    cv_results_ : dict
        As in `RandomizedSearchCV`, with a row for each trial. ``iter`` is its level, which
        ``n_resources`` (rows), ``share_of_trees`` and ``stand_in`` describe. Scores can only be
        compared within a level, so the higher level ranks first.
    timed_out_ : bool
        Whether `max_time` or Ctrl-C ended the search early.

    Examples
    --------
    >>> from scipy.stats import loguniform
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.svm import SVC
    >>> X, y = make_moons(5000, noise=0.2, random_state=0)
    >>> space = {"C": loguniform(0.01, 100), "gamma": loguniform(0.01, 100)}
    >>> search = CoresetSearchCV(SVC(), space, random_state=0).fit(X, y)
    >>> search.score(*make_moons(2000, noise=0.2, random_state=1)) > 0.96
    True
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 50,
        scoring: Any = None,
        cv: Any = None,
        refit: Any = True,
        max_time: float | None = None,
        error_score: Any = np.nan,
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.scoring = scoring
        self.cv = cv
        self.refit = refit
        self.max_time = max_time
        self.error_score = error_score
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @restored_filters()
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, and fit the best setting on all rows.

        ``groups`` go to the splitter, and are a ranker's queries. ``sample_weight`` weighs the
        fits and the scores. Any other parameter goes to the estimator, cut to a trial's rows if it
        has an entry for each row. Ctrl-C ends the search, and keeps the best setting so far.
        """
        seed = draw_seed(self.random_state)
        refuse_precomputed(self.estimator)
        if y is None:
            raise ValueError("CoresetSearchCV requires y to be passed, but the target y is None")
        if as_array(y).shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        X, y = indexable(X, y)
        if ranks := is_ranker(self.estimator):
            params = with_queries_as_groups(params)
        weights, groups = params.pop("sample_weight", None), params.pop("groups", None)
        problem = Problem.of(X, y, task_of(self.estimator, "auto"), weights, groups)
        weighting = {} if weights is None else {require_weight_parameter(self.estimator): weights}
        self._search(replace(problem, has_whole_groups=ranks), params, seed)
        if self.refit:
            best = seeded_clone(with_setting(self.estimator, self.best_params_), seed)
            start = time.perf_counter()
            self.best_estimator_ = fit_copy(
                best, Examples(X, y, params | weighting, problem.groups)
            )
            self.refit_time_ = time.perf_counter() - start
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    @limited_libraries()
    def _search(
        self, problem: Problem, params: dict[str, Any], seed: int, pos_label: Any = None
    ) -> None:
        deadline = Deadline(check_seconds(self.max_time))
        scorings, metric = self._scorings()
        space = Space(self.param_distributions, np.random.default_rng(seed))
        examples = [with_setting(self.estimator, space.setting(p)) for p in space.spread(PROBES)]
        scorers = {
            name: Scorer(self.estimator, problem.target, one, pos_label, calibrates=False)
            for name, one in scorings.items()
        }
        folds = [
            Fold(problem, training, validation, self.estimator, scorers, params, seed)
            for training, validation in self._splits(problem, seed)
        ]
        rows, kinds = (
            len(folds[0].training),
            {
                "boosting"
                if isinstance(family_of(example), Booster)
                else type(family_of(example)).__name__.lower()
                for example in examples
            },
        )
        names = [dimension.name for dimension in space.dimensions if len(dimension.values) > 1]
        reads_model = self.scoring is not None and any(map(needs_model, scorings.values()))
        stands_in = not reads_model and can_stand_in(examples, names, problem)
        ladder = choose_ladder(kinds, stands_in, rows)
        trials = check_count("n_iter", self.n_iter, least=1)
        levels = plan_levels(ladder, trials, rows, problem.target.n_classes)
        # Selected rows distort a model's chances, and calibrating would hide a setting's own fault.
        selects = kinds <= SELECTED_FOR and scorings[metric] not in PROBABILITY_METRICS
        search = Search(space, folds, metric, seed, self.n_jobs)
        try:
            with progress_bar(type(self).__name__, bool(self.verbose)) as progress:
                for fold in folds:
                    if levels[0].is_stand_in:
                        fold.use_stand_in()
                    elif selects:
                        self._select(fold, examples[0], levels, scorings[metric], seed, deadline)
                search.run(levels, deadline, progress)
        except KeyboardInterrupt:
            if not search.trials:
                raise
            deadline.miss()
            warnings.warn(
                f"interrupted after {len(search.trials)} trials; the best so far is kept",
                stacklevel=3,
            )
        self.timed_out_, self.n_splits_ = deadline.was_missed, len(folds)
        self._conclude(search.trials, rows, metric)

    def _scorings(self) -> tuple[dict[str, Any], str]:
        """Each by its name in the results, and the name of the one that steers."""
        given = self.scoring
        self.multimetric_ = isinstance(given, dict | list | tuple | set)
        if not self.multimetric_:
            if given is None and is_ranker(self.estimator):
                given = "ndcg"
            self.scorer_ = None if given == "ndcg" else check_scoring(self.estimator, given)
            return {"score": self.scorer_ if given is None else given}, "score"
        named = given if isinstance(given, dict) else {name: name for name in sorted(given)}
        self.scorer_ = {name: check_scoring(self.estimator, one) for name, one in named.items()}
        if not callable(self.refit) and self.refit is not False and self.refit not in named:
            raise ValueError(
                f"with several metrics, refit must name the one to search by, not {self.refit!r}"
            )
        return named, self.refit if isinstance(self.refit, str) else next(iter(named))

    def _splits(self, problem: Problem, seed: int) -> list[tuple[Indices, ...]]:
        if self.cv is None:
            return [validation_split(with_originals(problem), seed)]
        cv, everything = splitter(seeded_cv(self.cv, seed), problem), np.arange(len(problem))
        parts = cv.split(problem.given, problem.target.given, problem.groups)
        if not (splits := [tuple(everything[rows] for rows in split) for split in parts]):
            raise ValueError("cv gave no splits")
        return splits

    def _select(
        self,
        fold: Fold,
        estimator: Any,
        levels: list[Level],
        scoring: Any,
        seed: int,
        deadline: Deadline,
    ) -> None:
        """Put selected rows first in the fold's order."""
        if not (sizes := [fold.count_rows(level) for level in levels if level.rows < 1]):
            return
        selector = TeacherSample(
            self.estimator
            if type(family_of(self.estimator)) is type(family_of(estimator))
            else estimator,
            keep=max(sizes),
            scoring=scoring if isinstance(scoring, str) else None,
            max_time=None if self.max_time is None else deadline.part(0.1).seconds,
            random_state=seed,
            n_jobs=self.n_jobs,
        )
        with no_warnings():
            run_selector(selector, fold.training)
        fold.order = np.append(selector.order_, fold.order[~np.isin(fold.order, selector.order_)])

    def _conclude(self, trials: list[Trial], rows: int, metric: str) -> None:
        errors = [one.error for trial in trials for one in trial.outcomes if one.error]
        is_scored = [np.isfinite(trial.mean(metric)) for trial in trials]
        if errors and (self.error_score == "raise" or not any(is_scored)):
            raise errors[0]
        if not any(is_scored):
            raise ValueError("no trial has a score; the validation rows may be too few for it")
        if errors:
            warnings.warn(
                f"{len(errors)} fits failed and were passed over; the first said: {errors[0]}",
                FitFailedWarning,
                stacklevel=4,
            )
        failed_score = np.nan if self.error_score == "raise" else self.error_score
        self.cv_results_ = results = results_of(trials, rows, failed_score)
        self.best_index_ = (
            self.refit(results)
            if callable(self.refit)
            else int(results[f"rank_test_{metric}"].argmin())
        )
        self.best_params_ = results["params"][self.best_index_]
        self.best_score_ = float(results[f"mean_test_{metric}"][self.best_index_])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        tags.target_tags.required, tags.array_api_support = True, False
        return tags
