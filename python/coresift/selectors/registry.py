"""The one list of methods, for `--method`, `AutoSelector`'s race and the contract tests.

It imports no selector, so that `coresift --help` does not wait for scikit-learn.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple


class Method(NamedTuple):
    class_name: str
    parameters: Mapping[str, Any] = {}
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
METHODS = {
    "auto": Method("AutoSelector"),
    "random": Method("RandomSample"),
    "influence": Method("Influence", is_listed=False, gains_from_all_rows=True),
    "representatives": Method("Representatives"),
    "summary": Method("SummarySample"),
    "importance": Method("ImportanceSample", gains_from_all_rows=True, model="boosting"),
    "recent": Method("Recent", is_listed=False),
    "prototypes": Method("Prototypes", is_listed=False, gains_from_all_rows=True),
    "evocore": Method("EvoCore", model="ridge"),
    "smits": Method("SMITS"),
    "growth": Method("Growth", is_listed=False),
    "teacher": Method("TeacherSample", gains_from_all_rows=True, model="boosting"),
    "distil": Method("DistilledSample", gains_from_all_rows=True, model="boosting"),
    "regenn": Method("RegENN"),
    "regcnn": Method("RegCNN"),
    **{name: Method("GreedyCoreset", {"method": name}, model="ridge") for name in GREEDY},
}
LISTED = [name for name, method in METHODS.items() if method.is_listed]
