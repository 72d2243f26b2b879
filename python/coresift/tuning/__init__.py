"""A parameter search that spends most of its trials where they are cheap."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import RandomizedSearchCV
from sklearn.utils import Tags, get_tags, indexable

from coresift.kernels.arguments import Indices, Seed, check_seconds, draw_seed
from coresift.learners.estimators import weight_parameter
from coresift.learners.fitting import Examples, with_queries
from coresift.learners.loss_names import is_ranker
from coresift.learners.ranking import ndcg
from coresift.support.naming import top_level
from coresift.support.progress import Deadline
from coresift.support.silence import restored_filters
from coresift.support.stored import StoredEstimator
from coresift.tuning.levels import make_plan
from coresift.tuning.runner import Runner
from coresift.tuning.space import Space
from coresift.tuning.splits import on_levels, problem_of, real_splits
from coresift.tuning.trials import Candidate, scoring_on, stored


@top_level
@dataclass(eq=False, repr=False)
class CoresetSearchCV(StoredEstimator, RandomizedSearchCV):
    """A faster `RandomizedSearchCV`: cheap trials propose settings, and real ones choose.

    A cheap trial has a part of the rows, or fewer trees at a higher rate. A real one is the
    estimator as it is, on all of a split's training rows. A booster that stops early and is given
    no rows for that stops on the validation rows, and its last fit grows as many trees.

    Parameters
    ----------
    estimator, param_distributions, refit, n_jobs, pre_dispatch, error_score, return_train_score
        As in `RandomizedSearchCV`. A `refit` function only sees the real trials.
    n_iter : int
        The number of settings that are tried.
    scoring : str, callable, list or dict, optional
        As in `RandomizedSearchCV`, or ``"ndcg"``, which is a ranker's default.
    cv : int, splitter or iterable, optional
        As in `RandomizedSearchCV`, but by default a fifth of the rows, at most 20,000, is held out
        once. With ``groups``, that fifth or a number of folds holds out whole groups.
    max_time : float, optional
        After this many seconds, only start the last fit, and one real trial if there was none.
        The result then depends on the machine's speed.
    random_state : int, optional
        It also seeds the estimator and the splitter, where they need a seed and have none.
    verbose : int
        1 shows a progress bar, and more adds scikit-learn's messages.

    Attributes
    ----------
    best_params_, best_estimator_, best_index_, n_splits_, refit_time_, scorer_, multimetric_
        As in `RandomizedSearchCV`.
    best_score_ : float
        The validation score of the winner's real trial.
    cv_results_ : dict
        As in `RandomizedSearchCV`, with each setting's trial on the highest level that it reached.
        That level is ``iter``, which ``n_resources`` (rows) and ``share_of_trees`` describe.
        Scores only compare within a level, so the real trials come first and rank first.
        ``n_trees`` is where a booster stopped.
    timed_out_ : bool
        Whether `max_time` or Ctrl-C ended the search early.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.svm import SVC
    >>> X, y = make_moons(5000, noise=0.2, random_state=0)
    >>> space = {"C": [0.01, 0.1, 1, 10, 100], "gamma": [0.01, 0.1, 1, 10, 100]}
    >>> search = CoresetSearchCV(SVC(), space, random_state=0).fit(X, y)
    >>> search.score(*make_moons(2000, noise=0.2, random_state=1)) > 0.96
    True
    """

    estimator: Any
    param_distributions: Any
    _: KW_ONLY
    n_iter: int = 50
    scoring: Any = None
    cv: Any = None
    refit: Any = True
    max_time: float | None = None
    error_score: Any = np.nan
    return_train_score: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
    pre_dispatch: int | str = "2*n_jobs"
    verbose: int = 0

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, and fit the best setting on all rows. Ctrl-C keeps the best setting so far.

        `params` are as in `RandomizedSearchCV`. A ranker's queries are ``groups``, or else as its
        own library takes them.
        """
        return self._search(X, y, params)

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """As in `RandomizedSearchCV`. For NDCG, give the queries as in `fit`, or there is one."""
        scorers = getattr(self, "scorer_", {})
        scorer = scorers.get(self.refit, "other") if isinstance(scorers, dict) else scorers
        if scorer is not None:
            return super().score(X, y, **params)
        X, params = with_queries(X, params)
        return ndcg(y, self.predict(X), **params)

    @restored_filters()
    def _search(
        self,
        X: Any,
        y: Any,
        params: dict[str, Any],
        scorers: Callable[[Indices], Any] | None = None,
        starts: Sequence[dict[str, Any]] = (),
    ) -> Self:
        """`scorers` gives the scoring for some rows, and `starts` are settings to try first."""
        deadline, seed = Deadline(check_seconds(self.max_time)), draw_seed(self.random_state)
        estimator, scoring = self.estimator, self.scoring
        if is_ranker(estimator):
            (X, params), scoring = with_queries(X, params), scoring or "ndcg"
        X, y = indexable(X, y)
        problem = problem_of(estimator, X, y, params.get("groups"))
        scorers = scorers or partial(scoring_on, scoring, problem.groups, problem.target.classes)
        options = {name: own for name, own in self.get_params(False).items() if name != "max_time"}
        options |= {"random_state": seed, "scoring": scorers(problem.positions)}

        (plain := CoresetSearchCV(**options))._validate_params()
        if self.cv is None or isinstance(self.cv, Integral):
            params.pop("groups", None)
        scorer, routed = plain._get_scorers()[0], plain._get_routed_params_for_fit(params)
        if "sample_weight" in (fitting := dict(routed.estimator.fit)):
            fitting[weight_parameter(estimator) or "sample_weight"] = fitting.pop("sample_weight")
        table = Examples(X, y, fitting, problem.groups)

        space = Space(self.param_distributions, self.n_iter, estimator.get_params(), starts, seed)
        splits = real_splits(estimator, self.cv, table, problem, routed.splitter.split, seed)
        plan = make_plan(estimator, space, self.n_iter, problem.take(splits[0][0]))
        parts = on_levels(estimator, problem, splits, plan.levels, seed)
        candidate = Candidate(estimator, table, plan.levels, parts, scorers, str(self.refit), seed)
        runner = Runner(**options | {"estimator": candidate, "cv": splits})
        self.__dict__.update(runner.run(space, plan, routed.scorer.score, deadline))
        self.scorer_, self.timed_out_ = stored(scorer), deadline.was_missed
        if self.refit:
            self.best_estimator_ = runner.best_estimator_.model
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def __sklearn_tags__(self) -> Tags:
        tags, own = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.allow_nan, tags.target_tags = own.input_tags.allow_nan, own.target_tags
        tags.array_api_support = False
        return tags
