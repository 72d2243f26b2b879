"""What a column means as the target, where that differs from what it means as a feature."""

import polars as pl

from coresift.files.reading import LoadedTable
from coresift.support.wording import option

MOST_CODES, ROWS_PER_CODE = 100, 5
LIKE_MISSING = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "Null", "null", "<NA>"]


def target_cells(source: LoadedTable, name: str, task: str) -> pl.Series:
    """Codes such as "007" are labels, unless there are so many that they are padded amounts."""
    values, hints = source.column(name), source.hints
    if task != "regression" and values.dtype.is_numeric():
        codes = source.codes(name)
        if codes is not None and (
            task != "auto" or codes.n_unique() <= max(MOST_CODES, codes.count() / ROWS_PER_CODE)
        ):
            return codes
    is_bare = not (source.form.is_typed or values.name in source.form.quoting.columns)
    is_bare &= values.dtype == pl.String and values.name not in source.form.declared
    # Only JSON puts every text in quotes. A workbook's text may have been typed for a missing cell.
    is_bare &= not source.form.omits_nulls
    real = [hints.not_missing] if isinstance(hints.not_missing, str) else hints.not_missing
    doubtful = [word for word in LIKE_MISSING if word not in real]
    if is_bare and len(words := values.filter(values.is_in(doubtful))):
        raise ValueError(
            f"{words[0]!r} in the target {values.name!r} could mark a missing label, or be a "
            f"class; pass {option('missing', words[0])} with {option('drop_missing_target', True)} "
            f"to leave those rows out, or {option('not_missing', words[0])} if it is a class"
        )
    return values
