"""The `--plot` option."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from coresift.files.writing import check_path
from coresift.plots.axes import detached_axes
from coresift.support.atomic import whole_or_nothing
from coresift.support.extras import require


def check_plot(path: Path | None) -> None:
    if path:
        check_path(path, (".png", ".svg"), [])
        require("matplotlib", "plot")


def write_plot(draw: Callable[[Any], Any], path: Path) -> None:
    ax = draw(detached_axes(7, 4))
    with whole_or_nothing(path) as draft:
        ax.figure.savefig(draft, dpi=110)
