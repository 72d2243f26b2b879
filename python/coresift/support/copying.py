"""Unfitted copies of estimators."""

from typing import Any

from sklearn.base import clone


def copy_of(value: Any) -> Any:
    """As scikit-learn's `clone`, which refuses CatBoost because that copies a list parameter."""
    try:
        return clone(value, safe=False)
    # CatBoost also forgets a parameter that is set to None.
    except (RuntimeError, KeyError):
        if isinstance(value, dict):
            return {name: copy_of(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(copy_of, value))
        return type(value)(**copy_of(value.get_params(deep=False)))
