"""Everything that one selection job knows."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from coresift.jobs.choosing import Choice
from coresift.jobs.plan import Plan
from coresift.kernels.arguments import Floats, Indices
from coresift.learners.calibration import Correction
from coresift.study.row_scores import score_problem
from coresift.study.verdict import Verdict


@dataclass
class Run:
    plan: Plan
    judged: Choice
    choice: Choice
    select_seconds: float
    """By the clock."""
    facts: list[str]
    """What was read, and what was kept."""
    notes: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    verdict_seconds: float = 0
    correction: Correction | None = None

    @property
    def positions(self) -> Indices:
        """Of the kept rows in the source."""
        return self.plan.table.rows[self.choice.selection.rows]

    @property
    def distilled(self) -> dict[str, Floats]:
        """Any new targets, by their columns' names."""
        if (targets := self.choice.selection.targets) is None:
            return {}
        columns = targets.reshape(len(targets), -1).T
        return dict(zip(self.plan.table.distilled_names, columns, strict=True))

    @property
    def new_columns(self) -> dict[str, Floats]:
        name, weights = self.plan.table.weight_name, self.choice.selection.weights
        if name and weights is not None and self.plan.selector.gives_weights:
            return {name: weights} | self.distilled
        return self.distilled

    @property
    def stages(self) -> np.ndarray:
        """For each row, the stage that decided about it."""
        plan, kept = self.plan, self.choice.selection
        stages = np.full(len(plan.problem), "dropped", object)
        if self.choice is self.judged:
            stages[np.delete(np.arange(len(stages)), plan.study.candidates)] = "held out"
        stages[kept.rows] = "chosen"
        if kept.stages is not None:
            stages[kept.rows] = [f"round {own}" if own else "start" for own in kept.stages]
        stages[plan.problem.always_keep] = "always kept"
        return stages

    @cached_property
    def explanation(self) -> pl.DataFrame:
        check_explainable(plan := self.plan)
        problem, lesson = plan.table.problem, plan.study.lesson
        first = None if lesson is None else lesson.unseen
        # The table may lack a class, for which the teacher has a column.
        if first is not None and problem.target.n_classes:
            first = first[:, problem.target.class_sizes > 0]
        scores = score_problem(problem, None, plan.request.seed, plan.request.jobs, first)
        columns = {
            "position": plan.table.rows,
            "kept": np.isin(np.arange(len(problem)), self.choice.selection.rows),
            "stage": self.stages.tolist(),
            "target": problem.target.given.tolist(),
        }
        return pl.DataFrame(columns).hstack(scores)


def check_explainable(plan: Plan) -> None:
    if plan.problem.target.columns != 1:
        raise ValueError("explaining the rows needs exactly one target")
    if plan.table.is_sampled:
        raise ValueError("the table is too large to load, so not every row can be explained")
