"""Which rows a selection kept."""

from typing import TYPE_CHECKING, Any

import numpy as np

from coresift.kernels.arguments import Indices
from coresift.plots.axes import axes_or_new, literal
from coresift.problem import Problem
from coresift.problem.containers import as_table, take_rows
from coresift.problem.coordinates import coordinates
from coresift.problem.target import Target, Task, read_target
from coresift.selectors.embedding import embed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS, MOST_BARS = 5000, 30


def plot_selection(
    X: Any, kept: Any, *, embedding: Any = "pca", ax: "Axes | None" = None
) -> "Axes":
    """Plot the kept and the dropped rows in two dimensions. It needs the ``plot`` extra.

    Parameters
    ----------
    X : table
        At most 5,000 kept and 5,000 dropped rows of it are drawn.
    kept : fitted selector, or array of row positions
    embedding : {"pca", "isomap", "mds", "tsne"} or transformer
    ax : matplotlib.axes.Axes, optional
        By default a new figure's.
    """
    ax, X = axes_or_new(ax), as_table(X)
    kept, rng = _positions(kept, X.shape[0]), np.random.default_rng(0)
    dropped = np.delete(np.arange(X.shape[0]), kept)
    dropped, kept = (rng.permutation(own)[:MOST_POINTS] for own in (dropped, kept))
    features = coordinates(Problem.of(take_rows(X, np.append(dropped, kept)), None), 0)
    points = embed(features.astype(np.float64), embedding, 0)
    # A lone feature is spread upwards at random.
    across, up = points[:, 0], points[:, 1] if points.shape[1] > 1 else rng.random(len(points))
    for part, size, colour, label in [
        (slice(len(dropped)), 6, "silver", "dropped"),
        (slice(len(dropped), None), 12 if len(kept) < 1000 else 4, "C0", "kept"),
    ]:
        ax.scatter(across[part], up[part], s=size, color=colour, linewidths=0, label=label)
    ax.set(xticks=[], yticks=[])
    ax.legend(markerscale=2)
    return ax


def plot_target(y: Any, kept: Any, *, task: Task = "auto", ax: "Axes | None" = None) -> "Axes":
    """Plot the target's distribution in the table and in the kept rows. It needs ``plot``.

    Parameters
    ----------
    y : array or series
        Of its classes, the 30 largest are drawn.
    kept : fitted selector, or array of row positions
    task : {"auto", "classification", "regression"}
    ax : matplotlib.axes.Axes, optional
        By default a new figure's.
    """
    target = read_target(y, len(y), getattr(kept, "task_", None) or task)
    if target.columns != 1:
        raise ValueError(f"plot_target draws one target, but y has {target.columns}")
    return draw_target(axes_or_new(ax), target, _positions(kept, len(y)), getattr(y, "name", None))


def draw_target(ax: "Axes", target: Target, kept: Indices, name: str | None) -> "Axes":
    parts = [
        ("whole table", target.values, target.stands_for, "silver"),
        ("kept", target.values[kept], None, "C0"),
    ]
    if target.n_classes:
        _, examples, counts = np.unique(target.labels, return_index=True, return_counts=True)
        shown = np.sort(np.argsort(-counts, kind="stable")[:MOST_BARS])
        for side, (label, values, weights, colour) in zip((-0.2, 0.2), parts, strict=True):
            shares = np.bincount(values.astype(int), weights, len(counts))
            ax.bar(
                np.arange(len(shown)) + side,
                shares[shown] / shares.sum(),
                0.4,
                color=colour,
                label=label,
            )
        labels = [literal(str(label)[:20]) for label in target.given[examples[shown]]]
        ax.set_xticks(range(len(shown)), labels, rotation=90 * (sum(map(len, labels)) > 50))
    else:
        edges = np.histogram_bin_edges(target.values, MOST_BARS)
        for label, values, weights, colour in parts:
            shares = np.histogram(values, edges, weights=weights)[0]
            ax.stairs(
                shares / shares.sum(),
                edges,
                fill=label != "kept",
                color=colour,
                linewidth=2,
                label=label,
            )
    ax.set(xlabel=literal(name or "target"), ylabel="share of rows", ymargin=0.25)
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.legend()
    return ax


def _positions(kept: Any, rows: int) -> Indices:
    try:
        return np.arange(rows)[getattr(kept, "sample_indices_", kept)]
    except IndexError as error:
        raise ValueError(
            f"kept must be a fitted selector or positions among {rows} rows: {error}"
        ) from None
