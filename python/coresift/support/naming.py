"""Class names that survive the move of a private module."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)


def top_level(cls: Class) -> Class:
    """Make pickles name the class as ``coresift.Name``. The package must list it."""
    cls.__module__ = "coresift"
    return cls
