"""The methods that shrink the current sum and change one row's weight at each step."""

from collections.abc import Iterator

import numpy as np

from coresift.selectors.greedy.atoms import Atoms, Iterate

# The share of matching pursuit's step that forward stagewise takes.
STAGE = 0.1


class Mixture:
    """A non-negative combination of unit vectors."""

    def __init__(self, atoms: Atoms) -> None:
        self._atoms = atoms
        self.rows, self.coefficients = np.empty(0, np.intp), np.empty(0)
        self.sum, self.residual = np.zeros_like(atoms.total), atoms.total

    def move(self, row: int, gain: float, shrink: float = 1.0) -> Iterate:
        rows, coefficients = self.rows, self.coefficients * shrink
        if row not in rows:
            rows, coefficients = np.append(rows, row), np.append(coefficients, 0.0)
        coefficients[rows == row] += gain
        self.rows, self.coefficients = rows[coefficients > 0], coefficients[coefficients > 0]
        self.sum = shrink * self.sum + gain * self._atoms.unit(row)
        self.residual = self._atoms.total - self.sum
        return Iterate(self.rows, self.coefficients, float(np.linalg.norm(self.residual)))


def giga(atoms: Atoms) -> Iterator[Iterate]:
    """Add the row whose plane with the current sum comes nearest to the total, and project."""
    mixture = Mixture(atoms)
    row = int(atoms.along(atoms.total).argmax())
    yield mixture.move(row, max(float(atoms.unit(row) @ atoms.total), 0))
    while length := float(np.linalg.norm(mixture.sum)):
        heading = mixture.sum / length
        # The floor is float32's rounding, where a row is parallel to the sum.
        sines = np.sqrt(np.maximum(1 - atoms.along(heading) ** 2, 1e-6))
        row = int((atoms.along(mixture.residual) / sines).argmax())
        overlap = float(atoms.unit(row) @ heading)
        sideways = atoms.unit(row) - overlap * heading
        gain = float(mixture.residual @ sideways) / max(float(sideways @ sideways), 1e-24)
        if gain <= 0 or gain * overlap > length:
            return
        yield mixture.move(row, gain, 1 - gain * overlap / length)


def frank_wolfe(atoms: Atoms) -> Iterator[Iterate]:
    """Move towards the best corner of the simplex on which the vectors' total length is kept."""
    mixture, reach = Mixture(atoms), atoms.lengths.sum()
    yield mixture.move(int(atoms.along(atoms.total).argmax()), reach)
    while True:
        row = int(atoms.along(mixture.residual).argmax())
        edge = reach * atoms.unit(row) - mixture.sum
        if (slope := edge @ mixture.residual) <= 0:
            return
        share = min(slope / (edge @ edge), 1)
        yield mixture.move(row, share * reach, 1 - share)


def matching_pursuit(atoms: Atoms, share: float = 1.0) -> Iterator[Iterate]:
    """Make the change to one weight that lowers the error most, without taking it below zero."""
    mixture = Mixture(atoms)
    while True:
        products = atoms.along(mixture.residual)
        row, own = int(products.argmax()), products[mixture.rows]
        changes = np.maximum(own, -mixture.coefficients)
        savings = changes * (2 * own - changes)
        least = 0.0
        if savings.max(initial=0) > max(products[row], 0) ** 2:
            row, least = mixture.rows[savings.argmax()], -mixture.coefficients[savings.argmax()]
        yield mixture.move(row, max(share * float(atoms.unit(row) @ mixture.residual), least))


def stagewise(atoms: Atoms) -> Iterator[Iterate]:
    return matching_pursuit(atoms, STAGE)
