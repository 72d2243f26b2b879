"""The teacher's goal for several numbers or labels."""

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.student import Student
from coresift.problem import Problem
from coresift.selectors.teacher.rounds import NumberGoal


class SeveralGoal(NumberGoal):
    """A row's gain is the sum of its gains for each target, which stands in for its guess."""

    def __init__(self, problem: Problem, predictions: Floats) -> None:
        super().__init__(problem, predictions)
        # A rare label's rows all look like noise, so none is passed over at the start.
        is_multilabel = problem.target.is_multilabel
        self.first_chances = np.prod(self.first_chances ** (not is_multilabel), axis=1) ** (
            1 / problem.target.columns
        )

    def guesses(self, student: Student, model: object, rows: Indices) -> Floats:
        return super().gains(rows, super().guesses(student, model, rows)).sum(axis=1)

    def gains(self, rows: Indices, guesses: Floats) -> Floats:
        return guesses
