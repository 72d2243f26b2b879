"""Whether a selection beat random samples, in words."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from coresift.learners.calibration import Correction
from coresift.learners.scoring import Metric, show_number

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Verdict:
    metric: Metric
    model: str
    size: int
    held_out: int
    score: float
    random: list[float]
    whole: tuple[int, float] | None
    """The size and score of all the rows that could have been kept, if they were affordable."""
    why_not_whole: str = ""
    is_earlier: bool = False
    """Whether it measured a selection from the earlier rows, rather than the one written."""
    correction: Correction | None = None

    @property
    def spread(self) -> float:
        return float(np.std(self.random, ddof=1))

    @property
    def headline(self) -> str:
        lead = self.score - np.mean(self.random)
        # Student's prediction bound for one more random sample.
        samples = len(self.random)
        if lead > stdtrit(samples - 1, CONFIDENCE) * np.sqrt(1 + 1 / samples) * self.spread:
            return "the kept rows beat a random sample"
        if lead > self.spread:
            return "the kept rows are ahead of a random sample, but by a gap that could be chance"
        if lead >= -self.spread:
            return "the kept rows did not beat a random sample: the gap is within its spread"
        return "the kept rows did not beat a random sample: they are worse"

    @property
    def measure(self) -> str:
        return f"{self.metric.label} of {self.model} on {self.held_out:,} unseen rows"

    def rows(self) -> list[tuple[str, str]]:
        rows = [
            (f"the {self.size:,} kept rows", self.metric.show(self.score)),
            (
                f"{len(self.random)} random samples of {self.size:,}",
                f"{self.metric.show(float(np.mean(self.random)))} ± {show_number(self.spread, 2)}",
            ),
        ]
        if self.whole:
            rows.append(
                (f"all {self.whole[0]:,} rows not held out", self.metric.show(self.whole[1]))
            )
        return rows

    def remarks(self) -> list[str]:
        remarks = []
        if not self.whole:
            remarks.append(f"The whole table was not fitted, because {self.why_not_whole}.")
        if self.is_earlier:
            remarks.append(
                "This measured the earlier selection, made without the held-out rows. The rows "
                "written were selected again from all rows; --no-reselect writes those scored."
            )
        return remarks

    def __str__(self) -> str:
        lines = [f"  {name:<36}{score}" for name, score in self.rows()]
        return "\n".join(
            [f"Verdict: {self.headline}.", f"  {self.measure}:", *lines, *self.remarks()]
        )
