"""The selectors and models that a request names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from coresift.jobs.request import Request
from coresift.kernels.arguments import check_choice
from coresift.learners.estimators import configured, filled_in, load_estimator
from coresift.learners.kinds import innermost
from coresift.learners.learner import Learner
from coresift.learners.models import NATIVE_BOOSTERS, default_model, make_model, make_native_booster
from coresift.problem import Problem
from coresift.problem.features import CategoryCoder, TableEncoder
from coresift.problem.inputs import Form
from coresift.problem.target import Target
from coresift.selectors.base import Selector
from coresift.selectors.registry import LISTED, METHODS
from coresift.support.threads import threads_for_libraries


class Model(NamedTuple):
    name: str
    estimator: Any
    learner: Learner
    is_own: bool
    form: Form
    """How it sees the features."""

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


def load_own_model(model: Any) -> Any:
    """The user's estimator, if there is one."""
    if model is None or (isinstance(model, str) and ":" not in model):
        return None
    estimator = load_estimator(model) if isinstance(model, str) else model
    if not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params")):
        raise ValueError(f"--model {model} must make a scikit-learn estimator, not {estimator!r}")
    return estimator


def choose_model(
    request: Request,
    own: Any,
    methods: Sequence[str],
    problem: Problem,
    count: int | None,
    calibrates: bool,
) -> Model:
    preferred = {METHODS[name].model if name in METHODS else None for name in methods}
    name = request.model
    if name is None:
        name = (len(preferred) == 1 and preferred.pop()) or default_model(problem, count)
    name = name if isinstance(name, str) else type(innermost(name)).__name__
    estimator, task = own, problem.target.task
    # A pipeline of the user's does its own preprocessing.
    form: Form = None if isinstance(own, Pipeline) else TableEncoder
    if own is None and name in NATIVE_BOOSTERS:
        form, estimator = (
            CategoryCoder,
            make_native_booster(name, task, problem.inputs.encoder(CategoryCoder)),
        )
    elif own is None:
        estimator = make_model(name, task)
    learner = Learner(
        estimator,
        problem.target,
        request.scoring,
        request.pos_label,
        seed=request.seed,
        threads=threads_for_libraries(request.jobs),
        silent=False,
        calibrates=calibrates,
    )
    return Model(name, estimator, learner, own is not None, form)


def load_selector(method: Any) -> Selector:
    """One of ours by name, or a copy of the user's, which may be named as ``module:Class``."""
    if isinstance(method, str) and ":" not in method:
        check_choice("method", method, LISTED)
        return METHODS[method].make()
    if not isinstance(
        selector := load_estimator(method) if isinstance(method, str) else method, Selector
    ):
        raise ValueError(f"--method {method} must make a coresift.Selector, not {selector!r}")
    return clone(selector)


def set_up(
    selector: Selector, model: Model, target: Target, request: Request, verbose: bool
) -> Any:
    """A copy for this job. What the user's own selector has set already stays."""
    scorer = model.learner.scorer
    offers = {
        "estimator": model.estimator,
        # EvoCore keeps its own default, which it can score in batches.
        "scoring": scorer.scoring if selector._sees_rare_classes else request.scoring,
        "pos_label": scorer.positive_label,
        "max_time": request.max_time,
        "n_jobs": request.jobs,
    }
    return configured(filled_in(selector, offers), request.seed, task=target.task, verbose=verbose)
