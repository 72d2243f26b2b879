"""Everything that pickles of format 1 need: the modules that they name, and their states."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

# Format 1 named each class and function by the module that defined it. These have moved. Any
# other that it named joins them when it moves, along with its package.
OLD_MODULES = (
    "datasets",
    "datasets.dataset",
    "evaluation",
    "evaluation.comparison",
    "experiments",
    "fitness",
    "fitness.ridge",
    "gsgp",
    "tables",
    "tables.features",
)
# The fitted attributes that format 2 added.
NEW_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "AutoSelector": {"reselected_": False, "reference_": None, "_curve": []},
    "EvoCore": {"reselected_": False},
    "SelectThenFit": {"correction_": None},
}


def provide_old_modules(find: Callable[[str], Any]) -> None:
    """Let each old module be imported, and answer with whatever `find` has under a name."""
    for name in OLD_MODULES:
        module = sys.modules[f"coresift.{name}"] = ModuleType(f"coresift.{name}")
        vars(module)["__getattr__"] = find


def migrate(owner: type, state: dict[str, Any]) -> dict[str, Any]:
    """A state of format 1 as one of format 2."""
    for kind in owner.__mro__ if {"sample_indices_", "selector_"} & state.keys() else ():
        state = NEW_ATTRIBUTES.get(kind.__name__, {}) | state
    return state
