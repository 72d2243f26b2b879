"""Geometric semantic genetic programming as a scikit-learn regressor."""

import math
import zlib
from typing import Any, Literal, Self, get_args

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from coresift.kernels.arguments import (
    Floats,
    Seed,
    as_floats,
    check_choice,
    check_count,
    check_positive,
    draw_seed,
)
from coresift.kernels.gsgp import EvolutionSettings, Model, check_population, evolve
from coresift.problem.scaling import moments
from coresift.support.blocks import gather
from coresift.support.naming import top_level_estimator
from coresift.support.progress import Progress, progress_bar
from coresift.support.silence import restored_filters
from coresift.support.threads import count_threads
from coresift.symbolic.base import SymbolicRegressor
from coresift.symbolic.names import identifiers

Variant = Literal["scaled", "paper"]

MOST_DEPTH = 10
LEAST_ISLAND_ROWS = 2
LEAST_ISLAND_POPULATION = 2
# Sums of squares of larger values overflow.
LARGEST_VALUE, LARGEST_SINGLE = 1e140, 1e12
# What the statements of `to_source` call their own variables.
SOURCE_VARIABLES = r"np|aq|gate|mix|X|y|s\d+"


@top_level_estimator
class GSGPRegressor(SymbolicRegressor):
    """Regression by geometric semantic genetic programming.

    Parameters
    ----------
    variant : {"scaled", "paper"}
        "paper" is the published setting, on unscaled data. "scaled" standardises the data, places
        each random gate among the rows, and fits steps and linear scaling by least squares.
    population_size : int
        Individuals in a generation, over all islands.
    generations : int
        Generations after the random first one.
    tournament_size : int
    crossover_rate : float
        The chance that a child comes from crossover rather than mutation.
    mutation_step : float
        For "paper", the step as a share of the target's standard deviation.
    max_depth : int
        The most levels in a random tree, up to 10.
    islands : int
        For "scaled", the population is split this many ways. Each part leaves out another share
        of the rows, which picks its best generation, and the model is their mean. With 1, all rows
        are fitted and the last generation wins.
    pse_interval : int, optional
        Every so many generations, redraw the rows that the fitness uses in proportion to their
        median absolute error over the population (PSE).
    dtype : {"float64", "float32"}
        The precision of the fit and of `predict`. "float32" is several times as fast and about as
        accurate, and the same seed gives another model in it.
    max_time : float, optional
        Stop after about this many seconds. The result then depends on the machine's speed, and
        `timed_out_` says so.
    random_state, n_jobs, verbose

    Attributes
    ----------
    history_ : polars.DataFrame
        ``generation``, and its best individual's ``train_rmse`` and ``validation_rmse``, pooled
        over the islands. The latter is NaN where no rows are left out.
    n_individuals_, n_nodes_ : int
        The model's size: the winner's ancestors, and the nodes in their trees.
    timed_out_ : bool

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, random_state=0)
    >>> model = GSGPRegressor(generations=60, random_state=0).fit(X[:500], y[:500])
    >>> model.score(X[500:], y[500:]) > 0.9
    True
    """

    variant: Variant = "scaled"
    population_size: int = 1000
    generations: int = 250
    tournament_size: int = 10
    crossover_rate: float = 0.5
    mutation_step: float = 0.1
    max_depth: int = 6
    islands: int = 5
    pse_interval: int | None = None
    dtype: Any = "float64"
    max_time: float | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Evolve a model of finite numeric data. A weight of 2 equals a repeated row."""
        settings = self._settings()
        table, weights = self._distinct_rows(X, y, sample_weight, settings.seed)
        centres, spreads = moments(table, weights)
        if not settings.scaled:
            largest = np.abs(table[:, -1]).max()
            if largest > (LARGEST_SINGLE if settings.single else LARGEST_VALUE):
                raise ValueError(f"y holds {largest:g}, too large to square; use variant='scaled'")
            settings = settings._replace(step=self.mutation_step * spreads[-1])
            centres, spreads = np.zeros_like(centres), np.ones_like(spreads)
        self._centres, self._spreads = centres, np.where(spreads > 0, spreads, 1)
        with progress_bar("GSGP", self.verbose) as progress:
            model = self._evolve(self._standardised(table), weights, settings, progress)
        self._model = model.to_bytes()
        self._checksum = self._sum_up()
        self.n_individuals_, self.n_nodes_ = model.size()
        return self

    @restored_filters()
    def predict(self, X: Any) -> Floats:
        """Predict any rows, in memory that does not grow with them beyond the result."""
        parts, model, threads = self._blocks(X), Model(self._model), count_threads(self.n_jobs)
        outputs = np.concatenate(
            [model.predict(self._standardised(part), self._is_single, threads) for part in parts]
        )
        return outputs * self._spreads[-1] + self._centres[-1]

    def to_source(self) -> str:
        """Python source that defines ``predict(X)`` with NumPy alone, equal to rounding."""
        check_is_fitted(self)
        (*centres, y_centre), (*spreads, y_spread) = self._centres.tolist(), self._spreads.tolist()
        names = identifiers(self._names, SOURCE_VARIABLES)
        statements = Model(self._model).numpy_statements(names, self._is_single)
        body = [
            'with np.errstate(all="ignore"):',
            f"    X = (X - {centres}) / {spreads}",
            f"    X = X.T.astype(np.float{32 if self._is_single else 64}, order='C')",
            f"    [{', '.join(names)}] = np.nan_to_num(X)",
            *(f"    {statement}" for statement in statements),
            f"return np.full(X.shape[1], y, dtype=np.float64) * {y_spread!r} + {y_centre!r}",
        ]
        return self._source([], range(len(names)), body)

    @property
    def history_(self) -> pl.DataFrame:
        # Stored as an array, because polars does not promise to read its old pickles.
        training, validation = self._history.T
        generation = np.arange(len(training))
        return pl.DataFrame(
            {"generation": generation, "train_rmse": training, "validation_rmse": validation}
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_model" in state:
            Model(self._model)

    @property
    def _is_single(self) -> bool:
        name = getattr(self.dtype, "__name__", None) or str(self.dtype)
        check_choice("dtype", name, ("float64", "float32"))
        return name == "float32"

    def _sum_up(self) -> int:
        """A checksum of the fitted arrays. The model's bytes carry their own."""
        arrays = self._centres, self._spreads, self._history
        return zlib.crc32(b"".join(array.astype("<f8").tobytes() for array in arrays))

    def _settings(self) -> EvolutionSettings:
        check_choice("variant", self.variant, get_args(Variant))
        if self.crossover_rate != 0 and check_positive("crossover_rate", self.crossover_rate) > 1:
            raise ValueError(f"crossover_rate must be from 0 to 1, got {self.crossover_rate}")
        check_positive("mutation_step", self.mutation_step)
        period = self.pse_interval
        return EvolutionSettings(
            scaled=self.variant == "scaled",
            single=self._is_single,
            population=check_count("population_size", self.population_size, least=2, most=2**63),
            tournament=check_count("tournament_size", self.tournament_size),
            depth=check_count("max_depth", self.max_depth, most=MOST_DEPTH),
            crossover_rate=self.crossover_rate,
            step=0.0,
            resampling_period=None if period is None else check_count("pse_interval", period),
            seed=draw_seed(self.random_state),
        )

    def _standardised(self, table: np.ndarray) -> Floats:
        """The features, and the target if it follows them."""
        columns = table.shape[1]
        with np.errstate(over="ignore"):
            scaled = (as_floats("X", table) - self._centres[:columns]) / self._spreads[:columns]
        return np.nan_to_num(scaled, copy=False)

    def _evolve(
        self, table: Floats, weights: Floats, settings: EvolutionSettings, progress: Progress
    ) -> Model:
        """Run the islands one after another, so that only one is in memory."""
        rows, islands = len(table), check_count("islands", self.islands)
        most = min(rows // LEAST_ISLAND_ROWS, settings.population // LEAST_ISLAND_POPULATION)
        islands = max(1, min(islands, most)) if settings.scaled else 1
        settings = settings._replace(population=settings.population // islands)
        check_population(table.shape, settings)
        generations = check_count("generations", self.generations, least=0)
        seconds = math.inf if self.max_time is None else check_positive("max_time", self.max_time)
        held_out = rows // islands if islands > 1 else 0
        models: list[Model] = []
        histories = []
        for island in range(islands):
            order = np.roll(np.arange(rows), island * held_out)
            model, history = evolve(
                gather(table[:, :-1], order),
                table[order, -1],
                weights[order],
                held_out,
                settings._replace(seed=settings.seed + (island << 32)),
                generations=generations,
                seconds=seconds / islands,
                n_jobs=self.n_jobs,
                progress=lambda share: progress((len(models) + share) / islands),
            )
            models.append(models[-1].blend(island, model) if models else model)
            histories.append(history)
        reached = min(map(len, histories))
        errors = np.mean([history[:reached] for history in histories], axis=0)
        self._history, self.timed_out_ = np.sqrt(errors) * self._spreads[-1], reached <= generations
        return models[-1]
