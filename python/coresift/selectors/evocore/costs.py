"""Nominal seconds of the guided search's steps for ridge, from counts of operations."""

from coresift.learners.linear_scores import NUDGES
from coresift.learners.ridge import SAMPLE_ROWS, BatchedRidge
from coresift.selectors.evocore import matching
from coresift.selectors.evocore.influence import CURVATURE_ROWS, SLOPE_ROWS
from coresift.selectors.evocore.swaps import LEAST_PRICED_REMOVAL, POOL_ROWS

# Operations a second on two ordinary cores: in Rust's fits and scores, and in NumPy's guidance.
FIT_RATE, SCORE_RATE, GUIDANCE_RATE = 2e10, 5e10, 1.5e10
# And in the exchange, whose passes are bound by memory.
EXCHANGE_RATE = 6e9
# Fixed seconds, whatever the size.
EVALUATION_OVERHEAD, GUIDANCE_OVERHEAD = 4e-6, 5e-4
STEP_OVERHEAD, SCREENED_STEP_OVERHEAD = 2e-4, 5e-4
# The work around the products, in operations that take as long.
GATHER_PER_CELL = 40
ARGMAX_PER_OUTPUT, COUNT_PER_ROW = 5, 8
CENTRING_PER_CELL, GAIN_PER_PROBE = 100, 60
SLOPE_PER_CELL, SOFTMAX_PER_OUTPUT, SOFTMAX_PER_ROW = 20, 200, 400
EXCHANGE_PER_CELL, EXCHANGE_PER_OUTPUT, EXCHANGE_PER_ROW = 3, 8, 30
# A regressor is scored on a triangular factor, which costs as much as so many rows a column.
REGRESSION_ROWS_PER_COLUMN = 4
# The best screened child is scored alone, which costs as much as so many in a batch.
LONE_EVALUATION_FACTOR = 3


class RidgeCosts:
    def __init__(self, ridge: BatchedRidge, is_nudged: bool) -> None:
        self._rows, self._columns = ridge.X.shape
        self._outputs = ridge.coefficients // (self._columns + 1)
        scored = (
            self._rows if ridge.target.n_classes else self._columns * REGRESSION_ROWS_PER_COLUMN
        )
        self._scored_rows = scored * (NUDGES if is_nudged else 1)
        self._is_screened = bool(ridge.samples)

    def evaluation(self, size: int, rows: int | None = None) -> float:
        """The Gram matrix, its Cholesky factor and the solves; then the scores."""
        order = min(size, self._columns)
        gram = size * self._columns * (order / 2 + GATHER_PER_CELL)
        fit = gram + order**3 / 3 + order**2 * self._outputs
        per_row = self._outputs * (self._columns + ARGMAX_PER_OUTPUT) + COUNT_PER_ROW
        scoring = (rows or self._scored_rows) * per_row
        return EVALUATION_OVERHEAD + fit / FIT_RATE + scoring / SCORE_RATE

    def step(self, size: int, children: int) -> float:
        if not self._is_screened:
            return STEP_OVERHEAD + children * self.evaluation(size)
        screening = children * self.evaluation(size, SAMPLE_ROWS)
        return SCREENED_STEP_OVERHEAD + screening + LONE_EVALUATION_FACTOR * self.evaluation(size)

    def guidance(self, size: int) -> float:
        """`RowEffects`, once for the rows to add and once more if removals are priced too."""
        order, columns, outputs = min(size, self._columns), self._columns, self._outputs
        priced = min(self._rows, POOL_ROWS) + CURVATURE_ROWS
        inverse = size * order * columns + 2 * order**3
        per_cell = 2 * order + CURVATURE_ROWS + CENTRING_PER_CELL
        gains = per_cell * columns + CURVATURE_ROWS * GAIN_PER_PROBE
        softmax = SOFTMAX_PER_OUTPUT * outputs + SOFTMAX_PER_ROW
        slope = (2 * outputs + SLOPE_PER_CELL) * columns + softmax
        operations = inverse + priced * gains + min(self._rows, SLOPE_ROWS) * slope
        passes = 1 + (size >= LEAST_PRICED_REMOVAL)
        return (GUIDANCE_OVERHEAD + operations / GUIDANCE_RATE) * passes

    def aims(self) -> float:
        """Whitening a sample of rows, and fitting each of the `Matcher`'s aims on it."""
        rows, columns = min(self._rows, matching.AIM_ROWS), self._columns
        step = rows * self._outputs * (2 * columns + SOFTMAX_PER_OUTPUT)
        each = rows * columns**2 + 4 * columns**3 + matching.AIM_STEPS * step
        return (len(matching.PENALTIES) + 1) * each / SCORE_RATE

    def exchange(self, size: int) -> float:
        """One swap, with its share of setting up its round."""
        rows, columns = min(self._rows, size + matching.POOL_ROWS), self._columns
        per_row = EXCHANGE_PER_CELL * columns + EXCHANGE_PER_OUTPUT * self._outputs
        setup = GUIDANCE_OVERHEAD + (2 * rows + 2 * columns) * columns**2 / GUIDANCE_RATE
        swap = 2 * rows * (per_row + EXCHANGE_PER_ROW) / EXCHANGE_RATE
        return swap + setup / matching.round_swaps(columns)
