"""`select`: the command line's whole job, for Python."""

import inspect
from typing import Any

from coresift.jobs.arguments import HINTS, OPTIONS, open_table
from coresift.jobs.result import Result
from coresift.jobs.select import select_rows
from coresift.support.silence import no_repeated_warnings
from coresift.support.wording import say


def select(table: Any, *, target: Any = None, verbose: bool = False, **options: Any) -> Result:
    """Keep the rows of a table that are worth training on, and say what they are worth.

    It is ``coresift select``, with the same rows for the same seed.

    Parameters
    ----------
    table : frame, array, sparse matrix, polars LazyFrame, path, or list of paths
        A path may be a folder, a pattern, or an address such as ``s3://bucket/table``.
    target : str, list of str, array or False, optional
        A column's name, by default the last; or several names; or False for none.
    verbose : bool
        Show progress and the verdict on standard error.
    **reading
        For a file: `encoding`, `separator`, `decimal`, `header`, `header_rows`, `quotes`,
        `skip_rows`, `sheet`, `date_order`, `time_format`, `missing` and `not_missing`.

    Other Parameters
    ----------------
    {options}

    Notes
    -----
    `model` may be your estimator, `params` a dict, `method` your selector, and `previous` the last
    batch's result. For a table in memory, `target`, `group`, `time`, `always_keep`, `by` and
    `weight_column` may be the values themselves.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits(as_frame=True).frame
    >>> result = select(digits, target="target", keep=100, model="knn")
    >>> result.rows.shape, result.verdict.outcome
    ((100, 65), 'better')
    """
    if unknown := options.keys() - OPTIONS.keys() - HINTS:
        raise TypeError(f"select() got an unexpected keyword argument {min(unknown)!r}")
    with no_repeated_warnings():
        source, request = open_table(table, target, verbose, options)
        return select_rows(source, request, say if verbose else lambda _: None)


def _show_options() -> None:
    """In `select`'s signature and docstring, for `help` and the manual."""
    shown = {name: own for name, own in OPTIONS.items() if name != "target"}
    *first, rest = (signature := inspect.signature(select)).parameters.values()
    more = [
        first[-1].replace(name=name, default=own.default, annotation=own.type)
        for name, own in shown.items()
    ]
    vars(select)["__signature__"] = signature.replace(
        parameters=[*first, *more, rest.replace(name="reading")]
    )
    entries = (f"{name}\n    {own.metadata['meaning']}" for name, own in shown.items())
    select.__doc__ = (inspect.getdoc(select) or "").format(options="\n".join(entries))


_show_options()
