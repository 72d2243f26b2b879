"""The paper's figures 5 to 8."""

from typing import Any

import polars as pl

from coresift.papers.gsgp.statistics import Friedman
from coresift.plots.axes import detached_axes, literal
from coresift.support.extras import require


def changes(ratios: pl.DataFrame, datasets: list[str], title: str, quantity: str) -> Any:
    """A line for each data set, from `dataset`, `removed` and `ratio`."""
    ax = detached_axes(8, 4.5)
    for nth, name in enumerate(datasets):
        if len(own := ratios.filter(dataset=name).sort("removed")):
            line = [0, *own["removed"]], [0, *(100 * own["ratio"] - 100)]
            marker = "os^"[nth // 10 % 3]
            ax.plot(*line, label=literal(name), color=f"C{nth % 10}", marker=marker, markersize=4)
    most = max(ratios["removed"])
    if quantity == "run time":
        ax.plot([0, most], [0, -most], "k--", label="in proportion")
    else:
        ax.axhspan(-5, 5, color="grey", alpha=0.15, linewidth=0, label="within 5%")
    ax.set(title=title, xlabel="rows removed (%)", ylabel=f"change in median {quantity} (%)")
    ax.figure.legend(loc="outside right center", frameon=False)
    return ax.figure


def critical_differences(test: Friedman, title: str) -> Any:
    ax = detached_axes(8, 2.2)
    require("scikit_posthocs", "reproduce").critical_difference_diagram(
        test.mean_ranks,
        test.nemenyi,
        ax=ax,
        label_fmt_left="{label} ({rank:.2f})  ",
        label_fmt_right="  ({rank:.2f}) {label}",
    )
    ax.set_title(f"{title}: mean rank (critical difference {test.critical_difference:.2f})", pad=24)
    return ax.figure
