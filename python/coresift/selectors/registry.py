"""The one list of methods, for `--method`, `AutoSelector`'s race and the contract tests.

It imports no selector, so that `coresift --help` does not wait for scikit-learn.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, NamedTuple


class Conditions(NamedTuple):
    """What decides which methods enter a race."""

    is_large: bool
    is_taught: bool
    """The table is large, or has a rare class."""
    is_weighted: bool
    """The user asked for weights."""
    distils: bool
    """The user allows new targets."""
    is_in_time: bool
    counts_neighbours: bool
    """The estimator is k nearest neighbours."""
    is_batched_ridge: bool
    is_wide_linear: bool
    """The estimator is linear, the table is wide, and few enough rows are kept to price swaps."""
    is_ranking_worthwhile: bool
    """The estimator has a kernel, and a ranking of the whole table is cheap beside the budget."""


class Method(NamedTuple):
    class_name: str
    parameters: Mapping[str, Any] = {}
    races: Callable[[Conditions], bool] = lambda _: False
    is_listed: bool = True
    """Whether `--method` offers it. The others only run in the race."""
    gains_from_all_rows: bool = False
    """Whether, having won, it selects again with the held-out rows, rather than being polished."""
    model: str | None = None
    """The ready-made model that it is built around, if any."""

    @property
    def selector_class(self) -> Any:
        return getattr(import_module("coresift"), self.class_name)

    def make(self) -> Any:
        return self.selector_class(**self.parameters)


GREEDY = ("giga", "frank-wolfe", "mp", "omp", "lar", "stagewise")
# A race takes them in this order, as far as its budget goes.
METHODS = {
    "auto": Method("AutoSelector"),
    "random": Method("RandomSample", races=lambda _: True),
    "influence": Method(
        "Influence",
        races=lambda case: case.is_wide_linear,
        is_listed=False,
        gains_from_all_rows=True,
    ),
    "representatives": Method("Representatives", races=lambda case: not case.is_large),
    "summary": Method("SummarySample"),
    "importance": Method(
        "ImportanceSample",
        races=lambda case: case.is_weighted,
        gains_from_all_rows=True,
        model="boosting",
    ),
    "recent": Method("Recent", races=lambda case: case.is_in_time, is_listed=False),
    "prototypes": Method(
        "Prototypes",
        races=lambda case: case.counts_neighbours,
        is_listed=False,
        gains_from_all_rows=True,
    ),
    "evocore": Method("EvoCore", races=lambda case: case.is_batched_ridge, model="ridge"),
    "smits": Method("SMITS", races=lambda case: case.is_ranking_worthwhile and not case.is_large),
    "growth": Method(
        "Growth", races=lambda case: not (case.is_taught or case.is_wide_linear), is_listed=False
    ),
    "teacher": Method(
        "TeacherSample",
        races=lambda case: case.is_taught,
        gains_from_all_rows=True,
        model="boosting",
    ),
    "distil": Method(
        "DistilledSample",
        races=lambda case: case.distils,
        gains_from_all_rows=True,
        model="boosting",
    ),
    "regenn": Method("RegENN"),
    "regcnn": Method("RegCNN"),
    **{name: Method("GreedyCoreset", {"method": name}, model="ridge") for name in GREEDY},
}
LISTED = [name for name, method in METHODS.items() if method.is_listed]
