"""The best setting of a model for a stored table, beside the default one."""

import time
from typing import Any, NamedTuple

from coresift.files.source import Source
from coresift.jobs.methods import Model, choose_model, load_own_model, task_for
from coresift.jobs.request import Request, Say
from coresift.jobs.summary import check_usable, describe
from coresift.jobs.table import Table, read_table
from coresift.learners.estimators import reads_text
from coresift.learners.learner import Learner
from coresift.problem.copies import with_originals
from coresift.support.threads import threads_for_libraries
from coresift.tuning import CoresetSearchCV, validation_split
from coresift.tuning.ready_spaces import ready_space
from coresift.tuning.trials import with_setting


class Tuned(NamedTuple):
    table: Table
    model: Model
    search: CoresetSearchCV
    held_out: int
    score: float
    default_score: float
    """Both on the held-out rows, which the search never saw."""
    seconds: float
    """Of the search, and of the best setting's fit."""

    @property
    def setting(self) -> dict[str, Any]:
        """By the model's own names, without those of any wrappers."""
        return {name.rpartition("__")[2]: value for name, value in self.search.best_params_.items()}


def tune_model(source: Source, request: Request, trials: int, say: Say) -> Tuned:
    given = load_own_model(request.model)
    table = read_table(source, request, task_for(request, given), say)
    say("\n".join(describe(table, request)))
    if not reads_text(given):
        check_usable(table)
    problem, seed = with_originals(table.problem), request.seed
    rows, held = validation_split(problem, seed)
    problem.inputs.typical_rows = rows
    model = choose_model(request, given, [], table._replace(problem=problem), len(rows))
    if (space := ready_space(model.estimator)) is None:
        raise ValueError(f"no space is known for {model.name}; give one to CoresetSearchCV")
    if len(rows) > (most := model.learner.family.most_rows):
        raise ValueError(f"{model.name} cannot fit over {most:,} rows; select that many first")
    training, test = (model.problem.take(part) for part in (rows, held))
    scoring = model.learner.scorer.scoring
    if model.learner.scorer.is_default and problem.target.is_rare_event:
        has_chances = hasattr(model.estimator, "predict_proba")
        scoring = "neg_log_loss" if has_chances else "average_precision"

    def learner(setting: dict[str, Any]) -> Learner:
        estimator, threads = with_setting(model.estimator, setting), request.jobs
        metric = problem.target, scoring, request.pos_label
        return Learner(estimator, *metric, seed=seed, threads=threads_for_libraries(threads))

    def score(setting: dict[str, Any]) -> float:
        return (fitter := learner(setting)).score(fitter.fit(training), test)

    model, start = model._replace(learner=learner({})), time.perf_counter()
    search = CoresetSearchCV(
        model.estimator,
        space,
        n_iter=trials,
        scoring=scoring,
        max_time=request.max_time,
        random_state=seed,
        n_jobs=request.jobs,
        verbose=request.shows_progress,
    )
    with model.blamed():
        search._search(training.alone(), {}, seed, request.pos_label)
        best, seconds = score(search.best_params_), time.perf_counter() - start
        return Tuned(table, model, search, len(held), best, score({}), seconds)
