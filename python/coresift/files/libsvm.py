"""LibSVM, or SVMlight: a label, and then the features that are not zero, as index:value."""

import io
import re

import numpy as np
import polars as pl
from scipy import sparse

from coresift.files.source import Contents, Form, Lines
from coresift.support.memory import check_cells

MOST_DENSE_COLUMNS = 10_000
LABEL, QUERY = "label", "qid"
NUMBER, PAIR = r"[-+]?[.\d]++([eE][-+]?\d++)?+", r"[ \t]++\d++:[-+.\w]++"
# Comments and rows of zeros, and then a row with a feature. Labels that are not one number only
# count before two features, since a row of a CSV file can end in "2024-01-01 12:30".
START = re.compile(
    rf"(\s|#[^\r\n]*+|{NUMBER}[ \t]*+(?=[\r\n#]))*+"
    rf"({NUMBER}([ \t]++qid:\d++)?+|\S++{PAIR})({PAIR})++[ \t]*+([#\r\n]|$)"
)


def read_libsvm(text: str) -> Contents:
    lines = pl.Series(re.split(r"\r\n?|\n", text))
    is_row = lines.str.contains(r"^\s*[^#\s]")
    rows = lines.filter(is_row)
    if rows.str.contains(r"^\s*[^\s,]+,").any():
        raise ValueError("it is LibSVM with several labels in a row, but there can be one target")
    try:
        matrix = _parse(rows)
    except (ValueError, OverflowError) as error:
        line = is_row.arg_true()[_first_invalid(rows)] + 1
        raise ValueError(f"line {line} is not valid LibSVM ({error})") from None
    # Hashed features have indices in the billions, so only those that occur become columns.
    used, places = np.unique(matrix.indices, return_inverse=True)
    entries = matrix.data, places.astype(matrix.indptr.dtype), matrix.indptr
    matrix = sparse.csr_array(entries, (len(rows), len(used)))
    cells = {QUERY: rows.str.extract(r"^\s*\S+\s+qid:(\S+)"), LABEL: rows.str.extract(r"([^\s#]+)")}
    cells = {name: own.str.strip_prefix("+") for name, own in cells.items() if own.count()}
    form = Form(notes=["LibSVM"], targets=[LABEL], index=[QUERY] * (QUERY in cells))
    form.declared = dict.fromkeys(cells, "numeric")
    names = list(map(str, used.tolist()))
    return Contents(pl.DataFrame(cells), form, Lines("LibSVM", rows), matrix, names)


def check_dense(rows: int, columns: int) -> None:
    """Every other format needs a column for each feature."""
    advice = "keep it sparse, with -o OUT.libsvm"
    if columns > MOST_DENSE_COLUMNS:
        raise ValueError(f"{columns:,} features are too many to give each a column; {advice}")
    check_cells(rows, columns, 16, advice)


def libsvm_text(features: pl.DataFrame, labels: pl.Series) -> bytes:
    """Not scikit-learn's writer, which rounds to sixteen digits. A missing cell is nan."""
    pairs = []
    for nth in range(features.width):
        value = pl.nth(nth).cast(pl.Int8) if features.dtypes[nth] == pl.Boolean else pl.nth(nth)
        pair = f"{nth + 1}:" + value.cast(pl.String).str.to_lowercase().fill_null("nan")
        # Readers take the number of features from the last one that they see.
        is_last = nth == features.width - 1
        pairs.append(pair if is_last else pl.when(value.ne_missing(0)).then(pair))
    label = labels.cast(pl.Int8) if labels.dtype == pl.Boolean else labels
    line = pl.concat_str(label.cast(pl.String), *pairs, separator=" ", ignore_nulls=True)
    return features.select(line).write_csv(include_header=False, quote_style="never").encode()


def _parse(rows: pl.Series) -> sparse.csr_matrix:
    # Imported here, since it is slow to import and most runs read another format.
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO("\n".join(rows).encode()), zero_based=True)[0]


def _first_invalid(rows: pl.Series) -> int:
    """By halving, since the parser names no line."""
    if len(rows) == 1:
        return 0
    half = len(rows) // 2
    try:
        _parse(rows[:half])
    except (ValueError, OverflowError):
        return _first_invalid(rows[:half])
    return half + _first_invalid(rows[half:])
