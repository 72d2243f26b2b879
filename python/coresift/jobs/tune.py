"""The best setting of a model for a stored table, beside the default one."""

import math
import time
from pathlib import Path
from typing import Any, NamedTuple

from joblib import parallel_config
from sklearn.gaussian_process.kernels import Kernel

from coresift.files.source import Source
from coresift.jobs.compare import folds_in_time
from coresift.jobs.methods import Model, choose_model, load_own_model, task_for
from coresift.jobs.request import Request, Say
from coresift.jobs.spaces import prefix_of, read_space, ready_space, starts_in
from coresift.jobs.summary import check_usable, describe
from coresift.jobs.table import Table, read_table
from coresift.kernels.arguments import Indices
from coresift.learners.estimators import reads_text, trial_copy
from coresift.learners.learner import Learner
from coresift.learners.loss_names import is_ranker
from coresift.problem import Problem
from coresift.problem.copies import with_originals
from coresift.selectors.comparison import make_folds
from coresift.support.threads import count_threads, threads_for_libraries
from coresift.tuning import CoresetSearchCV
from coresift.tuning.levels import with_setting
from coresift.tuning.splits import validation_split


class Tuned(NamedTuple):
    table: Table
    model: Model
    search: CoresetSearchCV
    held_out: int
    found_score: float
    default_score: float
    """Both on the held-out rows, which the search never saw."""
    seconds: float
    """Of the search, and of the best setting's fit."""

    @property
    def keeps_default(self) -> bool:
        return self.found_score <= self.default_score

    @property
    def score(self) -> float:
        return self.default_score if self.keeps_default else self.found_score

    @property
    def found(self) -> dict[str, Any]:
        return self._as_params(self.search.best_params_)

    @property
    def setting(self) -> dict[str, Any]:
        """The one to use. A default that is unset, or that JSON cannot hold, is left out."""
        if not self.keeps_default:
            return self.found
        own = self.model.estimator.get_params()
        names = (name for name in self.search.best_params_ if name in own)
        return self._as_params({name: own[name] for name in names if _survives_json(own[name])})

    def _as_params(self, setting: dict[str, Any]) -> dict[str, Any]:
        """As `--params` takes it: the model's own parameters without the names of any wrappers."""
        prefix = prefix_of(self.model.estimator)
        return {
            name if "__" in name.removeprefix(prefix) else name.removeprefix(prefix): value
            for name, value in setting.items()
        }


def tune_model(
    source: Source,
    request: Request,
    trials: int,
    space_file: Path | None,
    folds: int | None,
    say: Say,
) -> Tuned:
    given = load_own_model(request.model)
    table = read_table(source, request, task_for(request, given), say)
    say("\n".join(describe(table, request)))
    if not reads_text(given):
        check_usable(table)
    problem, seed = with_originals(table.problem), request.seed
    rows, held = validation_split(problem, seed)
    problem.inputs.typical_rows = rows
    model = choose_model(request, given, [], table._replace(problem=problem), len(rows))
    space = read_space(space_file, model.estimator) if space_file else ready_space(model.estimator)
    if space is None:
        raise ValueError(f"no space is known for {model.name}; give one with --space")
    if len(rows) > (most := model.learner.family.most_rows):
        raise ValueError(f"{model.name} cannot fit over {most:,} rows; select that many first")
    training, test = (model.problem.take(part) for part in (rows, held))
    scoring = model.learner.scorer.scoring
    if model.learner.scorer.is_default and scoring == "f1_macro":
        scoring = "average_precision"

    def learner(setting: dict[str, Any]) -> Learner:
        estimator, threads = with_setting(model.estimator, setting), request.jobs
        metric = problem.target, scoring, request.pos_label
        return Learner(estimator, *metric, seed=seed, threads=threads_for_libraries(threads))

    def score(setting: dict[str, Any]) -> float:
        return (fitter := learner(setting)).score(fitter.fit(training), test)

    def scorer_on(rows: Indices) -> Any:
        """The learner's own scorer knows the positive class, and those that the rows lack."""
        return lambda fitted, X, y, sample_weight=None: default.score(fitted, training.take(rows))

    model = model._replace(learner=(default := learner({})))
    search = CoresetSearchCV(
        # Trials run side by side, each on one thread.
        trial_copy(model.estimator, seed, 1),
        space,
        n_iter=trials,
        cv=_splits(training, folds, seed),
        refit=False,
        max_time=request.max_time,
        random_state=seed,
        n_jobs=count_threads(request.jobs),
        verbose=request.shows_progress,
    )
    is_weighted = training.weights is not None and default.weight_parameter
    params: dict[str, Any] = {"sample_weight": training.weights} if is_weighted else {}
    params |= {"groups": training.groups} if is_ranker(model.estimator) else {}
    with model.blamed():
        default_score, start = score({}), time.perf_counter()
        starts = starts_in(space, model.estimator)
        with default.running(), parallel_config("threading"):
            search._search(training.given, training.target.given, params, scorer_on, starts)
        best, seconds = score(search.best_params_), time.perf_counter() - start
    return Tuned(table, model, search, len(held), best, default_score, seconds)


def _survives_json(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_survives_json, value))
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, int | str | Kernel)


def _splits(problem: Problem, folds: int | None, seed: int) -> list[Any]:
    if folds is None:
        return [validation_split(problem, seed)]
    if folds > len(problem):
        raise ValueError(f"--cv {folds} is impossible: the search has only {len(problem):,} rows")
    cv = folds if problem.times is None else folds_in_time(problem.times, problem.groups, folds)
    return make_folds(problem, cv, seed)
