"""A short formula as a scikit-learn regressor."""

import copy
import math
import zlib
from collections.abc import Sequence
from dataclasses import field
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from coresift.kernels.arguments import (
    Floats,
    Seed,
    as_floats,
    check_choice,
    check_count,
    check_not_negative,
    check_positive,
    check_seconds,
    draw_seed,
)
from coresift.kernels.formula import Code, Rows, search
from coresift.problem.scaling import moments
from coresift.support.copying import copy_of
from coresift.support.naming import top_level_estimator
from coresift.support.progress import Budget, Deadline, progress_bar
from coresift.support.silence import restored_filters
from coresift.support.threads import count_threads
from coresift.support.wording import named
from coresift.symbolic import notation
from coresift.symbolic.base import SymbolicRegressor
from coresift.symbolic.front import build_front
from coresift.symbolic.names import identifiers

ROUNDS = 40
MOST_NODES = 300
LEAST_ROWS_TO_VALIDATE = 20
# The normal equations square the target's size and its spread.
LARGEST_TARGET = 1e100
# The share of `max_time` for the search. The rest is for the last fit.
SEARCH_SHARE = 0.9


@top_level_estimator
class FormulaRegressor(SymbolicRegressor):
    """Regression by a formula that is short enough to read.

    Parameters
    ----------
    max_nodes : int
        The most operators, variables and constants in the printed formula, up to 300.
    functions : sequence of str, optional
        What it may use beside ``+``, ``-`` and ``*``. By default all of "div", "pow", "square",
        "sqrt", "exp", "log", "tanh", "sin", "cos", "abs", "min" and "max".
    effort : float
        How long to search, as a multiple of the default.
    validation_fraction : float
        The share of the rows that the search leaves out. The last fit of the constants uses all.
    max_rows : int or None
        The search uses at most this many rows.
    selector : Selector, optional
        Chooses those rows, and any weights for them, where there are more. Its ``keep`` is set to
        `max_rows`. By default they are a random sample.
    max_time : float, optional
        Stop after about this many seconds. The result then depends on the machine's speed, and
        `timed_out_` says so.
    random_state, n_jobs, verbose

    Attributes
    ----------
    formula_ : str
        The model itself, in the table's own units and column names. Its constants are rounded.
    n_nodes_ : int
    features_used_ : list of str
    front_ : polars.DataFrame
        The best formula of each size that beats all smaller ones: ``nodes``, ``train_rmse``,
        ``validation_rmse``, ``chosen`` and ``formula``. See `pick`.
    n_search_rows_ : int
    timed_out_ : bool

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(1, 5, (200, 2))
    >>> planets = pl.DataFrame(X, schema=["mass", "radius"])
    >>> model = FormulaRegressor(random_state=0).fit(planets, 6.674 * X[:, 0] / X[:, 1] ** 2)
    >>> model.formula_, model.n_nodes_
    ('6.674*mass/radius**2', 7)
    """

    max_nodes: int = field(default=90, kw_only=False)
    functions: Sequence[str] | None = None
    effort: float = 1.0
    validation_fraction: float = 0.15
    max_rows: int | None = 5000
    selector: Any = None
    max_time: float | None = None
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for a formula of finite numeric data. A weight of 2 equals a repeated row."""
        deadline, seed = Deadline(check_seconds(self.max_time)), draw_seed(self.random_state)
        max_nodes = check_count(named("max_nodes"), self.max_nodes, most=MOST_NODES)
        functions = self._allowed()
        count = math.ceil(ROUNDS * min(check_positive("effort", self.effort), 1e12))
        threads = count_threads(self.n_jobs)
        table, weights = self._distinct_rows(X, y, sample_weight, seed)
        _, [spread] = moments(table[:, -1:], weights)
        if np.abs(table[:, -1]).max() > LARGEST_TARGET or 0 < spread < 1 / LARGEST_TARGET:
            raise ValueError("y is too large or varies too little to be squared; change its unit")
        ranges = np.column_stack([table.min(axis=0), table.max(axis=0)])[:-1]
        whole = Rows(as_floats("X", table[:, :-1]), table[:, -1].copy(), weights, ranges.tolist())
        held_out, searched = self._split(whole, seed)
        with progress_bar("Formula", self.verbose) as progress:
            rounds = Budget(count, deadline.part(SEARCH_SHARE), progress)
            codes = search(searched, functions, max_nodes, seed, threads, rounds)
        self._codes, self._errors, self._chosen = build_front(
            codes, whole, held_out, spread, threads
        )
        self._ranges = ranges
        self._checksum = self._sum_up()
        self.n_search_rows_, self.timed_out_ = len(searched.y), deadline.was_missed
        return self

    @restored_filters()
    def predict(self, X: Any) -> Floats:
        """The formula's values.

        Where it is undefined or overflows, as at the logarithm of 0, each feature is first moved
        into the range that it had in training, where the formula is finite.
        """
        code, parts = self._code, []
        for rows in self._blocks(X, spare_columns=64):
            values = notation.evaluate(code, rows)
            if (undefined := ~np.isfinite(values)).any():
                values[undefined] = notation.evaluate(code, rows[undefined].clip(*self._ranges.T))
            parts.append(values)
        return np.concatenate(parts)

    def pick(self, max_nodes: int) -> Self:
        """A copy of this model that uses the front's largest formula of at most `max_nodes`."""
        check_is_fitted(self)
        max_nodes, picked = check_count("max_nodes", max_nodes), copy.copy(self)
        picked._chosen = sum(notation.count_nodes(code) <= max_nodes for code in self._codes) - 1
        picked._checksum = picked._sum_up()
        return picked

    def to_sympy(self) -> Any:
        """The formula over symbols that have the columns' names. It needs the ``sympy`` extra.

        The symbols are real, so that ``abs`` and ``sqrt`` simplify and differentiate.
        """
        return notation.as_sympy(self._code, self._names)

    def to_latex(self) -> str:
        """The formula for LaTeX's mathematics mode, with amsmath."""
        return notation.as_latex(self._code, self._names)

    def to_source(self) -> str:
        """Python source that defines ``predict(X)``, equal to ours, with NumPy alone."""
        used, names = notation.features_in(self._code), self._names
        variables = identifiers([names[feature] for feature in used], "np")
        lows, highs = self._ranges[used].T.tolist()
        formula = [
            f"def formula({', '.join(variables)}):",
            f"    return {notation.as_numpy(self._code, dict(zip(used, variables, strict=True)))}",
        ]
        body = [
            'with np.errstate(all="ignore"):',
            "    y = np.full(len(X), formula(*X.T), dtype=float)",
            "# Where the formula is undefined, move the row into the training ranges.",
            "undefined = ~np.isfinite(y)",
            f"y[undefined] = formula(*X[undefined].clip({lows}, {highs}).T)",
            "return y",
        ]
        return self._source(formula, used, body)

    @property
    def formula_(self) -> str:
        return notation.as_plain_text(self._code, self._names)

    @property
    def n_nodes_(self) -> int:
        return notation.count_nodes(self._code)

    @property
    def features_used_(self) -> list[str]:
        code, names = self._code, self._names
        return [names[feature] for feature in notation.features_in(code)]

    @property
    def front_(self) -> pl.DataFrame:
        check_is_fitted(self)
        names = self._names
        return pl.DataFrame(
            {
                "nodes": list(map(notation.count_nodes, self._codes)),
                "train_rmse": self._errors[:, 0],
                "validation_rmse": self._errors[:, 1],
                "chosen": np.arange(len(self._codes)) == self._chosen,
                "formula": [notation.as_plain_text(code, names) for code in self._codes],
            }
        )

    def __str__(self) -> str:
        return self.formula_ if self.__sklearn_is_fitted__() else repr(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_codes")

    @property
    def _code(self) -> Code:
        check_is_fitted(self)
        return self._codes[self._chosen]

    def _sum_up(self) -> int:
        fitted = self._codes, self._chosen, self._errors.tolist(), self._ranges.tolist()
        return zlib.crc32(repr(fitted).encode())

    def _allowed(self) -> list[str]:
        given = notation.UFUNCS if self.functions is None else self.functions
        if isinstance(given, str):
            raise ValueError(f"functions must be a list of names, got the text {given!r}")
        for name in given:
            check_choice(f"each of {named('functions')}", name, notation.UFUNCS)
        return [
            name for name in notation.UFUNCS if name in given and name not in notation.ARITHMETIC
        ]

    def _split(self, whole: Rows, seed: int) -> tuple[Rows, Rows]:
        """The validation rows and the searched rows. All are already in a random order."""
        if (share := check_not_negative("validation_fraction", self.validation_fraction)) > 0.9:
            raise ValueError(f"validation_fraction must be at most 0.9, got {share}")
        rows = len(whole.y)
        held = math.ceil(share * rows) if rows >= LEAST_ROWS_TO_VALIDATE else 0
        most = rows if self.max_rows is None else check_count("max_rows", self.max_rows)
        held_out, rest = whole.take(slice(held)), whole.take(slice(held, None))
        if self.selector is None or rows - held <= most:
            return held_out, rest.take(slice(most))
        selector = copy_of(self.selector)
        own = selector.get_params(deep=False)
        wanted = {"keep": most, "task": "regression"}
        wanted |= {"random_state": seed} if own.get("random_state") is None else {}
        selector.set_params(**{name: value for name, value in wanted.items() if name in own})
        is_weighed = np.ptp(rest.weights) > 0 and has_fit_parameter(selector, "sample_weight")
        selector.fit(rest.X, rest.y, **({"sample_weight": rest.weights} if is_weighed else {}))
        kept = rest.take(selector.sample_indices_)
        weights = getattr(selector, "sample_weight_", None)
        return held_out, kept if weights is None else kept._replace(weights=weights)
