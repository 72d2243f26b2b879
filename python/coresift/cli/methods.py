"""The selectors and models that the options name."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline

from coresift.cli.options import GREEDY
from coresift.fitness.metrics import default_scoring
from coresift.learners.estimators import configured, load_estimator, task_of
from coresift.learners.models import default_model, make_model
from coresift.selectors.auto import AutoSelector
from coresift.selectors.base import Selector
from coresift.selectors.evocore import EvoCore
from coresift.selectors.greedy import GreedyCoreset
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.regcnn import RegCNN
from coresift.selectors.regenn import RegENN
from coresift.selectors.representatives import Representatives
from coresift.selectors.smits import SMITS
from coresift.tables.target import Target

SELECTORS: dict[str, type[Selector]] = {
    "auto": AutoSelector,
    "smits": SMITS,
    "evocore": EvoCore,
    "representatives": Representatives,
    "random": RandomSample,
    "regenn": RegENN,
    "regcnn": RegCNN,
    **dict.fromkeys(GREEDY, GreedyCoreset),
}


class Model(NamedTuple):
    name: str
    estimator: Any
    scoring: str

    @property
    def is_own(self) -> bool:
        return ":" in self.name

    @property
    def takes_frames(self) -> bool:
        """A pipeline of the user's does its own preprocessing. All else gets numbers."""
        return self.is_own and isinstance(self.estimator, Pipeline)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """The user's model may fail in any way, and that is no reason for a traceback."""
        try:
            yield
        except Exception as error:
            # A scorer raises AttributeError for a model without probabilities.
            if not self.is_own and not isinstance(error, AttributeError):
                raise
            raise ValueError(f"{self.name} failed under {self.scoring}: {error}") from error


def load_own_model(options: Namespace) -> Any:
    """The user's estimator, if any, which then decides the task."""
    if ":" not in (options.model or ""):
        return None
    estimator = load_estimator(options.model)
    if not all(hasattr(estimator, name) for name in ("fit", "predict", "get_params")):
        raise ValueError(
            f"--model {options.model} must make a scikit-learn estimator, not {estimator!r}"
        )
    options.task = task_of(estimator, options.task)
    return estimator


def choose_model(
    options: Namespace, own: Any, methods: list[str], target: Target, count: int
) -> Model:
    # EvoCore is only fast for ridge, and the greedy methods' vectors are a linear model's.
    is_linear = set(methods) <= {"evocore", *GREEDY}
    name = options.model or ("ridge" if is_linear else default_model(count))
    estimator = make_model(name, target.task) if own is None else own
    scoring = options.scoring or default_scoring(target)
    try:
        check_scoring(estimator, scoring)
    except ValueError:
        raise ValueError(
            f"--scoring {scoring!r} is not one of scikit-learn's scorers, such as accuracy, "
            "f1_macro, roc_auc, r2 or neg_mean_absolute_error"
        ) from None
    return Model(name, estimator, scoring)


def make_selector(
    method: str, model: Model, target: Target, options: Namespace, verbose: bool
) -> Selector:
    selector = SELECTORS[method]()
    wishes = {
        "method": method,
        "estimator": model.estimator,
        "scoring": model.scoring,
        "max_time": options.max_time,
        "task": target.task,
        "n_jobs": options.jobs,
        "verbose": verbose,
    }
    return configured(selector, options.seed, **wishes)
