"""The verdict without a target: how like the table the kept rows are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from coresift.kernels.arguments import Floats, Indices, Singles
from coresift.kernels.summary import distance_sums
from coresift.learners.metric import Metric, show_number
from coresift.problem import Problem
from coresift.problem.containers import Column, Text, read_columns
from coresift.study.drift import gap, value_codes
from coresift.study.measurements import Measurement
from coresift.study.verdict import Verdict
from coresift.study.verdict_words import Wording, show_seconds, show_worth
from coresift.support.naming import top_level

ENERGY_DISTANCE = Metric("energy distance", -1)
# A random sample is nearer than this many others one time in twenty.
SAMPLES = 19
# A larger table's energy distance is estimated along this many random directions.
MOST_EXACT_ROWS, DIRECTIONS, DIRECTIONS_AT_ONCE = 30_000, 128, 8
MOST_COLUMNS = 1000


class Subset(NamedTuple):
    rows: Indices
    shares: Floats


@top_level
@dataclass(frozen=True)
class Likeness(Verdict):
    """A `Verdict` whose scores are negated energy distances to the whole table.

    Attributes
    ----------
    columns : list of (str, float, float)
        Each ordinary column's name, and how far its distribution is from the table's in the kept
        rows and in the random samples. That is the largest gap between the cumulative shares, or
        for text the share of rows that would have to change.
    """

    columns: list[tuple[str, float, float]] = field(default_factory=list)
    rows: int = 0
    is_estimate: bool = False
    sampled_rows: int = 0

    @property
    def outcome(self) -> str:
        """By rank, since random samples' distances are skewed."""
        beaten = np.mean([self.kept.score > own.score for own in self.samples])
        if all(self.kept.score < own.score for own in self.samples):
            return "worse"
        return "better" if beaten == 1 else "ahead" if beaten > 0.8 else "level"

    @property
    def worth(self) -> int:
        """A random sample of m of n rows has a distance in proportion to 1/m - 1/n."""
        share = self.kept.score / self.random.score if self.random.score else 1
        return round(1 / (max(share, 0) * (1 / self.kept.size - 1 / self.rows) + 1 / self.rows))

    @property
    def advice(self) -> str:
        return "use the kept rows" if self.outcome == "better" else "use a random sample"

    def wording(self) -> Wording:
        size, spread = self.kept.size, show_number(self.spread, 2)
        samples = f"{len(self.samples)} random samples of {size:,}"
        rows = [
            (f"the {size:,} kept rows", show_number(-self.kept.score), ""),
            (samples, f"{show_number(-self.random.score)} ± {spread}", ""),
        ]
        sentences = [show_worth(size, self.worth, False)] * (self.outcome == "better")
        if self.columns:
            nearer = sum(own <= random for _, own, random in self.columns)
            name, own, random = max(self.columns, key=lambda column: column[1])
            sentences.append(
                f"{nearer:,} of {len(self.columns):,} columns are distributed at least as closely "
                f"as in a random sample. The furthest off is {name!r}, by {own:.1%} of the rows "
                f"(random: {random:.1%})."
            )
        sentences.append(f"Selecting took {show_seconds(self.select_seconds)}.")
        how = ", estimated along random directions" * self.is_estimate
        how = f", estimated from {self.sampled_rows:,} of them" if self.sampled_rows else how
        return f"energy distance to all {self.rows:,} rows (lower is better){how}", rows, sentences


def judge_likeness(
    problem: Problem,
    points: Singles,
    kept: Indices,
    kept_weights: Floats | None,
    names: Sequence[str],
    seed: int,
    n_jobs: int | None,
    table_rows: int | None = None,
) -> Likeness:
    """`points` are the problem's rows, in the space in which to measure.

    With `table_rows`, the problem holds the kept rows, and then a random sample of so many rows.
    """
    rng, size, weights = np.random.default_rng([seed, 1]), len(kept), problem.weights
    first = size if table_rows else 0
    drawn = (first + rng.choice(len(problem) - first, size, replace=False) for _ in range(SAMPLES))
    subsets = [Subset(kept, _shares(kept_weights, size))]
    subsets += [
        Subset(own, _shares(None if weights is None else weights[own], size)) for own in drawn
    ]
    whole, is_estimate = _shares(weights, len(problem)), len(problem) > MOST_EXACT_ROWS
    if first:
        whole = _shares(np.where(np.arange(len(problem)) < first, 0, whole), len(problem))
    if is_estimate:
        distances = _energy_along_directions(points, whole, subsets, rng)
    else:
        distances = _energy(points, whole, subsets, n_jobs)
    if table_rows:
        # The sample's own distance to the table adds to the kept rows', but not to its parts'.
        sampled = len(problem) - first
        noise = distances[1:].mean() * (1 / sampled - 1 / table_rows) / (1 / size - 1 / sampled)
        distances += np.where(np.arange(len(distances)), noise, -noise)
    columns = []
    for name, column in _ordinary_columns(problem, names):
        gaps = _column_gaps(column, whole, subsets)
        columns.append((name, gaps[0], float(np.mean(gaps[1:]))))
    own, *samples = (Measurement(size, -max(float(distance), 0)) for distance in distances)
    return Likeness(
        *ENERGY_DISTANCE,
        "",
        0,
        own,
        samples,
        columns=columns,
        rows=table_rows or len(problem),
        sampled_rows=len(problem) - first if first else 0,
        is_estimate=is_estimate,
    )


def _shares(weights: Floats | None, rows: int) -> Floats:
    if weights is None or not weights.any():
        return np.full(rows, 1 / rows)
    return weights / weights.sum()


def _energy(points: Singles, whole: Floats, subsets: list[Subset], n_jobs: int | None) -> Floats:
    means, distances = distance_sums(points, points, whole, n_jobs), []
    for rows, shares in subsets:
        within = distance_sums(points[rows], points[rows], shares, n_jobs)
        distances.append(shares @ (2 * means[rows] - within) - whole @ means)
    return np.array(distances)


def _energy_along_directions(
    points: Singles, whole: Floats, subsets: list[Subset], rng: np.random.Generator
) -> Floats:
    """A distance is a fixed multiple of its mean length along a random direction."""
    totals, width = np.zeros(len(subsets)), points.shape[1]
    for _ in range(DIRECTIONS // DIRECTIONS_AT_ONCE):
        directions = rng.normal(size=(DIRECTIONS_AT_ONCE, width))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        for line in directions.astype(np.float32) @ points.T:
            totals += _energy_on_a_line(line.astype(np.float64), whole, subsets)
    multiple = np.sqrt(np.pi) * np.exp(gammaln((width + 1) / 2) - gammaln(width / 2))
    return multiple * totals / DIRECTIONS


def _energy_on_a_line(line: Floats, whole: Floats, subsets: list[Subset]) -> list[float]:
    def mean_distances(values: Floats, shares: Floats) -> Floats:
        order, means = values.argsort(), np.empty(len(values))
        values, shares = values[order], shares[order]
        below, moments = shares.cumsum(), (shares * values).cumsum()
        means[order] = values * (2 * below - 1) + moments[-1] - 2 * moments
        return means

    means = mean_distances(line, whole)
    within = float(whole @ means)
    return [
        float(shares @ (2 * means[rows] - mean_distances(line[rows], shares))) - within
        for rows, shares in subsets
    ]


def _ordinary_columns(problem: Problem, names: Sequence[str]) -> Iterator[tuple[str, Column]]:
    if not problem.inputs.is_sparse and len(names) <= MOST_COLUMNS:
        for name, column in zip(names, read_columns(problem.read(None)), strict=True):
            if isinstance(column, Text) or column.ndim == 1:
                yield name, column


def _column_gaps(column: Column, whole: Floats, subsets: list[Subset]) -> list[float]:
    table = np.bincount(codes := value_codes(column), whole)
    kept = (np.bincount(codes[rows], shares, len(table)) for rows, shares in subsets)
    return [gap(own, table, isinstance(column, Text)) for own in kept]
