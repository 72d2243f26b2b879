"""What the plots share."""

from typing import TYPE_CHECKING

from coresift.support.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is None:
        _, ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")
    return ax


def detached_axes(width: float, height: float) -> "Axes":
    """Axes for a file, which open no window and leave pyplot alone."""
    figure = require("matplotlib.figure", "plot").Figure((width, height), layout="constrained")
    return figure.subplots()


def literal(text: object) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def show_sizes(ax: "Axes") -> None:
    ax.set(xscale="log", xlabel="rows kept")
    ax.xaxis.set_major_formatter("{x:,.0f}")

    def minor_label(size: float, _: object) -> str:
        least, most = ax.get_xlim()
        return f"{size:,.0f}" if str(size)[0] in ("25" if most < 150 * least else "3") else ""

    ax.xaxis.set_minor_formatter(minor_label)
