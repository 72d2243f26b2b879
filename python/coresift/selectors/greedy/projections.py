"""The methods that solve a least-squares problem on the chosen rows at each step."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr_delete, qr_insert, solve_triangular

from coresift.kernels.arguments import Floats
from coresift.selectors.greedy.atoms import Atoms, Iterate


class Span:
    """Independent rows with coefficients, and the QR factors of their unit vectors."""

    def __init__(self, atoms: Atoms, row: int) -> None:
        self._atoms = atoms
        self.rows, self.coefficients = np.array([row]), np.zeros(1)
        self.q, self.r = np.linalg.qr(atoms.unit(row)[:, None])

    def add(self, row: int) -> bool:
        """Whether the row was independent of the others."""
        unit = self._atoms.unit(row)
        if np.linalg.norm(unit - self.q @ (unit @ self.q)) < 1e-9:
            return False
        self.q, self.r = qr_insert(self.q, self.r, unit, len(self.rows), "col", check_finite=False)
        self.rows, self.coefficients = np.append(self.rows, row), np.append(self.coefficients, 0)
        return True

    def advance(self, direction: Floats, step: float) -> bool:
        """Move the coefficients. Where one reaches zero first, stop, drop it and return False."""
        falling = np.flatnonzero(direction < 0)
        room = -self.coefficients[falling] / direction[falling]
        self.coefficients = self.coefficients + room.min(initial=step) * direction
        if room.min(initial=step) == step:
            return True
        nth, size = falling[room.argmin()], len(self.rows) - 1
        q, r = qr_delete(self.q, self.r, nth, which="col", check_finite=False)
        self.q, self.r = q[:, :size], r[:size]
        self.rows, self.coefficients = np.delete(self.rows, nth), np.delete(self.coefficients, nth)
        return False

    def solve(self, values: Floats, transposed: bool = False) -> Floats:
        return solve_triangular(self.r, values, int(transposed), check_finite=False)

    def residual(self) -> Floats:
        return self._atoms.total - self.q @ (self.r @ self.coefficients)

    def iterate(self) -> Iterate:
        used = self.coefficients > 0
        error = float(np.linalg.norm(self.residual()))
        return Iterate(self.rows[used], self.coefficients[used], error)


def orthogonal_pursuit(atoms: Atoms) -> Iterator[Iterate]:
    """Add the row nearest in angle to the residual, then refit by non-negative least squares."""
    if (span := _start(atoms)) is None:
        return
    while True:
        while not span.advance(span.solve(atoms.total @ span.q) - span.coefficients, 1.0):
            pass
        yield span.iterate()
        if not span.add(int(atoms.along(span.residual()).argmax())):
            return


def least_angle(atoms: Atoms) -> Iterator[Iterate]:
    """Move at an equal angle to the chosen rows until another is as correlated with the residual.

    A weight that reaches zero leaves, so this is the path of the non-negative lasso.
    """
    if (span := _start(atoms)) is None:
        return
    products = atoms.along(atoms.total, rough=False)
    level = products.max()
    while level > 0:
        turned = span.solve(np.ones(len(span.rows)), transposed=True)
        rates = atoms.along(span.q @ turned, rough=False)
        # The margin leaves out the chosen rows' duplicates, which never gain on them.
        gaining = np.flatnonzero((rates < 1 - 1e-5) & np.isfinite(rates))
        gaining = gaining[~np.isin(gaining, span.rows)]
        steps = (level - products[gaining]) / (1 - rates[gaining])
        # Ties would give a step of nothing, which looks like the end of the path.
        step = min(max(steps.min(initial=level), 1e-9 * level), level)
        arrived = span.advance(span.solve(turned), step)
        yield span.iterate()
        if arrived and (step == level or not span.add(int(gaining[steps.argmin()]))):
            return
        products = atoms.along(span.residual(), rough=False)
        level = products[span.rows].mean()


def _start(atoms: Atoms) -> Span | None:
    row = int(atoms.along(atoms.total, rough=False).argmax())
    return Span(atoms, row) if atoms.unit(row) @ atoms.total > 0 else None
