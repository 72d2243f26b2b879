"""What a job is asked to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coresift.files.lake.history import History
from coresift.files.source import Hints
from coresift.problem.target import Task

Say = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Request:
    """The fields are the command line's options, which docs/command-line.md explains."""

    hints: Hints = field(default_factory=Hints)
    target: Sequence[str] = ()
    no_target: bool = False
    task: Task = "auto"
    ignore: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    weight_column: str | None = None
    always_keep: str | None = None
    drop_missing_target: bool = False

    model: Any = None
    loss: str | None = None
    scoring: Any = None
    pos_label: Any = None
    max_time: float | None = None
    seed: int = 0
    jobs: int | None = None
    output: Path | None = None

    shows_progress: bool = False
    command: str | None = None

    method: Any = None
    keep: Any = None
    tolerance: float | None = None
    reference_size: int | None = None
    holdout: float | None = None
    weighted: bool = False
    distil: bool = False
    scale: bool = True
    metric: str | None = None
    reselect: bool = True
    scheduler: str | None = None
    previous: Path | History | None = None
    by: str | None = None
    whole_groups: bool = False

    @property
    def method_name(self) -> str:
        if self.method is None:
            return "summary" if self.no_target else "auto"
        return self.method if isinstance(self.method, str) else type(self.method).__name__
