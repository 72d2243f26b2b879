"""`audit`: the rows and columns that should not be trained on."""

from typing import Any

from coresift.jobs.arguments import HINTS, open_table
from coresift.jobs.audit.finding import find_all
from coresift.jobs.audit.result import Audit
from coresift.kernels.arguments import Seed
from coresift.problem.target import Task
from coresift.support.silence import no_repeated_warnings
from coresift.support.wording import say


def audit(
    table: Any,
    *,
    target: Any = None,
    test: Any = None,
    time: Any = None,
    group: Any = None,
    ignore: Any = (),
    n_jobs: int | None = None,
    task: Task = "auto",
    drop_missing_target: bool = False,
    random_state: Seed = 0,
    verbose: bool = False,
    **reading: Any,
) -> Audit:
    """Find the rows and columns that should not be trained on, looking at every row.

    It is ``coresift audit``, with the same findings for the same seed.

    Parameters
    ----------
    table : frame, array, polars LazyFrame, path, or list of paths
        As in `select`, but it is loaded whole.
    target : str, array or False, optional
        A column's name, by default the last; or its values; or False for none.
    test : like `table`, or a pair of features and targets, optional
        It has the same columns, but may lack the target.
    time : str, optional
        The rows' order in time. Columns are checked for drift over it.
    group : str, optional
        Rows that belong together, such as a patient's. The test table should have other groups.
    ignore : str or list of str
        Columns that play no part.
    n_jobs : int, optional
        Threads. By default all cores.
    task, drop_missing_target, random_state, verbose, **reading
        As in `select`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits(as_frame=True).frame
    >>> found = audit(digits[:1500], test=digits[1490:])
    >>> found.counts["overlap"], len(found.clean("overlap"))
    (10, 1490)
    """
    if unknown := reading.keys() - HINTS:
        raise TypeError(f"audit() got an unexpected keyword argument {min(unknown)!r}")
    options = reading | {"time": time, "group": group, "ignore": ignore, "n_jobs": n_jobs}
    options |= {"task": task, "drop_missing_target": drop_missing_target}
    with no_repeated_warnings():
        source, request = open_table(
            table, target, verbose, options | {"random_state": random_state}
        )
        other = None if test is None else open_table(test, None, verbose, reading)[0]
        return Audit(find_all(source, other, request, say if verbose else lambda _: None))
