"""Everything that older pickles need: the names that they use, and their states in today's format.

It imports nothing slow, since the names must be there as soon as the package is.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

State = dict[str, Any]
# Format 1 named each class and function by the module that defined it. These have moved. Any
# other that it named joins them when it moves, along with its package.
OLD_MODULES = (
    *("datasets", "datasets.dataset", "evaluation", "evaluation.comparison", "experiments"),
    *("fitness", "fitness.ridge", "gsgp", "tables", "tables.features"),
)
# Format 2's size search could be won by random rows with even classes. They open as they were kept.
OLD_CLASSES = {"EvenSample": "RandomSample"}
ADDED_IN_2: dict[str, State] = {
    "AutoSelector": {"reselected_": False, "reference_": None, "_curve": []},
    "EvoCore": {"reselected_": False},
    "SelectThenFit": {"correction_": None},
}


def provide_old_modules(find: Callable[[str], Any]) -> None:
    """Let each old module be imported, and answer with whatever `find` has under a name."""
    for name in OLD_MODULES:
        module = sys.modules[f"coresift.{name}"] = ModuleType(f"coresift.{name}")
        vars(module)["__getattr__"] = find


def _from_1(classes: list[str], state: State) -> State:
    for name in classes if {"sample_indices_", "selector_"} & state.keys() else ():
        state = ADDED_IN_2.get(name, {}) | state
    return state


def _from_2(classes: list[str], state: State) -> State:
    return {"distilled": None} | state if "Result" in classes else state


def _from_3(classes: list[str], state: State) -> State:
    if "SelectThenFit" in classes and state.get("correction_"):
        return state | {"correction_": {"factor": 1.0} | state["correction_"]}
    return state


# Each takes the names of an object's class and its bases, and its state, to the next format.
MIGRATIONS = {1: _from_1, 2: _from_2, 3: _from_3}
