"""The methods that an experiment is asked to run."""

from collections.abc import Mapping, Sequence
from typing import Any

from coresift.learners.estimators import load_estimator

Methods = Sequence[str | tuple[str, Any]] | Mapping[str, Any]


def choose_methods(
    wanted: Methods | None, built_in: dict[str, Any], optional: dict[str, Any]
) -> dict[str, Any]:
    """`optional` methods run only when named, and a user's own method may take their names."""
    if wanted is None:
        return built_in
    chosen, known = {}, built_in | optional
    for method in wanted.items() if isinstance(wanted, Mapping) else wanted:
        if isinstance(method, str) and ":" not in method:
            names = [name for name in known if method in (name, name.rpartition("-")[0])]
            if not names:
                raise ValueError(
                    f"there is no method {method!r}; "
                    f"give module:Class, or one of {', '.join(known)}"
                )
            chosen.update({name: known[name] for name in names})
            continue
        name, selector = (method, load_estimator(method)) if isinstance(method, str) else method
        if name in built_in or name == "whole":
            raise ValueError(f"the name {name!r} is taken by a method of ours; choose another")
        if not (hasattr(selector, "fit") and hasattr(selector, "get_params")):
            raise ValueError(f"the method {name!r} must be a scikit-learn estimator")
        chosen[name] = selector
    return chosen
