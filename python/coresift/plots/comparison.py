"""Size against score."""

from typing import TYPE_CHECKING, Any

import polars as pl

from coresift.learners.metric import Metric
from coresift.plots.axes import axes_or_new, literal, show_sizes
from coresift.selectors.comparison import RANDOM, WHOLE, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_comparison(
    results: pl.DataFrame, *, scoring: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Plot each method's mean score against its size. It needs the ``plot`` extra.

    Parameters
    ----------
    results : polars.DataFrame
        From `compare`. A band is one standard deviation over the folds either way.
    scoring : str, optional
        The scorer's name, for the label. A negated error is then shown as the error.
    ax : matplotlib.axes.Axes, optional
        By default a new figure's.
    """
    ax, metric = axes_or_new(ax), Metric.of(scoring)
    for (name,), own in summarise(results).group_by("method", maintain_order=True):
        sizes, scores, spreads = own.sort("size").select("size", "score", "spread").to_numpy().T
        scores = scores * metric.sign
        if name == WHOLE:
            ax.axhline(scores[0], color="black", linewidth=1, label=f"all {sizes[0]:,.0f} rows")
            continue
        colour = "grey" if name == RANDOM else None
        [line] = ax.plot(sizes, scores, "o-", markersize=4, label=literal(name), color=colour)
        ax.fill_between(
            sizes,
            scores - spreads,
            scores + spreads,
            color=line.get_color(),
            alpha=0.15,
            linewidth=0,
        )
    show_sizes(ax)
    ax.set_ylabel(metric.label)
    ax.legend()
    return ax
