"""The `--plot` option."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from coresift.plots.axes import detached_axes
from coresift.support.atomic import whole_or_nothing


def write_plot(draw: Callable[[Any], Any], path: Path) -> None:
    ax = draw(detached_axes(7, 4))
    with whole_or_nothing(path) as draft:
        ax.figure.savefig(draft, dpi=110)
