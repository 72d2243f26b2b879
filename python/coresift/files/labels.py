"""What a column means as the target, where that differs from what it means as a feature."""

import warnings

import polars as pl

from coresift.files.reading import LoadedTable
from coresift.files.source import Source
from coresift.support.wording import option

MOST_CODES, ROWS_PER_CODE = 100, 5
LIKE_MISSING = ["NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]


def target_cells(source: Source, values: pl.Series, task: str) -> pl.Series:
    """Codes such as "007" are labels, unless there are so many that they are padded amounts."""
    if isinstance(source, LoadedTable) and task != "regression" and values.dtype.is_numeric():
        codes = source.codes(values.name)
        if codes is not None and (
            task != "auto" or codes.n_unique() <= max(MOST_CODES, codes.count() / ROWS_PER_CODE)
        ):
            return codes
    is_bare = not (source.form.is_typed or values.name in source.form.quoting.columns)
    is_bare &= values.dtype == pl.String and values.name not in source.form.text_columns
    if is_bare and len(words := values.filter(values.is_in(LIKE_MISSING))):
        warnings.warn(
            f"{words[0]!r} counts as a class of {values.name!r}; if it marks a missing label, "
            f"name it with {option('missing')}",
            stacklevel=1,
        )
    return values
