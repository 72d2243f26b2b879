"""One column's distribution in two sets of rows."""

from typing import TYPE_CHECKING

import numpy as np

from coresift.plots.axes import literal
from coresift.problem.containers import Column, Text, find_missing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BARS, BINS, TAIL = 12, 30, 0.01


def draw_drift(
    ax: "Axes", column: Column, sides: np.ndarray, names: tuple[str, str], is_dated: bool
) -> "Axes":
    """`sides` marks the sets with 0 and 1. Of text, it shows the values that changed most."""
    masks, is_missing = [sides == 0, sides == 1], find_missing(column)
    if isinstance(column, Text):
        shares = [
            np.bincount(column.codes[own], None, len(column.levels)) / own.sum() for own in masks
        ]
        shown = np.argsort(-np.abs(shares[0] - shares[1]), kind="stable")[:MOST_BARS]
        for own, name, side, colour in zip(
            shares, names, (-0.2, 0.2), ("silver", "C0"), strict=True
        ):
            ax.bar(np.arange(len(shown)) + side, own[shown], 0.4, color=colour, label=name)
        labels = [literal((column.levels[own] or "(missing)")[:20]) for own in shown]
        ax.set_xticks(range(len(shown)), labels)
    else:
        # The outer bins hold the tails, which would otherwise squeeze all else into one.
        present = column[~is_missing & (sides < 2)]
        ends = np.quantile(present, (TAIL, 1 - TAIL))
        edges = np.histogram_bin_edges(present.clip(*ends) if np.ptp(ends) else present, BINS)
        for own, name, colour in zip(masks, names, ("silver", "C0"), strict=True):
            counts = np.histogram(column[own & ~is_missing].clip(*edges[[0, -1]]), edges)[0]
            label = name + f" ({is_missing[own].mean():.0%} missing)" * bool(is_missing.any())
            places = edges.astype("datetime64[s]") if is_dated else edges
            ax.stairs(
                counts / own.sum(),
                places,
                fill=name == names[0],
                color=colour,
                linewidth=2,
                label=label,
            )
    ax.set(ylabel="share of rows")
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    if is_dated or isinstance(column, Text):
        ax.tick_params("x", labelrotation=45)
    ax.legend()
    return ax
