"""A table as a pandas frame whose text is categories, which is how boosters take text."""

from typing import Any

from coresift.problem.containers import Text, as_frame, read_columns


def as_categories(table: Any) -> Any:
    """Every other column keeps its type."""
    # Imported here because it is slow to import.
    import pandas as pd

    frame = pd.DataFrame(table) if (own := as_frame(table)) is None else own.to_pandas()
    text = frame.infer_objects().select_dtypes(["object", "string"]).columns
    return frame.infer_objects().astype(dict.fromkeys(text, "category"))


def as_categories_and_numbers(table: Any) -> Any:
    """Dates become seconds, and a missing text is a category of its own."""
    frame = as_categories(table)
    for name, column in zip(list(frame), read_columns(frame), strict=True):
        if not isinstance(column, Text):
            frame[name] = column
        elif None in column.levels:
            frame[name] = frame[name].astype("string").fillna("").astype("category")
    return frame
