"""What EvoCore optimises: an estimator, a scoring, and the fastest fitness that equals them."""

from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from coresift.fitness.estimator import EstimatorFitness, Rows
from coresift.fitness.metrics import default_scoring, is_batched
from coresift.fitness.ridge import BatchedRidge, ridge_settings
from coresift.kernels.arguments import Indices
from coresift.learners.estimators import seeded_clone
from coresift.learners.models import make_model
from coresift.selectors.base import Table
from coresift.selectors.split import Split
from coresift.tables.containers import read_plain_numbers, take_rows
from coresift.tables.features import TableEncoder, check_features


class Objective(NamedTuple):
    encoder: TableEncoder | None
    """Stands before the default estimator. The user's own sees the features as given."""
    estimator: Any
    scoring: Any
    fitness: BatchedRidge | EstimatorFitness

    def fit_estimator(self, table: Table, rows: Indices) -> Any:
        X, y = take_rows(table.given, rows), table.target.given[rows]
        if self.encoder is None:
            return self.estimator.fit(X, y)
        # The encoder stays fitted on the whole table, as it was when the rows were scored.
        steps = self.estimator.fit(self.encoder.transform(X), y).steps
        return Pipeline([("encoder", self.encoder), *steps])


def build_objective(
    table: Table, split: Split, estimator: Any, scoring: Any, seed: int, n_jobs: int | None
) -> Objective:
    target, X, encoder = table.target, table.given, None
    scoring = default_scoring(target) if scoring is None else scoring
    if estimator is None:
        encoder = TableEncoder()
        X = encoder.fit_transform(X)
        estimator = make_model("ridge", target.task)
    else:
        check_features(X)
        estimator = seeded_clone(estimator, seed)
    parts = (split.training, split.validation if len(split.validation) else split.training)
    settings = ridge_settings(estimator) if is_batched(scoring, target) else None
    numbers = read_plain_numbers(X) if settings else None
    fitness: BatchedRidge | EstimatorFitness
    if settings is None or numbers is None:
        training, validation = (Rows(X, target.given).take(part) for part in parts)
        fitness = EstimatorFitness(estimator, scoring, training, validation, n_jobs)
    else:
        own, held_out = ((numbers[part], target.take(part)) for part in parts)
        fitness = BatchedRidge(*own, settings, scoring, n_jobs, held_out)
    return Objective(encoder, estimator, scoring, fitness)
