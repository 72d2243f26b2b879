"""Many index arrays in two flat ones, which is how they cross into Rust."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from coresift.kernels.arguments import LARGEST_COUNT, Codes, Indices


class Subsets(NamedTuple):
    """Subset `i` is ``items[offsets[i]:offsets[i + 1]]``."""

    items: Codes
    offsets: NDArray[np.int64]

    @classmethod
    def pack(cls, subsets: Iterable[ArrayLike], n_items: int) -> Self:
        arrays = [np.asarray(subset) for subset in subsets]
        if not arrays:
            return cls(np.empty(0, np.uint32), np.zeros(1, np.int64))
        for position, array in enumerate(arrays):
            if array.ndim != 1 or not array.size or array.dtype.kind not in "iu":
                raise ValueError(
                    f"subset {position} must be a non-empty 1-D array of row indices, "
                    f"got shape {array.shape} and dtype {array.dtype}"
                )
        items = np.concatenate(arrays)
        if items.min() < 0 or items.max() >= n_items:
            outside = items[(items < 0) | (items >= n_items)][0]
            raise ValueError(f"row index {outside} is outside the table's {n_items} rows")
        return cls(items.astype(np.uint32), np.cumsum([0, *map(len, arrays)], dtype=np.int64))

    @classmethod
    def from_matrix(cls, rows: Indices) -> Self:
        """One subset for each row of a matrix."""
        offsets = np.arange(0, rows.size + 1, rows.shape[1], dtype=np.int64)
        return cls(rows.astype(np.uint32).ravel(), offsets)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        items = np.concatenate([part.items[part.offsets[0] : part.offsets[-1]] for part in parts])
        sizes = np.concatenate([[0], *(part.offsets[1:] - part.offsets[:-1] for part in parts)])
        return cls(items, sizes.cumsum(dtype=np.int64))

    def member(self, nth: int) -> Indices:
        return self.items[self.offsets[nth] : self.offsets[nth + 1]].astype(np.intp)

    @property
    def total(self) -> int:
        """The number of subsets."""
        return len(self.offsets) - 1

    @property
    def largest(self) -> int:
        return int((self.offsets[1:] - self.offsets[:-1]).max(initial=0))

    def including(self, rows: Indices) -> Self:
        """Each subset with all of `rows` in it, once."""
        if not len(rows):
            return self
        members = [np.union1d(member, rows) for member in self.unpack()]
        return self.pack(members, LARGEST_COUNT)

    def between(self, start: int, stop: int) -> Self:
        return self._replace(offsets=self.offsets[start : stop + 1])

    def unpack(self) -> list[Indices]:
        items = self.items.astype(np.intp)
        return [items[start:stop] for start, stop in itertools.pairwise(self.offsets.tolist())]
