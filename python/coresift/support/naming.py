"""Declaring the public classes, under names that survive the move of a private module."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

from coresift.support.parameter_docs import with_shared_docs

Class = TypeVar("Class", bound=type)


def top_level(cls: Class) -> Class:
    """Make pickles name the class as ``coresift.Name``. The package must list it.

    Its docstring may give shared parameters by their names alone.
    """
    cls.__module__, cls.__doc__ = "coresift", cls.__doc__ and with_shared_docs(cls.__doc__)
    return cls


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def top_level_estimator(cls: Class) -> Class:
    """Like `top_level`, with a scikit-learn constructor that stores the annotated attributes."""
    dataclass(eq=False, repr=False, kw_only=True)(cls)
    return top_level(cls)
