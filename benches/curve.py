"""The README's picture: LightGBM's error on flight delays against the rows that it trains on."""

from pathlib import Path

import numpy as np

import common
from common import header, row
from coresift import RandomSample
from coresift.plots.axes import detached_axes, show_sizes
from large import auto
from large_tasks import Task, load

KEPT_SHARES = (0.005, 0.01, 0.02, 0.04, 0.08)
RANDOM_SHARES = (*KEPT_SHARES, 0.16, 0.32, 0.64)
SEEDS = range(3)
PICTURE = Path(__file__).parents[1] / "docs/curve.png"


def random(task: Task, keep: float, seed: int) -> RandomSample:
    return RandomSample(keep=keep, task="regression", random_state=seed)


def delay() -> None:
    """Each cell is the mean test RMSE of the seeds, with their lowest and highest."""
    task, ax = load("delay"), detached_axes(7, 3.3)
    header("rows", "chosen by", "test RMSE", "lowest", "highest")
    for name, make, shares, colour in (
        ("coresift", auto, KEPT_SHARES, "C0"),
        ("a random sample", random, RANDOM_SHARES, "grey"),
    ):
        sizes, losses = [round(share * len(task.y)) for share in shares], []
        for size in sizes:
            selectors = (make(task, size, seed).fit(task.X, task.y) for seed in SEEDS)
            own = [task.loss(task.fit(selector.sample_indices_)) for selector in selectors]
            losses.append((np.mean(own), min(own), max(own)))
            row(f"{size:,}", name, *(f"{loss:.2f}" for loss in losses[-1]))
        means, lows, highs = np.transpose(losses)
        ax.plot(sizes, means, "o-", markersize=4, color=colour, label=name)
        ax.fill_between(sizes, lows, highs, color=colour, alpha=0.15, linewidth=0)
    whole = task.loss(task.fit())
    row(f"{len(task.y):,}", "the whole table", f"{whole:.2f}", "", "")
    ax.axhline(whole, color="black", linewidth=1, label=f"all {len(task.y):,} rows")
    show_sizes(ax)
    ax.set(title="Flight delays under LightGBM", ylabel="test RMSE in minutes (lower is better)")
    ax.legend()
    ax.figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    common.run_sections(delay)
