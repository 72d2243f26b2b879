"""A table as the papers used it."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold

from coresift.kernels.arguments import Floats, Indices
from coresift.support.naming import top_level


@top_level
@dataclass(frozen=True)
class Dataset:
    name: str
    X: Floats
    y: np.ndarray
    splits: list[tuple[Indices, Indices]]
    """Each fold's training rows and test rows."""

    def fold(self, number: int) -> tuple[Floats, np.ndarray, Floats, np.ndarray]:
        """The training features and target, then the test's."""
        train, test = self.splits[number]
        return self.X[train], self.y[train], self.X[test], self.y[test]


def from_frame(name: str, table: pl.DataFrame, task: str) -> Dataset:
    """From a `target` column, an optional `fold` column, and features."""
    if "target" not in table.columns or table["target"].null_count():
        raise ValueError(f"{name} needs a column named 'target', with no missing cells")
    # As in the papers: nominal features are integer codes, and missing cells the column's mean.
    features = table.drop("target", "fold", strict=False)
    features = features.with_columns(pl.col(pl.Categorical).cast(pl.String))
    features = features.with_columns(pl.col(pl.String).rank("dense"))
    features = features.select(pl.all().to_physical().cast(pl.Float64).fill_nan(None))
    X = features.fill_null(strategy="mean").fill_null(0).to_numpy(order="c")
    y = table["target"].to_numpy().astype(float if task == "regression" else str)
    if "fold" in table.columns:
        _, folds = np.unique(table["fold"].to_numpy(), return_inverse=True)
        splits = list(PredefinedSplit(folds).split())
    elif task == "regression":
        splits = list(KFold(5, shuffle=True, random_state=0).split(X))
    else:
        splits = list(StratifiedKFold(10).split(X, y))
    return Dataset(name, X, y, splits)
