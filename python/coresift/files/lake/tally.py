"""How many rows a batch has of each class and at each time, which a sample only estimates."""

import base64
import io
from typing import NamedTuple, Self

import polars as pl

# Stands for every label, where they are not classes.
UNCLASSED = "\0"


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
        counts = counts.group_by("time", "label").agg(pl.col("rows").sum()).sort("time", "label")
        counts.write_parquet(packed := io.BytesIO(), statistics=False)
        span = counts["time"][0], counts["time"][-1]
        return cls(classes, span, base64.b64encode(packed.getvalue()).decode())

    @property
    def rows(self) -> float:
        return sum(self.classes.values())

    @property
    def lacks_times(self) -> bool:
        return bool(self.classes) and not self.span

    def after(self, edge: float) -> "Tally":
        if not self.span or self.span[0] > edge:
            return self
        if self.span[1] <= edge:
            return Tally({})
        counts = pl.read_parquet(base64.b64decode(self.timeline))
        return Tally.of(counts.filter(pl.col("time") > edge))
