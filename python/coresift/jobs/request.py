"""What a job is asked to do: each option once, for the command line and for Python.

It imports nothing slow, so that `coresift --help` does not wait for scikit-learn.
"""

from __future__ import annotations

from argparse import BooleanOptionalAction
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coresift.jobs import values
from coresift.selectors.registry import LISTED

if TYPE_CHECKING:
    from coresift.files.lake.history import History
    from coresift.files.source import Hints
    from coresift.problem.target import Task

Say = Callable[[str], None]


def _option(value: str, meaning: str, default: Any = None, **grammar: Any) -> Any:
    """`value` is what the help calls the option's value. `grammar` is as argparse takes it."""
    return field(default=default, metadata={"value": value, "meaning": meaning, **grammar})


def _switch(meaning: str, default: bool = False) -> Any:
    return _option("", meaning, default, action=BooleanOptionalAction if default else "store_true")


def _columns(meaning: str) -> Any:
    return _option("COL", meaning, (), action="append")


@dataclass(frozen=True, kw_only=True)
class Request:
    """A field with a meaning is an option of the command line, and a parameter of `select`."""

    target: Sequence[str] = _columns(
        "the column to predict (default: the last); repeat it for several"
    )
    keep: Any = _option(
        "N",
        "how many rows: a count (500), a share (0.1 or 10%), or auto for the fewest within the "
        "tolerance of all rows' score (default: 10%, but 5% for teacher, distil and importance, "
        "75% for smits)",
        type=values.size_or_auto,
    )
    model: Any = _option(
        "NAME",
        "the model that you will train: lightgbm, xgboost, catboost, boosting, forest, mlp, gp, "
        "logistic, ridge, knn, svm, gsgp, formula, or your own as module:Class (default: forest, "
        "boosting for a large table, or the one that the method is built around)",
    )
    params: Any = _option(
        "JSON", "the model's settings: a JSON object, or a file with one, such as `tune` writes"
    )
    method: Any = _option(
        "NAME",
        f"{', '.join(LISTED)}, or your own as module:Class (default: auto, which tries several "
        "under the model and takes the best)",
        type=values.method,
    )
    tolerance: float | None = _option(
        "SHARE",
        "when keeping auto: how much higher the model's loss may be (default: 1%)",
        type=values.share,
    )
    reference_size: int | None = _option(
        "N", "when keeping auto: match the score of so many random rows, rather than of all"
    )
    always_keep: str | None = _option("COL", "keep the rows where this column is 1, true or yes")
    whole_groups: bool = _switch("keep or drop each group as one")
    by: str | None = _option("COL", "keep a row of each value of this column, and report each")
    distil: bool = _switch(
        "let the method give the kept rows new targets, and write those as further columns"
    )
    weighted: bool = _switch(
        "let the method weight the kept rows, and write the weights as a column"
    )
    scale: bool = _switch(
        "whether to scale the features one by one; do not if they are one vector, such as an "
        "embedding",
        default=True,
    )
    metric: str | None = _option(
        "{euclidean,cosine}",
        "the distance between rows, for summary and representatives (default: euclidean)",
    )
    ignore: Sequence[str] = _columns(
        "a column that should play no part, such as an identifier; may be repeated"
    )
    group: str | None = _option(
        "COL", "rows that belong together, such as a patient's: score on groups not trained on"
    )
    time: str | None = _option("COL", "the rows' order in time: score on the latest rows")
    weight_column: str | None = _option(
        "COL", "the rows' weights; a weighted method multiplies them by its own, or adds the column"
    )
    drop_missing_target: bool = _switch("leave out rows with no target")
    task: Task = _option(
        "{auto,classification,regression}",
        "what kind of target it is (default: auto, which reads text, or up to 20 distinct whole "
        "numbers, as classes)",
        default="auto",
    )
    loss: str | None = _option(
        "LOSS",
        "a ready-made booster's loss: absolute, huber:1, quantile:0.9, poisson, gamma or "
        "tweedie:1.5",
    )
    scoring: Any = _option(
        "NAME",
        "a scikit-learn scorer, such as r2 or roc_auc (default: RMSE for numbers, weighted F1 for "
        "classes, and log loss if a class is rare)",
    )
    pos_label: Any = _option(
        "LABEL", "the class that a two-class score is about (default: 1, or else the rarer)"
    )
    holdout: float | None = _option(
        "N",
        "rows set aside to score the result; 0 skips that (default: 20%, up to a limit)",
        type=values.holdout,
    )
    reselect: bool = _switch(
        "in time order or with a rare class, select again so that the rows set aside can be kept "
        "too (default: yes)",
        default=True,
    )
    max_time: float | None = _option("SECONDS", "stop a search after about this long")
    previous: Path | History | None = _option(
        "FILE",
        "for a table that grows: select from the earlier batches too, which this file remembers; "
        "it is created or updated",
    )
    window: float | str | None = _option(
        "SPAN",
        "use only the latest span of the time: a number, or for dates such as 90d, 6mo or 1y",
        type=values.span,
    )
    scheduler: str | None = _option("ADDRESS", "the Dask cluster that reads a table's parts")
    seed: int = _option(
        "N", "the same seed gives the same result (default: 0)", 0, type=values.whole_number
    )
    jobs: int | None = _option("N", "cores to use (default: all)", type=values.cores)

    hints: Hints
    no_target: bool = False
    output: Path | None = None
    shows_progress: bool = False
    command: str | None = None

    @property
    def method_name(self) -> str:
        if self.method is None:
            return "summary" if self.no_target else "auto"
        return self.method if isinstance(self.method, str) else type(self.method).__name__
