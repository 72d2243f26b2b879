"""What users pickle: its format version, and names that no move of a module breaks."""

import inspect
from typing import Any

from sklearn.base import BaseEstimator

from coresift.support.migrations import MIGRATIONS

FORMAT_VERSION = 4


def with_version(state: dict[str, Any]) -> dict[str, Any]:
    return {**state, "_format_version": FORMAT_VERSION}


def upgraded(owner: object, state: dict[str, Any]) -> dict[str, Any]:
    """`state` in today's format, without its version."""
    state = dict(state)
    version = state.pop("_format_version", None)
    if version not in (*MIGRATIONS, FORMAT_VERSION):
        raise ValueError(
            f"this {type(owner).__name__} was stored in format {version}, and this coresift "
            f"reads formats up to {FORMAT_VERSION}; upgrade coresift"
        )
    for step in range(version, FORMAT_VERSION):
        state = MIGRATIONS[step]([kind.__name__ for kind in type(owner).__mro__], state)
    return state


class StoredEstimator(BaseEstimator):
    """Its pickles carry the format version. A parameter that one lacks gets its default."""

    def __getstate__(self) -> dict[str, Any]:
        return with_version(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = inspect.signature(type(self).__init__).parameters.values()
        defaults = {own.name: own.default for own in parameters if own.default is not own.empty}
        super().__setstate__(defaults | upgraded(self, state))
