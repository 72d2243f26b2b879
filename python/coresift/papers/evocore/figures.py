"""The paper's figures 2 and 3: size against error."""

import math
from typing import Any

import polars as pl

from coresift.plots.axes import literal, show_sizes
from coresift.selectors import greedy
from coresift.support.extras import require

COLUMNS = 3
COLOURS = dict(zip(greedy.METHODS, ("C0", "C1", "C2", "C4", "C5", "C9"), strict=True))
STYLES = {
    **{f"{name}-features": (colour, "o", 6) for name, colour in COLOURS.items()},
    **{f"{name}-model": (colour, "^", 7) for name, colour in COLOURS.items()},
    "evocore-paper": ("C3", "s", 7),
    "evocore-guided": ("C3", "*", 14),
    "random": ("grey", "X", 8),
}


def size_against_error(ours: pl.DataFrame, published: pl.DataFrame, datasets: list[str]) -> Any:
    columns = min(COLUMNS, len(datasets) + 1)
    rows = math.ceil((len(datasets) + 1) / columns)
    figure = require("matplotlib.figure", "reproduce").Figure
    drawing = figure((4 * columns, 3.2 * rows), layout="constrained")
    own_methods = sorted(set(ours["method"]) - {*STYLES, "whole"})
    styles = STYLES | {own: ("black", "DPvh<>"[nth % 6], 7) for nth, own in enumerate(own_methods)}
    handles = {}
    for nth, name in enumerate(datasets):
        ax = drawing.add_subplot(rows, columns, nth + 1, ylabel="1 - test F1")
        ax.set_title(name, parse_math=False)
        show_sizes(ax)
        for method, (colour, marker, size) in styles.items():
            style = {"color": colour, "marker": marker, "markersize": size, "linestyle": ""}
            for cell in ours.filter(dataset=name, method=method).iter_rows(named=True):
                point = cell["size"], 1 - cell["test_f1"], cell["test_f1_sem"], cell["size_sem"]
                handles[literal(method)] = ax.errorbar(*point, elinewidth=0.7, **style)[0]
                for theirs in published.filter(dataset=name, method=method).iter_rows(named=True):
                    ax.plot(theirs["size"], 1 - theirs["test_f1"], fillstyle="none", **style)
                    [handles["hollow: published"]] = ax.plot([], [], "ko", fillstyle="none")
        for f1 in ours.filter(dataset=name, method="whole")["test_f1"]:
            handles["whole table"] = ax.axhline(1 - f1, color="black", linewidth=0.8)
    key = drawing.add_subplot(rows, columns, len(datasets) + 1)
    key.axis("off")
    labels = sorted(handles, key=lambda label: label not in styles)
    lines = [handles[label] for label in labels]
    key.legend(lines, labels, ncols=2, loc="center", frameon=False, fontsize=9)
    return drawing
