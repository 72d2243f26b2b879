"""Dependencies that only some users install."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """The module, or an error that names the extra which brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"this needs {error.name}: pip install 'coresift[{extra}]'") from None
