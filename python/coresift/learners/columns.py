"""Which form of a table the user's model can take, and which of its columns it uses."""

from contextlib import suppress
from itertools import compress, takewhile
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import make_pipeline

from coresift.kernels.arguments import Indices
from coresift.learners.estimators import cheap_copy, transformers_of
from coresift.learners.families import family_of
from coresift.learners.learner import Learner
from coresift.learners.parameters import layers_of
from coresift.problem import Problem
from coresift.problem.containers import as_frame, take_rows
from coresift.problem.features import CategoryCoder, TableEncoder
from coresift.problem.frames import as_categories, as_categories_and_numbers
from coresift.problem.inputs import Form
from coresift.problem.strata import even_order
from coresift.support.blocks import row_blocks
from coresift.support.silence import no_printing, no_warnings

PROBED_ROWS, CHANGED_ROWS, MOST_PROBED_COLUMNS = 300, 32, 1000


def form_for(learner: Learner, problem: Problem, is_from_file: bool) -> Form:
    """The first that a cheap copy of the model takes: the user's own, categories, or numbers."""
    table = problem.inputs.table
    if problem.inputs.is_sparse or (isinstance(table, np.ndarray) and problem.is_plain):
        return None
    forms: list[Form] = [as_categories, None] if is_from_file else [None, as_categories]
    forms += [as_categories_and_numbers, TableEncoder]
    trial, sample = Learner(cheap_copy(learner.estimator), problem.target, seed=0), _sample(problem)
    for form in forms:
        # Only these rows are converted, since the form may be of no use.
        with suppress(Exception):
            trial.predict(trial.fit(part := sample.alone().given_as(form)), part)
            return form
    return forms[0]


def _sample(problem: Problem) -> Problem:
    """A few rows of each class, a missing cell of each column, and many levels of each text."""
    cells, rng = problem.inputs.cells, np.random.default_rng(0)
    typical = np.arange(len(cells.numbers))[problem.inputs.typical_rows]
    pool = rng.permutation(np.flatnonzero(np.isin(problem.positions, typical)))[: 100 * PROBED_ROWS]
    rows = pool[even_order(problem.target.take(pool), rng)[:PROBED_ROWS]]
    gaps = np.isnan(cells.numbers)
    unusual = [gaps.argmax(axis=0)[gaps.any(axis=0)]]
    for codes, levels in cells.texts.values():
        unusual += [np.argmax(codes == levels.index(None), keepdims=True)] if None in levels else []
        if len(levels) > CategoryCoder.most_levels:
            unusual.append(np.unique(codes, return_index=True)[1][:PROBED_ROWS])
    is_unusual = np.isin(problem.positions, np.concatenate(unusual))
    return problem.take(np.union1d(rows, np.flatnonzero(is_unusual)))


def without_unused_columns(estimator: Any, problem: Problem) -> Problem:
    """So that no teacher or distance knows more than the model does. The model still gets all."""
    if problem.inputs.is_sparse or not problem.has_given_columns:
        return problem
    frame, width = as_frame(problem.inputs.table), problem.inputs.table.shape[1]
    if (ignored := family_of(estimator).parameters.get("ignored_features")) is not None:
        names = frame.columns if frame else []
        return problem.ignoring([names.index(own) if own in names else int(own) for own in ignored])
    pipelines = filter(None, map(transformers_of, layers_of(estimator)))
    every_step = (step for pipeline in pipelines for _, step in pipeline.steps)
    # What a step chooses by the data, it may choose otherwise on other rows.
    steps = list(takewhile(lambda step: not isinstance(step, SelectorMixin), every_step))
    uses_all = all(isinstance(step, OneToOneFeatureMixin) for step in steps)
    if width <= MOST_PROBED_COLUMNS and not uses_all:
        # The real fits will meet any error again.
        with suppress(Exception), no_warnings(), no_printing():
            sample = _sample(problem)
            transformer = make_pipeline(*steps).fit(table := sample.given, sample.target.given)
            # A few rows clear most columns, and all the rows then confirm the rest.
            few = take_rows(table, np.arange(len(sample))[:: 1 + len(sample) // CHANGED_ROWS])
            unused = _unused(transformer, table, _unused(transformer, few, list(range(width))))
            unused = [column for column in unused if _varies(table, column)]
            return problem.ignoring(unused if len(unused) < width else [])
    return problem


def _unused(transformer: Any, table: Any, columns: list[int]) -> list[int]:
    """Those that can be shuffled without changing what comes out."""
    (rows, width), unused = table.shape, list[int]()
    for block in row_blocks(len(columns), rows * width):
        sources = np.tile(np.arange(rows)[:, None], (len(columns[block]) + 1, 1, width))
        for source, column in zip(sources[1:], columns[block], strict=True):
            source[:, column] = np.roll(source[:, column], 1)
        mixed = _mixed(table, sources.reshape(-1, width))
        before, *afters = _parts(transformer.transform(mixed), rows)
        unused += compress(columns[block], [after == before for after in afters])
    return unused


def _mixed(table: Any, sources: Indices) -> Any:
    """Each cell comes from the row that `sources` names."""
    if (frame := as_frame(table)) is None:
        return np.take_along_axis(table, sources, 0)
    columns = (
        nw.maybe_reset_index(own[rows])
        for own, rows in zip(frame.iter_columns(), sources.T, strict=True)
    )
    return nw.concat([own.to_frame() for own in columns], how="horizontal").to_native()


def _parts(table: Any, rows: int) -> list[bytes]:
    """Each run of so many rows, in a form that can be compared."""
    parts = (
        take_rows(table, np.arange(start, start + rows)) for start in range(0, table.shape[0], rows)
    )
    cells = (part.toarray() if sparse.issparse(part) else np.asarray(part) for part in parts)
    return [repr(own.tolist()).encode() if own.dtype == object else own.tobytes() for own in cells]


def _varies(table: Any, column: int) -> bool:
    frame = as_frame(table)
    return len(set(map(repr, table[:, column] if frame is None else frame[:, column]))) > 1
