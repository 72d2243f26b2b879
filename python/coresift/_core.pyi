from collections.abc import Callable
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Rows: TypeAlias = NDArray[np.uint32]
_Ragged: TypeAlias = tuple[_Rows, NDArray[np.int64]]
_Progress: TypeAlias = Callable[[float], object] | None

VERSION: str

def knn(
    data: _Floats, queries: _Floats | None, k: int, p: float, threads: int
) -> tuple[_Floats, _Rows]: ...
def instance_weights(problem: Any, threads: int) -> _Floats: ...
def smits_rank(
    problem: Any, seed: int, threads: int, progress: _Progress
) -> tuple[_Rows, _Floats]: ...
def standings(points: list[list[float]]) -> tuple[list[int], list[float]]: ...

@final
class Search:
    def __new__(
        cls,
        items: int,
        sizes: tuple[int, int],
        groups: _Rows | None,
        population: int,
        offspring: int,
        seed: int,
        threads: int,
    ) -> Self: ...
    @property
    def generation(self) -> int: ...
    def ask(self, limit: int) -> _Ragged: ...
    def propose(self, genomes: _Ragged) -> _Ragged: ...
    def tell(self, errors: _Floats) -> None: ...
    def select(self) -> None: ...
    def front(self) -> tuple[_Ragged, _Floats]: ...

@final
class Ridge:
    def __new__(
        cls, inputs: _Floats, targets: tuple[_Rows, int] | _Floats, alpha: float, standardize: bool
    ) -> Self: ...
    def fit(self, members: _Ragged, threads: int) -> _Floats: ...

@final
class LabelledRows:
    def __new__(cls, inputs: _Floats, labels: _Rows, classes: int, threads: int) -> Self: ...
    def count(self, models: _Floats, threads: int) -> _Rows: ...
