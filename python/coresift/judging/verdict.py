"""Whether a selection beat random samples, in words."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from coresift.kernels.arguments import Floats
from coresift.learners.scoring import Metric, show_number
from coresift.problem.target import Target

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
                "This measured the earlier selection, made without the latest rows. The rows "
                "written were selected again from all rows; --no-reselect writes those scored."
            )
        return remarks

    def __str__(self) -> str:
        lines = [f"  {name:<36}{score}" for name, score in self.rows()]
        return "\n".join(
            [f"Verdict: {self.headline}.", f"  {self.measure}:", *lines, *self.remarks()]
        )


def share_warning(
    whole: Target, kept: Target, weights: Floats | None, kept_weights: Floats | None
) -> str | None:
    """A sentence if some class's odds are more than half as large again, or as small, when kept."""
    if whole.n_classes < 2:
        return None
    before, after = (
        np.bincount(target.labels, own, whole.n_classes)
        / (len(target.values) if own is None else own.sum() or 1)
        for target, own in ((whole, weights), (kept, kept_weights))
    )
    odds = np.log((after + 1e-9) * (1 - before + 1e-9) / ((1 - after + 1e-9) * (before + 1e-9)))
    # A shift of a row or two is rounding.
    is_shifted = (np.abs(odds) > np.log(1.5)) & (
        np.abs(after - before) > max(0.02, 2 / len(kept.values))
    )
    if not is_shifted.any():
        return None
    worst = np.where(is_shifted, np.abs(after - before), 0).argmax()
    return (
        f"The class shares differ: {whole.name_of(int(worst))} is {after[worst]:.0%} of the kept "
        f"rows but {before[worst]:.0%} of the table, which will distort predicted probabilities."
    )
