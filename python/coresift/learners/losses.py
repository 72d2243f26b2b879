"""What a regressor makes small, and what follows from that for scoring, teaching and correcting."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import brentq
from sklearn import metrics

from coresift.kernels.arguments import Floats
from coresift.kernels.boosting import Settings

# Huber's reach in standard deviations of the target: where the model finds its own, and the least.
RELATIVE_REACH, LEAST_REACH = 0.5, 0.02


@dataclass(frozen=True)
class Loss:
    """The squared error, and the base of the others. A classifier's counts as this one."""

    name: ClassVar[str] = "squared"
    has_log_link: ClassVar[bool] = False
    follows_mean: ClassVar[bool] = True
    """Whether a row with a large error is one that it has much to learn from."""
    predicts_mean: ClassVar[bool] = True
    is_imitated: ClassVar[bool] = True
    """Whether our own booster has it."""
    survives_rescaling: ClassVar[bool] = True
    """Whether it still holds if the model sees a function of the target."""

    def __str__(self) -> str:
        return self.name

    @property
    def scoring(self) -> Any:
        """The metric that goes with it."""
        return "neg_root_mean_squared_error"

    def check(self, targets: Floats) -> None:
        """Refuse targets on which no model with this loss can be trained."""

    def for_trees(self, spread: float) -> tuple[str, float]:
        """As our booster takes it, on a target that was divided by `spread`."""
        return "squared", 0

    def for_student(self, settings: Settings) -> Settings:
        return settings

    def centre(self, values: Floats, weights: Floats | None) -> Any:
        """The constant with the least loss, for each column."""
        return np.average(values, 0, weights)

    def pulls(self, misses: Floats) -> Floats:
        """How hard targets that are so far above it pull on a prediction."""
        return misses

    def gradients(self, targets: Floats, predicted: Floats) -> Floats:
        """On the link, up to a factor."""
        return predicted - targets

    def distance(self, teacher: Floats, student: Floats) -> Floats:
        """About how much loss the student has in excess of the teacher's."""
        return (teacher - student) ** 2

    def row_errors(self, targets: Floats, predicted: Floats) -> Floats:
        """In the target's units, as the verdict shows them."""
        return np.abs(targets - predicted)


@dataclass(frozen=True)
class Quantile(Loss):
    level: float
    follows_mean: ClassVar = False
    predicts_mean: ClassVar = False

    def __str__(self) -> str:
        return "absolute" if self.level == 0.5 else f"quantile:{self.level:g}"

    @property
    def scoring(self) -> Any:
        if self.level == 0.5:
            return "neg_mean_absolute_error"
        pinball = metrics.mean_pinball_loss
        return metrics.make_scorer(pinball, greater_is_better=False, alpha=self.level)

    def for_trees(self, spread: float) -> tuple[str, float]:
        return "pinball", self.level

    def for_student(self, settings: Settings) -> Settings:
        return settings._replace(trees=2 * settings.trees)

    def centre(self, values: Floats, weights: Floats | None) -> Any:
        return np.quantile(values, self.level, 0, weights=weights, method="inverted_cdf")

    def pulls(self, misses: Floats) -> Floats:
        return np.where(misses, self.level - (misses < 0), 0)

    def distance(self, teacher: Floats, student: Floats) -> Floats:
        return np.abs(teacher - student)

    def row_errors(self, targets: Floats, predicted: Floats) -> Floats:
        misses = targets - predicted
        return 2 * np.maximum(self.level * misses, (self.level - 1) * misses)


@dataclass(frozen=True)
class Quantiles(Loss):
    """Of one target. Predictions have a column for each level."""

    levels: tuple[float, ...]
    is_imitated: ClassVar = False
    predicts_mean: ClassVar = False

    def __str__(self) -> str:
        return "quantiles:" + ",".join(f"{level:g}" for level in self.levels)

    @property
    def scoring(self) -> Any:
        return metrics.make_scorer(mean_pinball_losses, greater_is_better=False, levels=self.levels)

    def centre(self, values: Floats, weights: Floats | None) -> Any:
        columns = np.broadcast_to(values.T, (len(self.levels), len(values)))
        pairs = zip(self.levels, columns, strict=True)
        return np.array([Quantile(level).centre(column, weights) for level, column in pairs])

    def pulls(self, misses: Floats) -> Floats:
        return np.where(misses, np.array(self.levels) - (misses < 0), 0)

    def row_errors(self, targets: Floats, predicted: Floats) -> Floats:
        misses = np.reshape(targets, (-1, 1)) - predicted
        return 2 * (self.pulls(misses) * misses).mean(axis=1)


def mean_pinball_losses(
    y: Any, predicted: Any, *, levels: tuple[float, ...], sample_weight: Any = None
) -> float:
    return float(np.average(Quantiles(levels).row_errors(y, predicted), weights=sample_weight) / 2)


@dataclass(frozen=True)
class Huber(Loss):
    reach: float = 0
    """In the target's units, or 0 if the model finds its own."""
    scoring: ClassVar = "neg_mean_absolute_error"
    survives_rescaling: ClassVar = False
    predicts_mean: ClassVar = False

    def __str__(self) -> str:
        return "huber" + f":{self.reach:g}" * bool(self.reach)

    def for_trees(self, spread: float) -> tuple[str, float]:
        return "huber", max(self.reach / spread or RELATIVE_REACH, LEAST_REACH)

    def centre(self, values: Floats, weights: Floats | None) -> Any:
        if not self.reach or values.ndim > 1 or not np.ptp(values):
            return ABSOLUTE.centre(values, weights)

        def pull(shift: float) -> float:
            return np.average(self.pulls(values - shift), weights=weights)

        return brentq(pull, values.min(), values.max())

    def pulls(self, misses: Floats) -> Floats:
        return misses.clip(-self.reach, self.reach) if self.reach else np.sign(misses)


@dataclass(frozen=True)
class Tweedie(Loss):
    power: float
    has_log_link: ClassVar = True
    follows_mean: ClassVar = False
    survives_rescaling: ClassVar = False

    def __str__(self) -> str:
        return {1.0: "poisson", 2.0: "gamma"}.get(self.power, f"tweedie:{self.power:g}")

    @property
    def scoring(self) -> Any:
        if self.power in (1, 2):
            return f"neg_mean_{self}_deviance"
        deviance = metrics.mean_tweedie_deviance
        return metrics.make_scorer(deviance, greater_is_better=False, power=self.power)

    def check(self, targets: Floats) -> None:
        if (least := targets.min()) < 0 or (least == 0 and self.power >= 2):
            needed = "above 0" if self.power >= 2 else "of at least 0"
            raise ValueError(f"the loss {self} needs targets {needed}, but one is {least:g}")

    def for_trees(self, spread: float) -> tuple[str, float]:
        return "tweedie", float(np.clip(self.power, 1, 2))

    def for_student(self, settings: Settings) -> Settings:
        # Long steps would learn the noise of small counts, and then choose rows against it.
        return settings._replace(trees=2 * settings.trees, rate=settings.rate / 2)

    def gradients(self, targets: Floats, predicted: Floats) -> Floats:
        return (predicted - targets) * np.maximum(predicted, 1e-6) ** (1 - self.power)

    def distance(self, teacher: Floats, student: Floats) -> Floats:
        return (teacher - student) ** 2 / np.maximum((teacher + student) / 2, 1e-6) ** self.power


class Rank(Loss):
    name, scoring = "rank", "ndcg"
    is_imitated = predicts_mean = False


class Unknown(Loss):
    name, is_imitated = "unknown", False


SQUARED, UNKNOWN, RANK = Loss(), Unknown(), Rank()
ABSOLUTE, POISSON, GAMMA = Quantile(0.5), Tweedie(1), Tweedie(2)
