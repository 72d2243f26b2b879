"""`AutoSelector` and `Representatives` beside a random sample, under other people's models."""

import warnings
from collections import Counter
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

import common
from common import Fold, header, row
from coresift import AutoSelector, RandomSample, Representatives
from coresift.learners.models import make_model

# The first four of each were used in development, outside the first split's test rows.
TABLES = {
    "regression": (
        "concrete",
        "airfoil",
        "wineRed",
        "towerData",
        "energyCooling",
        "yacht",
        "ccn",
        "wineWhite",
        "parkinsons",
    ),
    "classification": (
        "kr-vs-kp",
        "letter",
        "jm1",
        "electricity",
        "credit-g",
        "gas-drift",
        "mozilla4",
        "covertype",
    ),
}
DEVELOPED = 4
KEEP = {"regression": 0.1, "classification": 0.05}
MODELS = {
    "boosting": (
        HistGradientBoostingRegressor(min_samples_leaf=5),
        HistGradientBoostingClassifier(min_samples_leaf=5),
    ),
    "svm": (SVR(C=10), SVC(C=10)),
    "knn": (KNeighborsRegressor(3), KNeighborsClassifier(1)),
}
TRAINING_ROWS, TEST_ROWS, RANDOM_SAMPLES = 10_000, 5000, 5


def task_of(name: str) -> str:
    return "regression" if name in TABLES["regression"] else "classification"


def split(name: str, seed: int, most: int = TRAINING_ROWS) -> Fold:
    """A random quarter is for testing. Both parts are capped, and standardised."""
    table = common.dataset(name)
    order = np.random.default_rng(seed).permutation(len(table.y))
    test, train = order[: len(order) // 4][:TEST_ROWS], order[len(order) // 4 :][:most]
    scaler = StandardScaler().fit(table.X[train])
    return (
        scaler.transform(table.X[train]),
        table.y[train],
        scaler.transform(table.X[test]),
        table.y[test],
    )


def ratios_of(name: str, kind: str) -> tuple[float, float]:
    warnings.simplefilter("ignore")
    task, errors = task_of(name), []
    model = MODELS[kind][task == "classification"]
    shared = {"keep": KEEP[task], "task": task}
    for seed in range(3):
        fold = split(name, seed)
        samples = 2 if fold[0].shape[1] > 500 and kind == "boosting" else RANDOM_SAMPLES
        selectors = [
            AutoSelector(model, random_state=seed, **shared),
            Representatives(random_state=seed, **shared),
        ]
        selectors += [RandomSample(random_state=n, **shared) for n in range(samples)]
        auto, representatives, *random = (
            common.error(model, fold, selector.fit(*fold[:2]).sample_indices_)
            for selector in selectors
        )
        errors.append([auto, representatives, np.mean(random)])
        if len(fold[0]) > 2500:
            break
    auto, representatives, random = np.mean(errors, axis=0)
    return auto / random, representatives / random


def accuracy(*tables: str) -> None:
    """Test error as a share of a random sample's. Small tables are split three times."""
    for task, names in TABLES.items():
        names = [name for name in names if name in (tables or names)]
        header(
            f"{task}, keeping {KEEP[task]:.0%}",
            *(f"{method}, {kind}" for method in ("auto", "representatives") for kind in MODELS),
        )
        results = Parallel(-1, return_as="generator", batch_size=1)(
            delayed(ratios_of)(name, kind) for name in names for kind in MODELS
        )
        ratios = []
        for name in names:
            ratios.append(np.transpose([next(results) for _ in MODELS]))
            is_new = name in TABLES[task][DEVELOPED:]
            row(name + " †" * (not is_new), *(f"{ratio:.2f}" for ratio in ratios[-1].ravel()))
        unseen = [
            part
            for part, name in zip(ratios, names, strict=True)
            if name in TABLES[task][DEVELOPED:]
        ]
        for label, part in (("geometric mean", ratios), ("without †", unseen)):
            if part:
                row(
                    label,
                    *(
                        cell
                        for method in gmean(part, axis=(0, 2))
                        for cell in (f"**{method:.3f}**", "", "")
                    ),
                )


def seconds(*tables: str) -> None:
    """The default fit at 10,000 rows, on all cores."""
    header("table", "features", "classes", *MODELS)
    for name in tables or ("electricity", "covertype", "letter", "mnist_784"):
        X, y, _, _ = split(name, 0)
        fits = (AutoSelector(model, keep=0.05, random_state=0) for _, model in MODELS.values())
        row(
            name,
            X.shape[1],
            len(set(y)),
            *(f"{common.measured(partial(fit.fit, X, y))[1]:.0f}" for fit in fits),
        )


def million() -> None:
    """`Representatives` on large tables."""
    header("table", "kept", "seconds")
    X = np.random.default_rng(0).normal(size=(1_000_000, 10))
    tables = {
        "1,000,000 Gaussian rows of 10 features": (X, X[:, 0] * X[:, 1]),
        "covertype": common.classification("covertype"),
    }
    for label, table in tables.items():
        row(
            label,
            "10%",
            f"{common.measured(partial(Representatives(random_state=0).fit, *table))[1]:.0f}",
        )


def transfer() -> None:
    """Rows chosen under one of our models, and used by another, on the development tables."""
    kinds, tables = (
        ("forest", "knn", "ridge", "svm"),
        [name for names in TABLES.values() for name in names[:DEVELOPED]],
    )

    def ratios(name: str) -> np.ndarray:
        task, fold = task_of(name), split(name, 0, 2500)
        shared = {"keep": KEEP[task], "task": task}
        chosen = [
            AutoSelector(make_model(kind, task), random_state=0, **shared).fit(*fold[:2])
            for kind in kinds
        ]
        chosen += [RandomSample(random_state=n, **shared).fit(*fold[:2]) for n in range(3)]
        errors = np.array(
            [
                [
                    common.error(pair[task == "classification"], fold, selector.sample_indices_)
                    for pair in MODELS.values()
                ]
                for selector in chosen
            ]
        )
        return errors[: len(kinds)] / errors[len(kinds) :].mean(axis=0)

    header("chosen under", *(f"used by {kind}" for kind in MODELS))
    for kind, means in zip(kinds, gmean(Parallel(-1)(map(delayed(ratios), tables))), strict=True):
        row(kind, *(f"{mean:.2f}" for mean in means))


def winners() -> None:
    """How often each candidate wins the race on these tables."""
    header("model", "wins")
    for kind, models in MODELS.items():
        wins = Counter[str]()
        for task, names in TABLES.items():
            selector = AutoSelector(
                models[task == "classification"], keep=KEEP[task], random_state=0
            )
            fits = (selector.fit(*split(name, 0, 2500)[:2]) for name in names)
            wins.update(type(fit.best_selector_).__name__ for fit in fits)
        row(kind, ", ".join(f"{name} {count}" for name, count in wins.most_common()))


if __name__ == "__main__":
    common.run_sections(accuracy, seconds, million, transfer, winners)
