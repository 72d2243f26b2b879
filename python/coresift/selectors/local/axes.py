"""The columns along which a table is cut into regions."""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler

from coresift.kernels.arguments import Floats, Singles
from coresift.problem import Problem
from coresift.problem.features import TableEncoder
from coresift.problem.scaling import Standardiser
from coresift.support.blocks import row_blocks

# Beyond this, a value would overflow the tree's float32.
FARTHEST = 1e30


class Axes(NamedTuple):
    """The encoded columns, and one more for each column of text or of vectors.

    That one points the way in which the teacher's view changes, so one cut can divide many levels.
    """

    encoder: TableEncoder | None
    """None for a sparse table, which stays sparse."""
    means: Floats
    spreads: Floats
    directions: Floats

    @classmethod
    def of(cls, problem: Problem, taught: Floats) -> tuple[Self, Any]:
        """And the problem's own points, in which any column that the model ignores is constant."""
        if problem.inputs.is_sparse:
            spreads = MaxAbsScaler().fit(_filled(problem.given)).scale_
            axes = cls(None, np.empty(0), spreads, np.empty(0))
            return axes, axes.points(problem.given)
        encoder, table = problem.inputs.encoder(TableEncoder), problem.numbers()
        ends = len(encoder.means_) + np.cumsum([0, *map(len, encoder.levels_.values())])
        runs = [*problem.vectors, *(slice(*own) for own in pairwise(ends) if own[0] < own[1])]
        scale, directions = Standardiser.of(table), np.zeros((table.shape[1], len(runs)))
        views = Standardiser.of(taught)(taught).reshape(len(taught), -1)
        for nth, run in enumerate(runs):
            slopes = table[:, run].T @ views / scale.spread[run, None]
            directions[run, nth] = np.linalg.svd(slopes, full_matrices=False)[0][:, 0]
        axes = cls(encoder, scale.mean, scale.spread, directions)
        return axes, axes._placed(table)

    def points(self, X: Any) -> Any:
        if self.encoder is None:
            return _filled(X) @ sparse.diags_array(1 / self.spreads)
        return self._placed(self.encoder.transform(X))

    def _placed(self, table: Floats) -> Singles:
        scale = Standardiser(self.means, self.spreads)
        points = np.empty((len(table), sum(self.directions.shape)), np.float32)
        for block in row_blocks(*table.shape):
            scaled = scale(table[block]).clip(-FARTHEST, FARTHEST)
            points[block] = np.hstack([scaled, scaled @ self.directions])
        return points


def _filled(X: Any) -> sparse.csc_array:
    """The tree only takes 32-bit indices."""
    matrix = sparse.csc_array(X, dtype=float)
    indices = (own.astype(np.int32) for own in (matrix.indices, matrix.indptr))
    return sparse.csc_array((np.nan_to_num(matrix.data), *indices), matrix.shape)
