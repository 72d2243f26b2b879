"""Class names that survive the move of a private module."""

from typing import TypeVar

from coresift.support.parameter_docs import with_shared_docs

Class = TypeVar("Class", bound=type)


def top_level(cls: Class) -> Class:
    """Make pickles name the class as ``coresift.Name``. The package must list it.

    Its docstring may give shared parameters by their names alone.
    """
    cls.__module__, cls.__doc__ = "coresift", cls.__doc__ and with_shared_docs(cls.__doc__)
    return cls
