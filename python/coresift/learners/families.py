"""The families of learner, and how rows are best chosen for each.

A family is recognised by its constructor's parameters, so subclasses and other libraries' versions
count too. `benches/large.py settings` and `benches/slow_learners.py` measure the constants.
"""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from coresift.kernels.boosting import Settings
from coresift.learners.parameters import (
    COLUMN_SHARE,
    DEPTH,
    LEAF_ROWS,
    LEAVES,
    PENALTY,
    RATE,
    Parameters,
    count_trees,
    innermost,
    parameters_of,
    setting,
    with_fewer_trees,
)

THREAD_PARAMETERS = {"n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count"}
# A booster's student has this share of its trees, within these bounds.
STUDENT_TREE_SHARE, STUDENT_TREES, MOST_STUDENT_TREES = 1 / 8, 40, 80
MOST_STUDENT_RATE, MOST_STUDENT_LEAVES = 0.25, 1024
# Each of its trees sees this many rows, or this many for each leaf.
MOST_DRAWN, DRAWN_PER_LEAF = 10_000, 80
COPIED_RATE, COPIED_FOREST_TREES = 0.2, 12
# A target is skewed if its median is this share of its spread from its mean.
SKEW = 0.1
# Where the user's booster does not say.
USUAL_RATE, USUAL_DEPTH, USUAL_LEAF_ROWS = 0.1, 6, 5


class Family:
    """One estimator's family. This base serves any that is not recognised."""

    marks: ClassVar[set[str]] = set()
    """The constructor parameters that identify it."""
    library = ""
    """For the boosters that have conventions of their own."""
    needs_codes = False
    """Whether its classes must be 0, 1, 2 and so on, with none missing."""
    has_loss_setting = False
    measures_distances = False
    counts_votes = False
    """Whether its chances are shares of a few votes, and so are often exactly zero."""
    predicts_likeliest = False
    """Whether it always predicts the class to which it gives the highest chance."""
    predicts_slowly = False
    is_projected = False
    """Whether it spends its time on distances or products, which principal components keep."""
    time_power = 3.0
    """A fit's time grows with at most this power of the rows."""
    most_rows = math.inf
    """Beyond this many, a fit that nobody asked for would take gigabytes."""
    choices = 9
    """How many candidates a student is offered for each row that it adds.

    Among many, the best all mend the same mistake, which pulls a smooth model too far.
    """
    most_rounds = 16
    pull = 0.8
    """How far a kept row pulls it toward the row's target."""
    teacher_detail = 1
    """How many times as much it learns from each row as a booster does."""
    smoothed_class_share = 0.5
    """If it is smooth, how much of the teacher's view of classes is smoothed for it."""
    tuning_fits = 3
    """The fits of it that tune distilled targets."""

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters

    @property
    def takes_few_rows(self) -> bool:
        """As a kernel model does. One that is not recognised may be an in-context model."""
        return self.time_power > 2 and not self.predicts_slowly

    @property
    def is_smooth(self) -> bool:
        """Whether a radial kernel can imitate it."""
        return False

    def has_close_student(self, targets: np.ndarray) -> bool:
        """Whether its fits are slow, and a student of our own tells how they would come out."""
        return self.is_smooth

    @property
    def leaves(self) -> int:
        """The most in one of a booster's trees."""
        return 0

    def trial_settings(self, threads: int) -> Parameters:
        """The changes that keep a trial fit to `threads`, quiet and repeatable."""
        names = THREAD_PARAMETERS & self.parameters.keys()
        return {name: threads for name in names if self.parameters[name] not in (None, 1)}

    def cheap_settings(self) -> Parameters:
        """The changes for a version that costs less, and errs on the same rows."""
        return {}

    def student_trees(self, classes: int) -> Settings | None:
        """For our own booster, if it can imitate this model."""
        return None


class Kernel(Family):
    marks: ClassVar = {"kernel"}
    measures_distances = is_projected = True
    choices, smoothed_class_share = 30, 0.8

    @property
    def is_smooth(self) -> bool:
        kernel = self.parameters["kernel"]
        if isinstance(kernel, str):
            return kernel == "rbf"
        return not callable(kernel) or hasattr(kernel, "theta")

    def has_close_student(self, targets: np.ndarray) -> bool:
        """Support vector regression follows the median, and its student the mean."""
        is_svr = "shrinking" in self.parameters and "class_weight" not in self.parameters
        is_off = is_svr and abs(targets.mean() - np.median(targets)) > SKEW * targets.std()
        return self.is_smooth and not is_off

    def cheap_settings(self) -> Parameters:
        own = self.parameters
        plain = {"probability": False} if own.get("probability") is True else {}
        paired = {"decision_function_shape": "ovo", "break_ties": False}
        return plain | (paired if "break_ties" in own else {})


class GaussianProcess(Kernel):
    marks: ClassVar = {"kernel", "n_restarts_optimizer"}
    most_rows, choices = 8000, 25


class RadiusNeighbours(Family):
    marks: ClassVar = {"radius", "outlier_label"}
    measures_distances = is_projected = counts_votes = predicts_slowly = True

    def trial_settings(self, threads: int) -> Parameters:
        # A small subset leaves many rows with no neighbour in the radius.
        label = self.parameters["outlier_label"] or "most_frequent"
        return {**super().trial_settings(threads), "outlier_label": label}


class Neighbours(Family):
    marks: ClassVar = {"leaf_size", "metric"}
    measures_distances = is_projected = counts_votes = predicts_slowly = True
    choices = 4


class Network(Family):
    marks: ClassVar = {"hidden_layer_sizes"}
    has_loss_setting = is_projected = predicts_likeliest = True
    time_power, choices, is_smooth = 1, 25, True


class Linear(Family):
    marks: ClassVar = {"fit_intercept"}
    has_loss_setting = True
    time_power, choices = 2, 4


class Tree(Family):
    marks: ClassVar = {"min_samples_leaf", "splitter"}
    has_loss_setting = counts_votes = predicts_likeliest = True
    time_power, teacher_detail = 1.3, 2


class Forest(Tree):
    marks: ClassVar = {"min_samples_leaf", "bootstrap"}
    choices = 30

    def has_close_student(self, targets: np.ndarray) -> bool:
        return True

    def cheap_settings(self) -> Parameters:
        trees = min(self.parameters["n_estimators"], COPIED_FOREST_TREES)
        return {"n_estimators": trees, "oob_score": False}

    def student_trees(self, classes: int) -> Settings:
        """A mean of trees falls short of its rows' extremes, as a booster that ends early does."""
        return Settings(20 * _halvings(classes), 0.17, 31, 1.0, 5, drawn_rows=MOST_DRAWN)


class Booster(Family):
    marks: ClassVar = {"learning_rate", "max_depth"}
    has_loss_setting = predicts_likeliest = True
    time_power, choices, most_rounds, pull, tuning_fits = 1, 150, 28, 0.5, 1

    def trial_settings(self, threads: int) -> Parameters:
        # Boosters take all cores unless told otherwise, whatever OpenMP's limit is.
        return dict.fromkeys(THREAD_PARAMETERS & self.parameters.keys(), threads)

    def cheap_settings(self) -> Parameters:
        """Fewer trees at a higher rate, so that they get as far. A forest's rate stays 1."""
        if (trees := count_trees(self.parameters)) <= STUDENT_TREES:
            return {}
        rate = setting(self.parameters, RATE, COPIED_RATE)
        rate = max(min(rate * trees / STUDENT_TREES, COPIED_RATE), rate)
        return with_fewer_trees(self.parameters, STUDENT_TREES, rate)

    def student_trees(self, classes: int) -> Settings:
        """Few trees that get as far as the user's many, and are like them."""
        trees = count_trees(self.parameters)
        few = round(np.clip(STUDENT_TREE_SHARE * trees, STUDENT_TREES, MOST_STUDENT_TREES))
        return Settings(
            trees=few * _halvings(classes),
            rate=min(self._positive(RATE, USUAL_RATE) * trees / few, MOST_STUDENT_RATE),
            leaves=self.leaves,
            penalty=max(float(self._positive(PENALTY, 1)), 1.0),
            least_rows=max(int(self._positive(LEAF_ROWS, 1)), USUAL_LEAF_ROWS),
            drawn_rows=max(MOST_DRAWN, DRAWN_PER_LEAF * self.leaves),
            column_share=min(float(self._positive(COLUMN_SHARE, 1)), 1.0),
        )

    @property
    def leaves(self) -> int:
        depth = self._positive(DEPTH, 0 if self._positive(LEAVES, 0) else USUAL_DEPTH)
        most = min(2**depth, MOST_STUDENT_LEAVES) if depth else MOST_STUDENT_LEAVES
        return int(np.clip(self._positive(LEAVES, most), 2, most))

    def _positive(self, names: Sequence[str], default: float) -> Any:
        value = setting(self.parameters, names, default)
        return value if isinstance(value, Real) and float(value) > 0 else default


class LightGBM(Booster):
    marks: ClassVar = {"boosting_type", "subsample_for_bin"}
    library = "lightgbm"

    def trial_settings(self, threads: int) -> Parameters:
        # It would otherwise time two ways to build histograms, and take the faster.
        fixed = {"force_col_wise": not self.parameters.get("force_row_wise"), "verbosity": -1}
        return {**super().trial_settings(threads), **fixed}


class XGBoost(Booster):
    marks: ClassVar = {"booster", "max_cat_to_onehot"}
    library, needs_codes = "xgboost", True


class CatBoost(Booster):
    marks: ClassVar = {"allow_writing_files"}
    library = "catboost"

    def trial_settings(self, threads: int) -> Parameters:
        writes = bool(self.parameters["allow_writing_files"])
        return {**super().trial_settings(threads), "allow_writing_files": writes}


# The first that matches counts.
FAMILIES = (
    *(GaussianProcess, Kernel, RadiusNeighbours, Neighbours, Network, Linear, Forest, Tree),
    *(LightGBM, XGBoost, CatBoost, Booster, Family),
)


def own_family(estimator: Any) -> Family:
    parameters = parameters_of(estimator)
    return next(family for family in FAMILIES if family.marks <= parameters.keys())(parameters)


def family_of(estimator: Any) -> Family:
    """Of the model within any pipeline, search or other wrapper."""
    return own_family(innermost(estimator))


def _halvings(classes: int) -> int:
    """A tree tells apart two halves of the classes, so many classes need more trees."""
    return max(round(math.log2(classes)) - 1, 2) if classes > 2 else 1
