"""The selector that a request names, with the request's options."""

from dataclasses import replace
from typing import Any

from coresift.jobs.methods import Model
from coresift.jobs.request import Request
from coresift.jobs.table import Table
from coresift.kernels.arguments import check_choice
from coresift.learners.estimators import configured, filled_in, load_estimator
from coresift.problem.target import Target
from coresift.selectors.auto import AutoSelector
from coresift.selectors.base import Selector
from coresift.selectors.keep import count_kept
from coresift.selectors.registry import LISTED, METHODS
from coresift.selectors.teacher.distilling import check_distillable
from coresift.support.copying import copy_of
from coresift.support.wording import named, option

WEIGHT_COLUMN = "weight"


def load_selector(method: Any) -> Selector:
    """One of ours by name, or a copy of the user's, which may be named as ``module:Class``."""
    if isinstance(method, str) and ":" not in method:
        check_choice("method", method, LISTED)
        return METHODS[method].make()
    selector = load_estimator(method) if isinstance(method, str) else method
    if not isinstance(selector, Selector):
        raise ValueError(
            f"{option('method', method)} must make a coresift.Selector, not {selector!r}"
        )
    return copy_of(selector)


def set_up(
    selector: Selector, model: Model | None, target: Target, request: Request, verbose: bool
) -> Any:
    """A copy for this job. What the user's own selector has set already stays."""
    offers: dict[str, Any] = {"max_time": request.max_time, "n_jobs": request.jobs}
    if model is not None:
        offers |= {"estimator": model.estimator, "scoring": request.scoring}
        offers["pos_label"] = model.learner.scorer.positive_label
    wishes: dict[str, Any] = {"task": target.task, "verbose": verbose}
    if request.metric is not None:
        if not hasattr(selector, "metric"):
            raise ValueError(
                f"{request.method_name} takes no {named('metric')}; summary and representatives do"
            )
        wishes["metric"] = request.metric
    return configured(filled_in(selector, offers), request.seed, **wishes)


def check_without_target(method: Selector, request: Request) -> None:
    if method.needs_target:
        raise ValueError(
            f"{request.method_name} needs a target; without one, use summary, representatives or "
            "random"
        )
    for name in ("model", "params", "scoring", "pos_label", "by", "loss"):
        if getattr(request, name) is not None:
            raise ValueError(
                f"{named(name)} needs a target, so it cannot go with {option('target', False)}"
            )


def with_options(
    method: Selector, table: Table, request: Request
) -> tuple[Selector, Table, int | None]:
    """The method, the table with any column for its weights, and the number of rows to keep."""
    method._check_target(table.problem.target)
    method, count = _with_size(method, table, request)
    table, method = _with_weights(table, method, request)
    return _with_distilling(table, method, request), table, count


def _with_size(method: Selector, table: Table, request: Request) -> tuple[Selector, int | None]:
    name = request.method_name
    keep = getattr(method, "keep", None) if request.keep is None else request.keep
    goal = {"tolerance": request.tolerance, "reference_size": request.reference_size}
    goal = {own: value for own, value in goal.items() if value is not None}
    if not hasattr(method, "keep") and keep is not None:
        raise ValueError(f"{name} chooses its own size, so it takes no {named('keep')}")
    if not hasattr(method, "keep") and table.is_sampled:
        raise ValueError(
            f"{name} chooses its own size, so it cannot work on a sample of so large a table"
        )
    if keep != "auto":
        if goal:
            raise ValueError(f"{named(min(goal))} is only for {option('keep', 'auto')}")
        return method, None if keep is None else count_kept(keep, table.problem)
    if not isinstance(method, AutoSelector):
        lack = "a target" if request.no_target else f"the method auto, not {name}"
        raise ValueError(f"{option('keep', 'auto')} needs {lack}")
    return method.set_params(keep="auto", **goal), None


def _with_weights(table: Table, method: Selector, request: Request) -> tuple[Table, Selector]:
    """The column for a method's own weights, and the method with them switched on."""
    name = request.method_name
    if request.weighted and hasattr(method, "weighted"):
        method = method.set_params(weighted=True)
    elif request.weighted and not method.gives_weights:
        raise ValueError(
            f"{option('weighted', True)} needs a method that makes weights, which {name} does not"
        )
    if table.weight_name and table.problem.weights is None and not method.gives_weights:
        raise ValueError(
            f"there is no column {table.weight_name!r}, and {name} makes no weights to put in "
            "a new one"
        )
    if table.weight_name or not (request.weighted or method._needs_weights):
        return table, method
    if WEIGHT_COLUMN in table.source.schema:
        raise ValueError(
            f"the table has a column {WEIGHT_COLUMN!r} already; name a new one for the weights "
            f"with {option('weight_column')}"
        )
    return table._replace(weight_name=WEIGHT_COLUMN), method


def _with_distilling(table: Table, method: Selector, request: Request) -> Selector:
    if request.distil and isinstance(method, AutoSelector):
        method = method.set_params(distil=True)
    if not getattr(method, "distil", False):
        if request.distil:
            needs = f"needs the method auto or distil, not {request.method_name}"
            raise ValueError(f"{option('distil', True)} {needs}")
        return method
    check_distillable(replace(table.problem, has_whole_groups=request.whole_groups))
    if taken := [name for name in table.distilled_names if name in table.source.schema]:
        raise ValueError(f"the table has a column {taken[0]!r} already, which distilling would add")
    return method
