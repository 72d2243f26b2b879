"""A formula regressor's front."""

from typing import TYPE_CHECKING

from coresift.plots.axes import axes_or_new
from coresift.symbolic.formula import FormulaRegressor

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_formulas(model: FormulaRegressor, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the errors of a fitted `FormulaRegressor`'s front against the formulas' sizes.

    It needs the ``plot`` extra.

    Parameters
    ----------
    model : FormulaRegressor
    ax : matplotlib.axes.Axes, optional
        By default a new figure's.
    """
    front = model.front_
    ax, marked = axes_or_new(ax), "train_rmse"
    ax.plot(
        front["nodes"], front["train_rmse"], ":", color="C0", label="all rows, after the last fit"
    )
    if front["validation_rmse"].is_finite().any():
        marked = "validation_rmse"
        ax.plot(
            front["nodes"], front[marked], "o-", color="C0", markersize=3, label="validation rows"
        )
    chosen = front.filter("chosen")
    ax.plot(chosen["nodes"], chosen[marked], "*", color="C1", markersize=14, label="chosen")
    ax.set(xlabel="nodes in the formula", ylabel="RMSE")
    ax.legend(loc="upper right")
    return ax
