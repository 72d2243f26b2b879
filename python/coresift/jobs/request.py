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


def _option(default: Any, meaning: str, **grammar: Any) -> Any:
    """`grammar` is as argparse takes it."""
    if default is False:
        grammar = {"action": "store_true"} | grammar
    return field(default=default, metadata={"help": meaning, **grammar})


@dataclass(frozen=True, kw_only=True)
class Request:
    """A field with a meaning is an option of the command line, and a parameter of `select`."""

    target: Sequence[str] = _option(
        (),
        "the column to predict (default: the last); repeat it for several",
        action="append",
        metavar="COL",
    )
    keep: Any = _option(
        None,
        "how many rows: a count (500), a share (0.1 or 10%), or auto for the fewest within the "
        "tolerance of all rows' score (default: 10%, but 5% for teacher, distil and importance, "
        "75% for smits)",
        type=values.size_or_auto,
        metavar="N",
    )
    model: Any = _option(
        None,
        "the model that you will train: lightgbm, xgboost, catboost, boosting, forest, mlp, gp, "
        "logistic, ridge, knn, svm, gsgp, formula, or your own as module:Class (default: forest, "
        "boosting for a large table, or the one that the method is built around)",
        metavar="NAME",
    )
    params: Any = _option(
        None,
        "the model's settings: a JSON object, or a file with one, such as `tune` writes",
        metavar="JSON",
    )
    method: Any = _option(
        None,
        f"{', '.join(LISTED)}, or your own as module:Class (default: auto, which tries several "
        "under the model and takes the best)",
        type=values.method,
        metavar="NAME",
    )
    tolerance: float | None = _option(
        None,
        "when keeping auto: how much higher the model's loss may be (default: 1%)",
        type=values.share,
        metavar="SHARE",
    )
    reference_size: int | None = _option(
        None,
        "when keeping auto: match the score of so many random rows, rather than of all",
        type=values.count_from(1),
        metavar="N",
    )
    always_keep: str | None = _option(
        None, "keep the rows where this column is 1, true or yes", metavar="COL"
    )
    whole_groups: bool = _option(False, "keep or drop each group as one")
    by: str | None = _option(
        None, "keep a row of each value of this column, and report each", metavar="COL"
    )
    distil: bool = _option(
        False, "let the method give the kept rows new targets, and write those as further columns"
    )
    weighted: bool = _option(
        False, "let the method weight the kept rows, and write the weights as a column"
    )
    scale: bool = _option(
        True,
        "whether to scale the features one by one; do not if they are one vector, such as an "
        "embedding",
        action=BooleanOptionalAction,
    )
    metric: str | None = _option(
        None,
        "the distance between rows, for summary and representatives (default: euclidean)",
        choices=("euclidean", "cosine"),
    )
    ignore: Sequence[str] = _option(
        (),
        "a column that should play no part, such as an identifier; may be repeated",
        action="append",
        metavar="COL",
    )
    group: str | None = _option(
        None,
        "rows that belong together, such as a patient's: score on groups not trained on",
        metavar="COL",
    )
    time: str | None = _option(
        None, "the rows' order in time: score on the latest rows", metavar="COL"
    )
    weight_column: str | None = _option(
        None,
        "the rows' weights; a weighted method multiplies them by its own, or adds the column",
        metavar="COL",
    )
    drop_missing_target: bool = _option(False, "leave out rows with no target")
    task: Task = _option(
        "auto",
        "what kind of target it is (default: auto, which reads text, or up to 20 distinct whole "
        "numbers, as classes)",
        choices=("auto", "classification", "regression"),
    )
    loss: str | None = _option(
        None,
        "a ready-made booster's loss: absolute, huber:1, quantile:0.9, poisson, gamma or "
        "tweedie:1.5",
    )
    scoring: Any = _option(
        None,
        "a scikit-learn scorer, such as r2 or roc_auc (default: RMSE for numbers, weighted F1 for "
        "classes, and log loss if a class is rare)",
        metavar="NAME",
    )
    pos_label: Any = _option(
        None,
        "the class that a two-class score is about (default: 1, or else the rarer)",
        metavar="LABEL",
    )
    holdout: float | None = _option(
        None,
        "rows set aside to score the result; 0 skips that (default: 20%, up to a limit)",
        type=values.holdout,
        metavar="N",
    )
    reselect: bool = _option(
        True,
        "in time order or with a rare class, select again so that the rows set aside can be kept "
        "too (default: yes)",
        action=BooleanOptionalAction,
    )
    max_time: float | None = _option(
        None, "stop a search after about this long", type=values.positive_number, metavar="SECONDS"
    )
    previous: Path | History | None = _option(
        None,
        "for a table that grows: select from the earlier batches too, which this file remembers; "
        "it is created or updated",
        type=Path,
        metavar="FILE",
    )
    window: float | str | None = _option(
        None,
        "use only the latest span of the time: a number, or for dates such as 90d, 6mo or 1y",
        type=values.span,
        metavar="SPAN",
    )
    scheduler: str | None = _option(
        None, "the Dask cluster that reads a table's parts", metavar="ADDRESS"
    )
    seed: int = _option(
        0, "the same seed gives the same result (default: 0)", type=values.whole_number, metavar="N"
    )
    jobs: int | None = _option(None, "cores to use (default: all)", type=values.cores, metavar="N")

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
