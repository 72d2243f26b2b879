"""The version on everything that users pickle.

A pickle names its class's module and attributes. A release that changes either must raise
`FORMAT_VERSION` and migrate older states.
"""

from typing import Any

from sklearn.base import BaseEstimator

FORMAT_VERSION = 1


def with_version(state: dict[str, Any]) -> dict[str, Any]:
    return {**state, "_format_version": FORMAT_VERSION}


def check_version(owner: object, state: dict[str, Any]) -> dict[str, Any]:
    """`state` without its version, if this release can read it."""
    state = dict(state)
    if (version := state.pop("_format_version", None)) != FORMAT_VERSION:
        raise ValueError(
            f"this {type(owner).__name__} was stored in format {version}, and this coresift "
            f"reads format {FORMAT_VERSION}; upgrade coresift"
        )
    return state


class StoredEstimator(BaseEstimator):
    """An estimator whose pickles carry the format version."""

    def __getstate__(self) -> dict[str, Any]:
        return with_version(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(check_version(self, state))
