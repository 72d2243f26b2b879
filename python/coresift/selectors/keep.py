"""What `keep` means as a number of rows."""

import math
import warnings
from numbers import Integral, Real
from typing import Any

from coresift.problem import Problem
from coresift.problem.strata import least_size
from coresift.support.wording import named, option


def warn_of_one_row(keep: Any) -> None:
    if isinstance(keep, Integral) and not isinstance(keep, bool) and keep == 1:
        warnings.warn(f"{option('keep', 1)} keeps one row; 1.0 keeps them all", stacklevel=3)


def count_kept(keep: Any, problem: Problem) -> int:
    """`keep` as a number of rows, with room for one of every class."""
    rows, forced = problem.target.table_rows, int(problem.always_keep.sum())
    given, is_number = option("keep", keep), isinstance(keep, Real) and not isinstance(keep, bool)
    is_count = is_number and isinstance(keep, Integral)
    if is_count and not 1 <= int(keep) <= rows:
        raise ValueError(f"{given} is impossible: it must be from 1 to the {rows} rows")
    if not is_count and not (is_number and 0 < float(keep) <= 1):
        raise ValueError(
            f"{given} is impossible: give a row count, or a fraction above 0 and up to 1.0"
        )
    count = int(keep) if is_count else math.floor(float(keep) * rows + 0.5)
    needed = f"the {forced} in {named('always_keep')}"
    if count < forced:
        raise ValueError(f"{given} is {count} rows, fewer than {needed}")
    least, classes = least_size(problem.target, problem.always_keep), problem.target.n_classes
    beside = f" beside {needed}" if forced else ""
    if count < least and is_count:
        raise ValueError(f"{given} is too few to hold one row of each of {classes} classes{beside}")
    if count < least and classes:
        warnings.warn(
            f"{given} is {count} of {rows} rows; keeping {least}, one for each class{beside}",
            stacklevel=2,
        )
    return max(count, least)
