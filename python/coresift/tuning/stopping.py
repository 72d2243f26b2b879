"""Boosters that stop early: on a trial's validation rows, and in the last fit not at all."""

import copy
from itertools import filterfalse, product
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from coresift.learners.estimators import transformers_of
from coresift.learners.families import Booster, own_family
from coresift.learners.fitting import STOPPING, Examples
from coresift.learners.loss_names import is_ranker
from coresift.learners.parameters import RATE, parameters_of, setting, with_fewer_trees
from coresift.support.extras import require

LEAST_ROUNDS, ROWS_TO_STOP_ON = 3, ("eval_set", "eval_X", "X_val")
# What goes with the training rows, and its name for the rows to stop on.
EVALUATED = {
    "lightgbm": {"sample_weight": "eval_sample_weight", "init_score": "eval_init_score"},
    "xgboost": {"sample_weight": "sample_weight_eval_set", "base_margin": "base_margin_eval_set"},
    "catboost": {"sample_weight": "weight", "baseline": "baseline"},
}


class Stopping:
    """Of a model's last step. It changes the model and the parameters of its `fit` in place."""

    def __init__(self, model: Any, params: dict[str, Any]) -> None:
        self._pipelines, self._params, prefix = [], params, ""
        while isinstance(model, Pipeline):
            self._pipelines.append(model)
            model, prefix = model[-1], f"{prefix}{model.steps[-1][0]}__"
        self._prefix = prefix = "" if get_config()["enable_metadata_routing"] else prefix
        self._booster, self._own, self._family = model, parameters_of(model), own_family(model)
        # A callback holds state, so fits cannot share one.
        if callbacks := params.get(f"{prefix}callbacks"):
            callbacks = [copy.deepcopy(own) if _stops(own) else own for own in callbacks]
            params[f"{prefix}callbacks"] = callbacks
        self._callbacks = list(filter(_stops, callbacks or self._own.get("callbacks") or ()))
        is_set = isinstance(self._family, Booster) and (
            self._callbacks or setting(self._own, STOPPING, 0)
        )
        has_rows = any(params.get(prefix + name) is not None for name in ROWS_TO_STOP_ON)
        # On rows of the user's own, it stops as it would without us.
        self.is_ours = bool(is_set and not has_rows)

    def hasten(self, share: float) -> None:
        """With this share of the trees, it waits that much less."""
        for name in STOPPING:
            if share < 1 and type(rounds := self._own.get(name)) is int and rounds > LEAST_ROUNDS:
                self._booster.set_params(**{name: max(round(share * rounds), LEAST_ROUNDS)})
        for callback, name in product(self._callbacks, ("rounds", "stopping_rounds")):
            if (rounds := getattr(callback, name, 0)) > LEAST_ROUNDS:
                setattr(callback, name, max(round(share * rounds), LEAST_ROUNDS))

    def watch(self, training: Examples, held: Examples) -> None:
        """scikit-learn's boosters hold out rows themselves, and so may CatBoost."""
        if not (library := self._family.library) or self._own.get("eval_fraction"):
            return
        held = held if held.groups is None else held.take(np.argsort(held.groups, kind="stable"))
        X, held_X, names = training.X, held.X, EVALUATED[library]
        for steps in filter(None, map(transformers_of, self._pipelines)):
            X, held_X = steps.fit_transform(X, training.y), steps.transform(held_X)
        given = {names[own]: held.params.get(self._prefix + own) for own in names}
        given = {name: value for name, value in given.items() if value is not None}
        if is_ranker(self._booster) and held.groups is not None:
            _, starts, sizes = np.unique(held.groups, return_index=True, return_counts=True)
            given |= {"group_id": held.groups} if library == "catboost" else {"eval_group": sizes}
            if (weights := given.get("sample_weight_eval_set")) is not None:
                given["sample_weight_eval_set"] = np.add.reduceat(weights, starts) / sizes
        if library == "catboost":
            for name in ("cat_features", "text_features", "embedding_features"):
                given[name] = self._params.get(self._prefix + name, self._own[name])
            extra = {"eval_set": require(library, library).Pool(held_X, held.y, **given)}
        else:
            # LightGBM would rather have `eval_y`, but does not turn those labels into its codes.
            extra = {name: [own] for name, own in (given | {"eval_set": (held_X, held.y)}).items()}
        if self._pipelines and not self._prefix:
            self._booster.set_fit_request(**dict.fromkeys(extra, True))
        self._params |= {self._prefix + name: value for name, value in extra.items()}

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
            changes["callbacks"] = list(filterfalse(_stops, own["callbacks"]))
        if self._params.get(name):
            self._params[name] = list(filterfalse(_stops, self._params[name]))
        self._booster.set_params(**changes)


def _stops(callback: Any) -> bool:
    return any("EarlyStopping" in kind.__name__ for kind in type(callback).__mro__)
