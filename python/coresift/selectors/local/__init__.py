"""A model that takes few rows, on a table of any size: a coreset and a fit for each region."""

import inspect
import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import field
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy import sparse
from scipy.special import log_softmax
from sklearn.base import MetaEstimatorMixin, is_classifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from coresift.kernels.arguments import Floats, Seed, check_count, draw_seed
from coresift.learners.calibration import Correction
from coresift.learners.estimators import tags_of_wrapper, task_of
from coresift.learners.fitting import last_step
from coresift.learners.label_coder import estimator_has
from coresift.learners.outputs import chances_of, model_outputs
from coresift.problem import Problem
from coresift.problem.containers import as_array, as_table, take_rows
from coresift.selectors.keep import count_kept, warn_of_one_row
from coresift.selectors.local.axes import Axes
from coresift.selectors.local.blending import Part, grow_blend, layer_sizes
from coresift.selectors.local.intervals import Widening
from coresift.selectors.local.layers import LayerMaker, blended, rows_by_column
from coresift.selectors.local.preparing import (
    check_estimator,
    is_monotone,
    make_judge,
    make_study,
    with_held_rows,
)
from coresift.selectors.local.regions import Regions
from coresift.study import Study
from coresift.support.naming import top_level_estimator
from coresift.support.progress import Progress, progress_bar
from coresift.support.stored import StoredEstimator
from coresift.support.threads import in_threads, limited_libraries

Mend: TypeAlias = Callable[[Floats], Floats]


@top_level_estimator
class LocalCoresets(MetaEstimatorMixin, StoredEstimator):
    """Fit an estimator on a coreset of each region of the table, and blend the predictions.

    No fit of the estimator sees more than `keep` rows. Held-out rows decide how many coresets pay,
    from one to about three for each `keep` rows of a detailed table. Predicting calls
    each fitted model once, with all the rows in which it has a share.

    Parameters
    ----------
    estimator : classifier or regressor
        Sees the features as given. With monotone constraints it gets one coreset.
    keep : int or float
        The most rows in a coreset, as a number or as a fraction of the table.
    max_coresets : int or "auto"
        The most coresets to try. "auto" allows 2,000 in the finest layer of regions.
    random_state, n_jobs, verbose

    Attributes
    ----------
    coresets_ : list of arrays
        Each coreset's row positions. Every one has a row of each class.
    estimators_ : list
        The fitted copies. They are seeded, and use one thread each.
    corrections_, bounds_ : list
        Before they are blended, each copy's outputs get a correction, as in `SelectThenFit`'s
        `correction_`, and are then clipped to two bounds. Both lists are empty if 100 rows cannot
        be held out beside `keep`. One copy is then fitted on random rows, and answers as it is.
    classes_ : array

    Examples
    --------
    >>> from sklearn.svm import SVR
    >>> X = np.random.default_rng(0).uniform(size=(3000, 2))
    >>> y = np.sin(15 * X[:, 0]) * np.cos(15 * X[:, 1])
    >>> model = LocalCoresets(SVR(), keep=200, random_state=0).fit(X, y)
    >>> len(model.coresets_) > 30, model.score(X, y) > 0.9
    (True, True)
    """

    estimator: Any = field(kw_only=False)
    keep: float = 1000
    max_coresets: int | Literal["auto"] = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the regions and their rows, and fit a copy of the estimator for each.

        The weights go on to each fit. With `groups`, whole groups are held out, so that regions
        only count as a gain if they help on new groups. The chosen layers are then made again from
        all groups.
        """
        if y is None:
            raise ValueError("LocalCoresets requires y to be passed, but the target y is None")
        if (y := y if hasattr(y, "shape") else as_array(y)).shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        estimator, seed = self.estimator, draw_seed(self.random_state)
        problem = Problem.of(X, y, task_of(estimator, "auto"), sample_weight, groups)
        check_estimator(estimator, problem)
        validate_data(self, problem.take(np.arange(1)).given, skip_check_array=True)
        warn_of_one_row(keep := self.keep)
        is_ample = isinstance(keep, Integral) and int(keep) > len(problem)
        keep = len(problem) if is_ample else count_kept(keep, problem)
        most = (
            math.inf
            if self.max_coresets == "auto"
            else check_count("max_coresets", self.max_coresets)
        )
        sizes = [1] if is_monotone(estimator) else layer_sizes(len(problem), keep, most)
        self.__dict__.pop("classes_", None)
        if problem.target.n_classes:
            self.classes_ = problem.target.classes
        self._layers = [(1.0, Regions.whole()._asdict())]
        self._axes: dict[str, Any] = {}
        self._widening: dict[str, float] = {}
        with limited_libraries(), progress_bar(type(self).__name__, self.verbose) as progress:
            study = make_study(estimator, problem, keep, seed, self.n_jobs)
            if len(study.test):
                self._fit_layers(study, keep, sizes, progress)
            else:
                kept = study.random_trial(keep).kept
                self.coresets_, self.estimators_ = [kept.positions], [study.learner.fit(kept)]
                self.corrections_: list[dict[str, Any]] = []
                self.bounds_: list[tuple[float, float]] = []
        return self

    def _fit_layers(self, study: Study, keep: int, sizes: list[int], progress: Progress) -> None:
        fits, learner, judge = itertools.count(1), study.learner, make_judge(study)
        maker = LayerMaker.of(study, keep, lambda: progress(next(fits) / sum(sizes)))
        blend = grow_blend(maker, judge, sizes)
        self._store(blend.parts, last := judge.correction(blend), maker.axes)
        if "return_std" in inspect.signature(last_step(learner.estimator)[0].predict).parameters:
            # Under metadata routing, a pipeline refuses it unless the user requested it.
            with suppress(UnsetMetadataPassedError), learner.running():
                means, variances = self._blend(judge.held.given, _mean_and_variance).T
                misses = judge.held.target.values - means
                self._widening = Widening.fit(variances, misses, judge.held.weights)._asdict()
        if whole := with_held_rows(study, len(self.coresets_)):
            maker = LayerMaker.of(whole, keep, maker.count_fit)
            parts = [
                part._replace(layer=maker.layer(part.layer.most_regions)) for part in blend.parts
            ]
            self._store(parts, last, maker.axes)

    def _store(self, parts: list[Part], last: Correction, axes: Axes) -> None:
        coresets = [coreset for part in parts for coreset in part.layer.coresets]
        self.coresets_ = [coreset.rows for coreset in coresets]
        self.estimators_ = [coreset.model for coreset in coresets]
        self.corrections_ = [own._asdict() for part in parts for own in part.corrections(last)]
        self.bounds_ = [coreset.bounds for coreset in coresets]
        self._layers = [(part.weight, part.layer.regions._asdict()) for part in parts]
        self._axes = axes._asdict() if len(coresets) > 1 else {}

    def apply(self, X: Any) -> sparse.csr_array:
        """Each coreset's share in each row's prediction, with a column for each coreset.

        A row's shares add up to 1. The prediction is their weighted mean of the corrected outputs,
        which are numbers, or else log probabilities or margins.
        """
        return self._shares(self._checked(X)).tocsr()

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The blended numbers, or the likeliest classes.

        With `return_std`, also the standard deviations of an estimator such as a Gaussian process.
        They are scaled so that 90% intervals hold 90% of the held-out targets.
        """
        if self._is_plain():
            return self.estimators_[0].predict(
                self._checked(X), **{"return_std": True} if return_std else {}
            )
        if return_std:
            if not self._widening:
                raise ValueError(f"{self.estimator!r} does not take return_std in predict")
            means, variances = self._blend(X, _mean_and_variance).T
            return means, Widening(**self._widening)(variances)
        outputs = self._outputs(X)
        return self.classes_[outputs.argmax(axis=1)] if outputs.ndim > 1 else outputs

    @available_if(estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """The blended probabilities, with a column for each of `classes_`."""
        if self._is_plain():
            return self.estimators_[0].predict_proba(self._checked(X))
        return chances_of(self._outputs(X))

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """The blended log odds, or with more than two classes each one's log probability."""
        if self._is_plain():
            return self.estimators_[0].decision_function(self._checked(X))
        scores = log_softmax(self._outputs(X), axis=1)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R²."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def _is_plain(self) -> bool:
        check_is_fitted(self, "corrections_")
        return not self.corrections_

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self, "corrections_")
        return validate_data(self, as_table(X), skip_check_array=True, reset=False)

    def _shares(self, X: Any) -> sparse.csc_array:
        points = Axes(**self._axes).points(X) if self._axes else np.empty((X.shape[0], 0))
        layers = [weight * Regions(**tree).shares(points) for weight, tree in self._layers]
        return sparse.hstack(layers, "csc")

    def _outputs(self, X: Any) -> Floats:
        classes = getattr(self, "classes_", np.empty(0))
        return self._blend(X, lambda model, rows, fix: fix(model_outputs(model, rows, classes)))

    def _blend(self, X: Any, read: Callable[[Any, Any, Mend], Floats]) -> Floats:
        with limited_libraries():
            shares = self._shares(X := self._checked(X))
            asked = rows_by_column(shares)

            def outputs(nth: int) -> Floats:
                def mended(raw: Floats) -> Floats:
                    return Correction(**self.corrections_[nth])(raw).clip(*self.bounds_[nth])

                return read(self.estimators_[nth], take_rows(X, asked[nth]), mended)

            used = [nth for nth, rows in enumerate(asked) if len(rows)]
            return blended(shares, in_threads(outputs, used, self.n_jobs))

    def __sklearn_tags__(self) -> Tags:
        return tags_of_wrapper(self.estimator)


def _mean_and_variance(model: Any, X: Any, mended: Mend) -> Floats:
    means, deviations = model.predict(X, return_std=True)
    return np.column_stack([mended(means), deviations**2])
