"""Checks and conversions that arguments go through on their way to Rust."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from coresift.support.memory import check_memory

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]
Codes: TypeAlias = NDArray[np.uint32]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None

LARGEST_COUNT = 2**32 - 2


def unmasked(values: Any) -> Any:
    """A masked array with NaN or None in its hidden cells. Anything else is returned as it is."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if values.dtype.kind == "V" or not np.ma.is_masked(values):
        return values.data
    missing: Any = None if values.dtype.kind in "OSU" else np.nan
    missing = np.array("NaT", values.dtype) if values.dtype.kind in "mM" else missing
    return np.where(values.mask, missing, values.data)


def as_floats(name: str, values: Any) -> Floats:
    """A C-ordered float64 array, which is `values` itself where possible."""
    if is_sparse := hasattr(values, "toarray"):
        what = f"the sparse {name} of shape {values.shape}, made dense,"
        check_memory(8 * math.prod(values.shape), what, "reduce its columns first")
    array = np.asarray(values.toarray() if is_sparse else unmasked(values))
    if array.dtype != np.float64:
        check_memory(8 * array.size, f"{name} in float64", "pass fewer rows")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}")
    try:
        return np.require(array, np.float64, ["C", "A"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None


def as_matrix(name: str, values: Any) -> Floats:
    matrix = as_floats(name, values)
    check_table_shape(name, matrix.shape)
    return matrix


def check_table_shape(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(f"{name} must be a 2-D table, got shape {shape}. Reshape your data.")
    if 0 in shape:
        lacking = "row" if shape[0] == 0 else "feature"
        raise ValueError(
            f"{name} is empty: it has 0 {lacking}(s) (shape={shape}) "
            "while a minimum of 1 is required."
        )


def check_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise ValueError(f"mismatched lengths: X has {rows} rows but {name} has {length}")


def _given(name: str, value: Any) -> str:
    return f"{name}={value!r}" if name.isidentifier() else repr(value)


def check_count(name: str, value: Any, least: int = 1, most: int = LARGEST_COUNT) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(
            f"{name} must be a whole number of at least {least}, got {_given(name, value)}"
        )
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most}, got {_given(name, value)}")
    return int(value)


def check_positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
        raise ValueError(f"{name} must be a number above 0, got {_given(name, value)}")
    return float(value)


def check_not_negative(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number of at least 0, got {_given(name, value)}")
    return float(value)


def check_seconds(max_time: Any) -> float | None:
    return None if max_time is None else check_positive("max_time", max_time)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def draw_seed(random_state: Seed) -> int:
    """A seed that both Rust and scikit-learn accept."""
    if random_state is None:
        return int(np.random.randint(2**31))  # noqa: NPY002 (np.random.seed applies, as in sklearn)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return check_count("random_state", random_state, least=0, most=2**32 - 1)
