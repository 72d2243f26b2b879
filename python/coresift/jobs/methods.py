"""The selectors and models that a request names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from coresift.jobs.request import Request
from coresift.learners.estimators import configured, filled_in, load_estimator
from coresift.learners.learner import Learner
from coresift.learners.models import default_model, make_model
from coresift.problem import Problem
from coresift.problem.target import Target
from coresift.selectors.base import Selector
from coresift.selectors.registry import METHODS
from coresift.support.threads import threads_for_libraries


class Model(NamedTuple):
    name: str
    estimator: Any
    learner: Learner
    is_own: bool

    def view_of(self, problem: Problem) -> Problem:
        """A pipeline of the user's does its own preprocessing. All else gets numbers."""
        takes_frames = self.is_own and isinstance(self.estimator, Pipeline)
        return problem if takes_frames else problem.as_numbers()

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """The user's model may fail in any way, and that is no reason for a traceback."""
        try:
            yield
        except Exception as error:
            # A scorer raises AttributeError for a model without probabilities.
            if not self.is_own and not isinstance(error, AttributeError):
                raise
            scoring = self.learner.scorer.scoring
            raise ValueError(f"{self.name} failed under {scoring}: {error}") from error


def load_own_model(model: str | None) -> Any:
    """The user's estimator, if one is named."""
    if model is None or ":" not in model:
        return None
    estimator = load_estimator(model)
    if not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params")):
        raise ValueError(f"--model {model} must make a scikit-learn estimator, not {estimator!r}")
    return estimator


def choose_model(
    request: Request, own: Any, methods: Sequence[str], target: Target, count: int
) -> Model:
    preferred = {METHODS[name].model if name in METHODS else None for name in methods}
    name = request.model or (len(preferred) == 1 and preferred.pop()) or default_model(count)
    estimator = make_model(name, target.task) if own is None else own
    learner = Learner(
        estimator,
        target,
        request.scoring,
        request.pos_label,
        seed=request.seed,
        threads=threads_for_libraries(request.jobs),
        silent=False,
    )
    return Model(name, estimator, learner, is_own=own is not None)


def load_selector(method: str) -> Selector:
    """One of ours by name, or the user's as ``module:Class``."""
    if method in METHODS:
        return METHODS[method].make()
    if not isinstance(selector := load_estimator(method), Selector):
        raise ValueError(f"--method {method} must make a coresift.Selector, not {selector!r}")
    return selector


def set_up(
    selector: Selector, model: Model, target: Target, request: Request, verbose: bool
) -> Any:
    """A copy for this job. What the user's own selector has set already stays."""
    scorer = model.learner.scorer
    offers = {
        "estimator": model.estimator,
        "scoring": scorer.scoring,
        "pos_label": None if scorer.positive is None else target.classes[scorer.positive],
        "max_time": request.max_time,
        "n_jobs": request.jobs,
    }
    return configured(filled_in(selector, offers), request.seed, task=target.task, verbose=verbose)
