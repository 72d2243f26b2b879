"""How many rows a batch has of each class and at each time, which a sample only estimates."""

import base64
import io
from typing import NamedTuple, Self

import numpy as np
import polars as pl

# Stands for every label, where there are more than so many.
UNCLASSED, MOST_LABELS = "\0", 100


class Tally(NamedTuple):
    classes: dict[str, float]
    span: tuple[float, float] | None = None
    """The first and the last time, if the times are known."""
    timeline: str = ""
    """The counts by time, packed, since only those of a batch on the window's edge are read."""

    @classmethod
    def of(cls, counts: pl.DataFrame) -> Self:
        """From the columns label and rows, and perhaps time."""
        classes = dict(sorted(counts.group_by("label").agg(pl.col("rows").sum()).rows()))
        if "time" not in counts.columns or counts.is_empty():
            return cls(classes)
        counts = counts.sort("time", "label")
        span = counts["time"][0], counts["time"][-1]
        # The steps between the times' bits are exact, and pack far better than the times.
        steps = np.diff(counts["time"].to_numpy().view(np.int64), prepend=0)
        packed = io.BytesIO()
        counts.select("label", "rows", step=steps).write_parquet(packed, statistics=False)
        return cls(classes, span, base64.b64encode(packed.getvalue()).decode())

    @property
    def rows(self) -> float:
        return sum(self.classes.values())

    @property
    def lacks_times(self) -> bool:
        return bool(self.classes) and not self.span

    def after(self, edge: float | None) -> "Tally":
        if edge is None or not self.span or self.span[0] > edge:
            return self
        if self.span[1] <= edge:
            return Tally({})
        counts = pl.read_parquet(base64.b64decode(self.timeline))
        counts = counts.with_columns(time=counts["step"].to_numpy().cumsum().view(np.float64))
        return Tally.of(counts.filter(pl.col("time") > edge))
