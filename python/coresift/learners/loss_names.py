"""What each library calls a loss: in an estimator's settings, in a scorer, and in our own names."""

import re
from dataclasses import astuple
from typing import Any

import numpy as np
from sklearn import linear_model, metrics
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from coresift.learners.families import own_family
from coresift.learners.losses import (
    ABSOLUTE,
    GAMMA,
    POISSON,
    RANK,
    SQUARED,
    UNKNOWN,
    Huber,
    Loss,
    Quantile,
    Quantiles,
    Tweedie,
    mean_pinball_losses,
)
from coresift.learners.parameters import innermost, layers_of, parameters_of, setting

# Every library's names, in lower case and without XGBoost's prefix.
SQUARED_NAMES = r"""
    squared(_?error)? | regression(_l2)? | l2(_root)? | (r|multir|friedman_)?mse | linear | logistic
    | (root_)?mean_squared_error | cross_entropy | xentropy | (squared_)?epsilon_insensitive
"""
ABSOLUTE_NAMES = r"absolute(_?error)? | (regression_)?l1 | mae | mean_absolute_error"
PLAIN_LOSSES = {"squared": SQUARED, "absolute": ABSOLUTE, "poisson": POISSON, "gamma": GAMMA}
# LightGBM's aliases win over `objective`, and that wins over CatBoost's `loss_function`.
OBJECTIVE = ("application", "app", "objective_type", "loss", "objective", "loss_function")
# Each ready-made booster's setting for its loss, and in that order, their names for each loss and
# for its number.
LOSS_SETTINGS = {
    "boosting": "loss",
    "lightgbm": "objective",
    "xgboost": "objective",
    "catboost": "loss_function",
}
LOSS_NAMES = {
    "absolute": ("absolute_error", "l1", "reg:absoluteerror", "MAE"),
    "poisson": ("poisson", "poisson", "count:poisson", "Poisson"),
    "gamma": ("gamma", "gamma", "reg:gamma", ""),
    "quantile": ("quantile", "quantile", "reg:quantileerror", "Quantile"),
    "huber": ("", "huber", "reg:pseudohubererror", "Huber"),
    "tweedie": ("", "tweedie", "reg:tweedie", "Tweedie"),
}
NUMBER_NAMES = {
    "quantile": ("quantile", "alpha", "quantile_alpha", "alpha"),
    "huber": ("", "alpha", "huber_slope", "delta"),
    "tweedie": ("", "tweedie_variance_power", "tweedie_variance_power", "variance_power"),
}


def loss_settings(model: str, loss: Loss) -> dict[str, Any]:
    """Those that give this loss to the ready-made model of that name."""
    kind, [number] = str(loss).partition(":")[0], astuple(loss)
    names = {own: name for own, name in zip(LOSS_SETTINGS, LOSS_NAMES[kind], strict=True) if name}
    if model not in names:
        raise ValueError(f"{model} has no loss {loss}; these models have: {', '.join(names)}")
    if kind not in NUMBER_NAMES:
        return {LOSS_SETTINGS[model]: names[model]}
    parameter = NUMBER_NAMES[kind][list(LOSS_SETTINGS).index(model)]
    if model == "catboost":
        return {LOSS_SETTINGS[model]: f"{names[model]}:{parameter}={number}"}
    return {LOSS_SETTINGS[model]: names[model], parameter: number}


def loss_of(estimator: Any) -> Loss:
    """Through pipelines and searches. A classifier's counts as squared."""
    *wrappers, model = layers_of(estimator)
    if is_ranker(model):
        return RANK
    if not hasattr(model, "__sklearn_tags__") or is_classifier(model):
        return SQUARED
    loss = _own_loss(model, parameters_of(model))
    is_rescaled = any(isinstance(wrapper, TransformedTargetRegressor) for wrapper in wrappers)
    return SQUARED if is_rescaled and not loss.survives_rescaling else loss


def wanted_loss(estimator: Any, scoring: Any) -> Loss:
    """The estimator's, unless that is the usual or an unknown one, and the metric names another."""
    loss = loss_of(estimator)
    return (loss_scored_by(scoring) or loss) if loss in (SQUARED, UNKNOWN) else loss


def has_known_centre(estimator: Any, scoring: Any) -> bool:
    """Whether its loss tells where its predictions should lie, on the target's own scale."""
    linear = StandardScaler | MinMaxScaler | MaxAbsScaler | RobustScaler
    return wanted_loss(estimator, scoring) not in (UNKNOWN, RANK) and all(
        isinstance(layer.transformer, linear)
        for layer in layers_of(estimator)
        if isinstance(layer, TransformedTargetRegressor)
    )


def is_ranker(estimator: Any) -> bool:
    kinds = type(innermost(estimator)).__mro__
    return any(kind.__name__ in ("LGBMRanker", "XGBRanker", "CatBoostRanker") for kind in kinds)


def _own_loss(model: Any, parameters: dict[str, Any]) -> Loss:
    for kind, loss in {
        linear_model.PoissonRegressor: POISSON,
        linear_model.GammaRegressor: GAMMA,
        linear_model.HuberRegressor: Huber(),
        linear_model.QuantileRegressor: Quantile(parameters.get("quantile", 0)),
        linear_model.TweedieRegressor: Tweedie(parameters.get("power", 0)),
    }.items():
        if isinstance(model, kind):
            return SQUARED if isinstance(loss, Tweedie) and loss.power <= 0 else loss
    if not (family := own_family(model)).has_loss_setting:
        return SQUARED
    if not isinstance(objective := setting(parameters, (*OBJECTIVE, "criterion"), "squared"), str):
        return UNKNOWN
    # CatBoost writes "Quantile:alpha=0.9".
    name, _, arguments = re.sub("^(reg|count):", "", objective.lower()).partition(":")
    given = parameters | dict(pair.partition("=")[::2] for pair in arguments.split(";") if pair)
    if name in ("quantile", "quantileerror", "multiquantile"):
        usual = 0.5 if family.library == "catboost" else 0.9
        aliases = ("quantile_alpha",) if name == "quantileerror" else ("quantile", "alpha")
        levels = setting(given, aliases, usual)
        levels = levels.split(",") if isinstance(levels, str) else np.ravel(levels)
        first, *rest = map(float, levels)
        return Quantiles((first, *rest)) if rest else Quantile(first)
    if name in ("huber", "pseudohubererror"):
        aliases, usual = {
            "lightgbm": (("alpha",), 0.9),
            "xgboost": (("huber_slope",), 1),
            "catboost": (("delta",), 0),
        }.get(family.library, (("epsilon",), 0))
        return Huber(float(setting(given, aliases, usual)))
    if name == "tweedie":
        return Tweedie(float(setting(given, ("tweedie_variance_power", "variance_power"), 1.5)))
    for names, loss in ((SQUARED_NAMES, SQUARED), (ABSOLUTE_NAMES, ABSOLUTE)):
        if re.fullmatch(names, name, re.VERBOSE):
            return loss
    return PLAIN_LOSSES.get(name, UNKNOWN)


def as_scorer(scoring: Any) -> Any:
    """scikit-learn's scorer of that name, or else `scoring` itself."""
    is_named = isinstance(scoring, str) and scoring in metrics.get_scorer_names()
    return metrics.get_scorer(scoring) if is_named else scoring


def loss_scored_by(scoring: Any) -> Loss | None:
    """If it is a pinball loss or a deviance, by name or through `make_scorer`."""
    scorer = as_scorer(scoring)
    function, given = getattr(scorer, "_score_func", None), getattr(scorer, "_kwargs", {})
    if function in (metrics.mean_pinball_loss, metrics.d2_pinball_score):
        return Quantile(given.get("alpha", 0.5))
    if function is mean_pinball_losses:
        return Quantiles(given["levels"])
    if function in (metrics.mean_tweedie_deviance, metrics.d2_tweedie_score):
        return Tweedie(given["power"]) if given.get("power", 0) > 0 else None
    return {
        metrics.mean_absolute_error: ABSOLUTE,
        metrics.d2_absolute_error_score: ABSOLUTE,
        metrics.mean_poisson_deviance: POISSON,
        metrics.mean_gamma_deviance: GAMMA,
    }.get(function)


def parse_loss(text: str) -> Loss | None:
    """From "poisson", "quantile:0.9" and their like. None if it is none of them."""
    name, _, number = text.partition(":")
    if not number and name in PLAIN_LOSSES:
        return PLAIN_LOSSES[name]
    try:
        kind, usual, low, high = {
            "quantile": (Quantile, np.nan, 0, 1),
            "huber": (Huber, 1, 0, np.inf),
            "tweedie": (Tweedie, 1.5, 1, 2),
        }[name]
        return kind(value) if low < (value := float(number or usual)) < high else None
    except (KeyError, ValueError):
        return None
