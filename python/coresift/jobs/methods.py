"""The model that a request names."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from coresift.files.memory import TableInMemory
from coresift.jobs.request import Request
from coresift.jobs.spaces import from_json, name_in_use
from coresift.jobs.table import Table
from coresift.learners.columns import form_for, without_unused_columns
from coresift.learners.estimators import load_estimator, task_of
from coresift.learners.learner import Learner, is_from_model
from coresift.learners.loss_names import parse_loss
from coresift.learners.losses import SQUARED
from coresift.learners.models import default_model, ready_model
from coresift.learners.parameters import innermost
from coresift.problem import Problem
from coresift.problem.counters import row_counters
from coresift.problem.target import Task
from coresift.selectors.registry import METHODS
from coresift.support.copying import copy_of
from coresift.support.wording import named, option

# How scikit-learn's scorers for classes refuse numbers.
NEEDS_CLASSES = r"continuous\S* (format )?is not supported|can't handle a mix of .*continuous"


class Model(NamedTuple):
    name: str
    estimator: Any
    learner: Learner
    problem: Problem
    """As it sees the features."""
    is_own: bool
    counters: list[int]
    """The features that were set aside, because they only count the rows."""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """The user's model may fail in any way, and that is no reason for a traceback."""
        try:
            yield
        except Exception as error:
            scoring = self.learner.scorer.scoring
            if not is_from_model(error):
                raise
            if re.search(NEEDS_CLASSES, str(error)):
                raise ValueError(
                    f"{scoring} scores classes, but the target was read as numbers; choose "
                    f"another {option('scoring')}, or pass {option('task', 'classification')}"
                ) from error
            raise ValueError(f"{self.name} failed under {scoring}: {with_remedy(error)}") from error


def with_remedy(error: Exception) -> str:
    is_new_value = "unknown categories" in str(error)
    return f"{error}" + "; give its encoder handle_unknown='ignore'" * is_new_value


def load_own_model(model: Any) -> Any:
    """The user's estimator, if there is one."""
    if model is None or (isinstance(model, str) and ":" not in model):
        return None
    estimator = load_estimator(model) if isinstance(model, str) else model
    if not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params")):
        raise ValueError(
            f"{option('model', model)} must make a scikit-learn estimator, not {estimator!r}"
        )
    return estimator


def task_for(request: Request, own_model: Any) -> Task:
    if request.loss is not None and request.task == "classification":
        raise ValueError(f"{named('loss')} is for a numeric target")
    return task_of(own_model, "regression" if request.loss else request.task, request.scoring)


def choose_model(
    request: Request, own: Any, methods: Sequence[str], table: Table, count: int | None
) -> Model:
    problem = table.problem
    preferred = {METHODS[name].model if name in METHODS else None for name in methods}
    name, loss = request.model, SQUARED if request.loss is None else parse_loss(request.loss)
    if loss is None:
        raise ValueError(
            f"{option('loss', request.loss)} is not squared, absolute, poisson, gamma, "
            "huber:REACH, quantile:Q with Q from 0 to 1, or tweedie:POWER with POWER from 1 to 2"
        )
    if request.loss is not None and own is not None:
        raise ValueError(
            f"{named('loss')} is for the ready-made boosters; set your own model's itself"
        )
    name = "boosting" if name is None and loss != SQUARED else name
    if name is None and len(preferred) == 1 and not problem.is_mostly_vectors:
        name = preferred.pop()
    name = default_model(problem, count) if name is None else name
    name = name if isinstance(name, str) else type(innermost(name)).__name__
    counters = row_counters(problem, table.feature_names, table.rows) if own is None else []
    problem = problem.ignoring(counters)
    estimator, form = ready_model(name, problem, loss=loss) if own is None else (own, None)
    estimator = with_params(estimator, request.params)
    metric = problem.target, request.scoring, request.pos_label
    learner = Learner(estimator, *metric, seed=request.seed, silent=False)
    if own is not None:
        form = form_for(learner, problem, not isinstance(table.source, TableInMemory))
    problem = without_unused_columns(estimator, problem.given_as(form))
    return Model(name, estimator, learner, problem, own is not None, counters)


def with_params(estimator: Any, params: Any) -> Any:
    """A name without ``__`` is one of the model's own, within any pipeline or other wrapper."""
    if params is None:
        return estimator
    try:
        if not isinstance(params, Mapping):
            is_text = str(params).lstrip().startswith("{")
            params = json.loads(params if is_text else Path(params).read_bytes())
        settings = dict(params["best_params"] if "tune_schema" in params else params)
        model = innermost(estimator := copy_of(estimator))
        for name, value in settings.items():
            owner, name = (estimator, name) if "__" in name else (model, name_in_use(model, name))
            owner.set_params(**{name: from_json(estimator, name, value)})
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(
            f"{named('params')} must be the model's settings as a JSON object: {error}"
        ) from None
    return estimator
