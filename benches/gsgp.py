"""GSGP's accuracy beside its paper and boosting, and what a fitted model costs."""

import pickle

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error

import common
from common import Fold, header, row
from coresift import GSGPRegressor

# Median test RMSE with nothing removed, from the paper's table II.
PUBLISHED = {
    **{"airfoil": 27.083, "ccn": 0.139, "ccun": 382.0, "concrete": 6.871},
    **{"energyCooling": 2.422, "energyHeating": 1.913, "parkinsons": 9.805, "ppb": 29.697},
    **{"towerData": 33.799, "wineRed": 0.629, "wineWhite": 0.719, "yacht": 6.251},
    **{"keijzer-6": 0.454, "keijzer-7": 0.025, "vladislavleva-1": 0.061},
}
RUNS = 10


def fold_of(name: str, run: int) -> Fold:
    if name == "keijzer-6":
        X, y = np.arange(1.0, 121)[:, None], np.cumsum(1 / np.arange(1, 121))
        return X[:50], y[:50], X, y
    if name == "keijzer-7":
        train, test = np.arange(1.0, 101), np.linspace(1, 100, 991)
        return train[:, None], np.log(train), test[:, None], np.log(test)
    if name == "vladislavleva-1":
        X = np.random.default_rng(run % 5).uniform(0.3, 4, (100, 2))
        grid = np.stack(np.meshgrid(*[np.linspace(-0.2, 4.2, 45)] * 2), axis=-1).reshape(-1, 2)
        y, y_grid = (np.exp(-((a - 1) ** 2)) / (1.2 + (b - 2.5) ** 2) for a, b in (X.T, grid.T))
        return X, y, grid, y_grid
    return common.regression_fold(name, run % 5)


def accuracy(*tables: str) -> None:
    """Median test RMSE of ten runs, two on each of the authors' folds."""
    header(
        "table",
        "published",
        '"paper"',
        "of published",
        "default",
        'of "paper"',
        "boosting",
        "of boosting",
    )
    for name in tables or PUBLISHED:
        errors = []
        for run in range(RUNS):
            X, y, X_test, y_test = fold_of(name, run)
            models = [GSGPRegressor(variant=v, random_state=run) for v in ("paper", "scaled")]
            models.append(HistGradientBoostingRegressor())
            errors.append(
                [root_mean_squared_error(y_test, m.fit(X, y).predict(X_test)) for m in models]
            )
        paper, default, boosting = np.median(errors, axis=0)
        row(
            *(name, PUBLISHED[name], f"{paper:.4g}", f"{paper / PUBLISHED[name]:.2f}"),
            *(
                f"{default:.4g}",
                f"{default / paper:.3f}",
                f"{boosting:.4g}",
                f"{default / boosting:.3f}",
            ),
        )


def cost_of(name: str, variant: str) -> list[object]:
    X, y, X_test, _ = common.regression_fold(name, 0)
    model, seconds, _ = common.measured(
        lambda: GSGPRegressor(variant=variant, random_state=0).fit(X, y)
    )
    peak = common.peak_megabytes()
    many = np.resize(X_test, (50_000, X.shape[1]))
    [predicting] = common.best_seconds(lambda: model.predict(many))
    return [
        *(name, variant, f"{seconds:.1f}", f"{peak:.0f}", f"{model.n_individuals_:,}"),
        *(
            f"{model.n_nodes_:,}",
            f"{len(pickle.dumps(model)) / 1e6:.2f}",
            f"{len(many) / predicting:,.0f}",
        ),
    ]


def cost(*tables: str) -> None:
    header(
        "table",
        "variant",
        "fit, s",
        "process peak, MB",
        "individuals",
        "tree nodes",
        "pickle, MB",
        "rows predicted per s",
    )
    for name in tables or ("concrete", "parkinsons"):
        for variant in ("paper", "scaled"):
            row(*common.in_fresh_process(cost_of, name, variant))


if __name__ == "__main__":
    common.run_sections(accuracy, cost)
