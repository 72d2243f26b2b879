"""Operon, the peer of `FormulaRegressor`. Its runs take minutes, so each is stored as it ends."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import common
import physics

STORE = Path(__file__).parent / "stored" / "operon.json"
SYMBOLS = "add,sub,mul,aq,tanh,constant,variable"
PHYSICS_SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,constant,variable"
EVALUATIONS = 1_000_000
# Operon's own count for formulas of about 30 nodes by ours.
SHORT_LENGTH = 14

Run = dict[str, Any]


def stored() -> dict[str, Run]:
    return json.loads(STORE.read_text())


def store(key: str, work: Callable[[], Run]) -> Run:
    if key not in stored():
        run = work()
        STORE.write_text(json.dumps(stored() | {key: run}, indent=1, sort_keys=True) + "\n")
    return stored()[key]


def fitted(X: np.ndarray, y: np.ndarray, **settings: Any) -> tuple[Any, Run]:
    from pyoperon.sklearn import SymbolicRegressor

    settings = {"allowed_symbols": SYMBOLS, "optimizer_iterations": 5, "random_state": 0} | settings
    start = time.process_time()
    model = SymbolicRegressor(**settings).fit(np.asfortranarray(X), y)
    seconds = time.process_time() - start
    # A weighted variable prints as three nodes. An analytic quotient prints as six, but counts
    # as one here, which leaves our own formulas less room.
    nodes = sum(3 if node.IsVariable and node.Value != 1 else 1 for node in model.model_.Nodes)
    text = model.get_model_string(model.model_, 6)
    return model, {"seconds": round(seconds, 2), "nodes": nodes, "formula": text}


def on_table(name: str, **settings: int) -> Run:
    """One thread on fold 0."""
    X, y, X_test, y_test = common.regression_fold(name, 0)
    model, run = fitted(X, y, **settings)
    return run | {"rmse": float(np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2)))}


def on_law(name: str, evaluations: int) -> Run:
    X, y = physics.sample(name, seed=0)
    model, run = fitted(X, y, allowed_symbols=PHYSICS_SYMBOLS, max_evaluations=evaluations)
    # Operon computes in float32, so a right formula misses by about 1e-7.
    return run | {"is_exact": physics.miss(model, name) < 1e-5}
