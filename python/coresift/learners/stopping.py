"""Reading and changing when a booster stops: sooner in a cheap trial, and never in a last fit."""

from copy import deepcopy
from itertools import filterfalse, product
from typing import Any

from sklearn.pipeline import Pipeline

from coresift.learners.families import Booster, own_family
from coresift.learners.fitting import (
    STOPPING,
    Examples,
    fit_copy,
    has_stopping_rows,
    is_stopping_callback,
    last_step,
)
from coresift.learners.parameters import RATE, parameters_of, setting, with_fewer_trees

LEAST_ROUNDS = 3


class Stopping:
    """Of a model's last step. It changes the model and the parameters of its `fit` in place."""

    def __init__(self, model: Any, params: dict[str, Any]) -> None:
        self._model, self._params = model, params
        self._booster, self._prefix = last_step(model)
        self._own, self._family = parameters_of(self._booster), own_family(self._booster)
        # A callback holds state, so fits cannot share one.
        if given := params.get(name := f"{self._prefix}callbacks"):
            params[name] = [deepcopy(own) if is_stopping_callback(own) else own for own in given]
        callbacks = params.get(name) or self._own.get("callbacks") or ()
        self._callbacks = list(filter(is_stopping_callback, callbacks))
        is_set = bool(self._callbacks or setting(self._own, STOPPING, 0))
        # On rows of the user's own, it stops as it would without us.
        is_booster = isinstance(self._family, Booster)
        self.is_ours = is_booster and is_set and not has_stopping_rows(params)

    def hasten(self, share: float) -> None:
        """With this share of the trees, it waits that much less."""
        for name in STOPPING:
            if share < 1 and type(rounds := self._own.get(name)) is int and rounds > LEAST_ROUNDS:
                self._booster.set_params(**{name: max(round(share * rounds), LEAST_ROUNDS)})
        for callback, name in product(self._callbacks, ("rounds", "stopping_rounds")):
            if (rounds := getattr(callback, name, 0)) > LEAST_ROUNDS:
                setattr(callback, name, max(round(share * rounds), LEAST_ROUNDS))

    def fit(self, training: Examples, held: Examples, may_repeat: bool) -> Any:
        """scikit-learn's boosters hold out rows themselves, and so may CatBoost."""
        return fit_copy(self._model, training, held, may_repeat)

    def found(self, fitted: Any) -> tuple[int, float | None]:
        """The trees that it predicts with, and CatBoost's rate, which may follow from its trees."""
        while not isinstance(fitted, type(self._booster)):
            fitted = fitted[-1] if isinstance(fitted, Pipeline) else fitted.estimator_
        if self._family.library == "xgboost":
            return fitted.best_iteration + 1, None
        if self._family.library == "catboost":
            return fitted.tree_count_, fitted.learning_rate_
        counts = (
            getattr(fitted, name, 0) for name in ("best_iteration_", "n_estimators_", "n_iter_")
        )
        return next(filter(None, counts)), None

    def fix(self, trees: int, rate: float | None) -> None:
        """Grow just so many trees, and hold out no rows."""
        own, name = self._own, f"{self._prefix}callbacks"
        changes = dict(with_fewer_trees(own, trees, setting(own, RATE, rate)))
        if "early_stopping" in own and not self._family.library:
            changes["early_stopping"] = False
        else:
            stops = (*STOPPING, "eval_fraction", "use_best_model")
            changes |= {name: None for name in stops if own.get(name)}
        if own.get("callbacks"):
            changes["callbacks"] = list(filterfalse(is_stopping_callback, own["callbacks"]))
        if self._params.get(name):
            self._params[name] = list(filterfalse(is_stopping_callback, self._params[name]))
        self._booster.set_params(**changes)
