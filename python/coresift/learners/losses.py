"""What a regressor makes small, read from its class and parameters as its library defines them."""

from typing import Any, NamedTuple

import numpy as np
from sklearn import linear_model, metrics
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor

from coresift.learners.kinds import layers_of, own_kind, parameters_of, setting


class Loss(NamedTuple):
    name: str = "squared"
    """Or quantile, huber, tweedie, rank or unknown."""
    parameter: float = 0
    """The quantile, Huber's reach in the target's units or 0 if relative, or Tweedie's power."""

    def __str__(self) -> str:
        return SPECIAL_NAMES.get(self, self.name + f":{self.parameter:g}" * bool(self.parameter))

    @property
    def scoring(self) -> Any:
        """The metric that goes with it."""
        if self.name == "quantile" and self != ABSOLUTE:
            return metrics.make_scorer(
                metrics.mean_pinball_loss, greater_is_better=False, alpha=self.parameter
            )
        if self.name == "tweedie" and self not in SPECIAL_NAMES:
            return metrics.make_scorer(
                metrics.mean_tweedie_deviance, greater_is_better=False, power=self.parameter
            )
        if self.name == "tweedie":
            return f"neg_mean_{self}_deviance"
        robust = dict.fromkeys(("quantile", "huber"), "neg_mean_absolute_error")
        return (robust | {"rank": "ndcg"}).get(self.name, "neg_root_mean_squared_error")


SQUARED, UNKNOWN, RANK = Loss(), Loss("unknown"), Loss("rank")
ABSOLUTE, POISSON, GAMMA = Loss("quantile", 0.5), Loss("tweedie", 1), Loss("tweedie", 2)
SPECIAL_NAMES = {ABSOLUTE: "absolute", POISSON: "poisson", GAMMA: "gamma"}
# Every library's names, in lower case and without XGBoost's prefix.
PLAIN_LOSSES = {
    **dict.fromkeys(
        [
            "squared",
            "squared_error",
            "squarederror",
            "regression",
            "regression_l2",
            "l2",
            "l2_root",
            "mse",
            "rmse",
            "linear",
            "mean_squared_error",
            "root_mean_squared_error",
            "multirmse",
            "friedman_mse",
            "logistic",
            "cross_entropy",
            "xentropy",
            "epsilon_insensitive",
            "squared_epsilon_insensitive",
        ],
        SQUARED,
    ),
    **dict.fromkeys(
        [
            "absolute",
            "absolute_error",
            "absoluteerror",
            "regression_l1",
            "l1",
            "mae",
            "mean_absolute_error",
        ],
        ABSOLUTE,
    ),
    "poisson": POISSON,
    "gamma": GAMMA,
}
# LightGBM's aliases win over `objective`.
OBJECTIVE = ("application", "app", "objective_type", "loss", "loss_function", "objective")


def loss_of(estimator: Any) -> Loss:
    """Through pipelines and searches. A classifier's counts as squared."""
    *wrappers, model = layers_of(estimator)
    if is_ranker(model):
        return RANK
    if not hasattr(model, "__sklearn_tags__") or is_classifier(model):
        return SQUARED
    loss = _own_loss(model, parameters_of(model))
    # Of these losses, only a quantile survives a change of the target's scale.
    is_rescaled = any(isinstance(wrapper, TransformedTargetRegressor) for wrapper in wrappers)
    return SQUARED if is_rescaled and loss.name in ("huber", "tweedie") else loss


def is_ranker(estimator: Any) -> bool:
    model = layers_of(estimator)[-1]
    return any(
        kind.__name__ in ("LGBMRanker", "XGBRanker", "CatBoostRanker")
        for kind in type(model).__mro__
    )


def _own_loss(model: Any, parameters: dict[str, Any]) -> Loss:
    for kind, loss in {
        linear_model.PoissonRegressor: POISSON,
        linear_model.GammaRegressor: GAMMA,
        linear_model.HuberRegressor: Loss("huber"),
        linear_model.QuantileRegressor: Loss("quantile", parameters.get("quantile", 0)),
        linear_model.TweedieRegressor: Loss("tweedie", parameters.get("power", 0)),
    }.items():
        if isinstance(model, kind):
            return SQUARED if loss.name == "tweedie" and loss.parameter <= 0 else loss
    kind = own_kind(model)
    if kind.name not in ("boosting", "forest", "linear", "network"):
        return SQUARED
    if not isinstance(objective := setting(parameters, (*OBJECTIVE, "criterion"), "squared"), str):
        return UNKNOWN
    # CatBoost writes "Quantile:alpha=0.9".
    name, _, arguments = (
        objective.lower().removeprefix("reg:").removeprefix("count:").partition(":")
    )
    given = parameters | dict(pair.partition("=")[::2] for pair in arguments.split(";") if pair)
    if name in ("quantile", "quantileerror"):
        usual = 0.5 if kind.library == "catboost" else 0.9
        names = ("quantile_alpha",) if name == "quantileerror" else ("quantile", "alpha")
        quantiles = np.ravel(setting(given, names, usual))
        return Loss("quantile", float(quantiles[0])) if len(quantiles) == 1 else UNKNOWN
    if name in ("huber", "pseudohubererror"):
        names, usual = {
            "lightgbm": (("alpha",), 0.9),
            "xgboost": (("huber_slope",), 1),
            "catboost": (("delta",), 0),
        }.get(kind.library, (("epsilon",), 0))
        return Loss("huber", float(setting(given, names, usual)))
    if name == "tweedie":
        return Loss(name, float(setting(given, ("tweedie_variance_power", "variance_power"), 1.5)))
    return PLAIN_LOSSES.get(name, UNKNOWN)


def loss_scored_by(scoring: Any) -> Loss | None:
    """If it is a pinball loss or a deviance, by name or through `make_scorer`."""
    is_named = isinstance(scoring, str) and scoring in metrics.get_scorer_names()
    scorer = metrics.get_scorer(scoring) if is_named else scoring
    function, given = getattr(scorer, "_score_func", None), getattr(scorer, "_kwargs", {})
    if function in (metrics.mean_pinball_loss, metrics.d2_pinball_score):
        return Loss("quantile", given.get("alpha", 0.5))
    if function in (metrics.mean_tweedie_deviance, metrics.d2_tweedie_score):
        return Loss("tweedie", given["power"]) if given.get("power", 0) > 0 else None
    return {
        metrics.mean_absolute_error: ABSOLUTE,
        metrics.d2_absolute_error_score: ABSOLUTE,
        metrics.mean_poisson_deviance: POISSON,
        metrics.mean_gamma_deviance: GAMMA,
    }.get(function)


def parse_loss(text: str) -> Loss | None:
    """From "poisson", "quantile:0.9" and their like. None if it is none of them."""
    name, _, number = text.partition(":")
    if not number and name in ("squared", *SPECIAL_NAMES.values()):
        return PLAIN_LOSSES[name]
    usual, low, high = {
        "quantile": (np.nan, 0, 1),
        "huber": (1, 0, np.inf),
        "tweedie": (1.5, 1, 2),
    }.get(name, (0, 0, 0))
    try:
        return Loss(name, value) if low < (value := float(number or usual)) < high else None
    except ValueError:
        return None
