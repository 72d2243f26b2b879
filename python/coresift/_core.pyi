from collections.abc import Callable
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Singles: TypeAlias = NDArray[np.float32]
_Rows: TypeAlias = NDArray[np.uint32]
_Ragged: TypeAlias = tuple[_Rows, NDArray[np.int64]]
_Progress: TypeAlias = Callable[[float], object] | None

VERSION: str

def kmeans(
    points: NDArray[np.floating[Any]],
    count: int,
    fixed: _Rows,
    weights: _Floats | None,
    seed: int,
    seconds: float,
    threads: int,
) -> tuple[_Floats, _Rows, _Floats]: ...
def knn(
    data: _Floats, queries: _Floats | None, k: int, p: float, threads: int
) -> tuple[_Floats, _Rows]: ...
def distance_sums(
    own: _Singles, reference: _Singles, weights: _Singles, threads: int
) -> _Floats: ...
def herd_and_swap(
    own: _Singles, costs: _Floats, rows: _Rows, count: int, sweeps: int, seed: int
) -> _Rows: ...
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

@final
class Evolution:
    def __new__(
        cls,
        inputs: _Floats,
        targets: _Floats,
        weights: _Floats,
        validation_rows: int,
        settings: Any,
        threads: int,
    ) -> Self: ...
    def advance(self) -> tuple[float, float]: ...
    def model(self) -> Model: ...

@final
class Model:
    def __new__(cls, stored: bytes) -> Self: ...
    def to_bytes(self) -> bytes: ...
    def blend(self, times: int, other: Model) -> Model: ...
    def size(self) -> tuple[int, int]: ...
    def numpy_statements(self) -> list[str]: ...
    def predict(self, inputs: _Floats, threads: int) -> _Floats: ...

def semantic_operator(arrays: list[_Floats], step: float | None, threads: int) -> _Floats: ...
