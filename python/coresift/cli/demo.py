"""`coresift demo`: the main job on two tables that scikit-learn ships."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes, load_digits
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import f1_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from coresift.selectors.base import Selector
from coresift.selectors.evocore import EvoCore
from coresift.selectors.random_sample import RandomSample
from coresift.selectors.smits import SMITS

RANDOM_SAMPLES = 20


def run(options: Namespace) -> None:
    print("Handwritten digits: weighted F1 of ridge on unseen rows (higher is better)", flush=True)
    _show(load_digits(), EvoCore(keep=50, random_state=0, verbose=True))
    print("Diabetes progression: RMSE of ridge on unseen rows (lower is better)", flush=True)
    _show(load_diabetes(), SMITS(keep=0.5, random_state=0))
    print("On your own table: coresift select TABLE.csv --target COLUMN -o kept.csv")


def _show(table: Any, selector: Selector) -> None:
    X, X_test, y, y_test = train_test_split(table.data, table.target, random_state=0)
    kept = selector.fit(X, y).sample_indices_
    has_classes = selector.task_ == "classification"

    def score(rows: Any) -> float:
        model = make_pipeline(StandardScaler(), RidgeClassifier() if has_classes else Ridge())
        predicted = model.fit(X[rows], y[rows]).predict(X_test)
        if has_classes:
            return f1_score(y_test, predicted, average="weighted")
        return root_mean_squared_error(y_test, predicted)

    random = [
        score(RandomSample(keep=len(kept), random_state=seed).fit(X, y).sample_indices_)
        for seed in range(RANDOM_SAMPLES)
    ]
    print(f"  {'whole table':<14}{len(X):>5} rows {score(slice(None)):8.3f}")
    print(f"  {type(selector).__name__:<14}{len(kept):>5} rows {score(kept):8.3f}")
    print(f"  {'random':<14}{len(kept):>5} rows {np.mean(random):8.3f} ± {np.std(random):.3f}\n")
