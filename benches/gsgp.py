"""GSGP's accuracy beside its paper and boosting, and what a fitted model costs."""

import pickle
from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

import common
import numpy_gsgp
from common import header, row
from coresift import GSGPRegressor
from coresift.papers.published import read_published
from large_tasks import timed

# Median test RMSE with nothing removed, from the paper's table II.
PUBLISHED = dict(
    read_published("gsgp").filter(method="surrounding", removed=0).select("dataset", "rmse").rows()
)
RUNS = 10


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
            fold = common.regression_fold(name, run % 5)
            models = [GSGPRegressor(variant=v, random_state=run) for v in ("paper", "scaled")]
            models.append(HistGradientBoostingRegressor())
            errors.append([common.error(model, fold) for model in models])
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


def float32_accuracy(*tables: str) -> None:
    """The paper's setting in float32: median test RMSE of one run on each fold."""
    header("table", "published", "float32", "of published")
    for name in tables or PUBLISHED:
        models = [GSGPRegressor(variant="paper", dtype="float32", random_state=n) for n in range(5)]
        error = np.median(
            [common.error(own, common.regression_fold(name, n)) for n, own in enumerate(models)]
        )
        row(name, PUBLISHED[name], f"{error:.4g}", f"{error / PUBLISHED[name]:.2f}")


def float32_speed(*tables: str) -> None:
    """The paper's setting beside one run of the plain NumPy GSGP, which has one thread."""
    header("table", "NumPy, processor s", "as fast on one thread", "on all cores, by the clock")
    for name in tables or ("concrete", "towerData"):
        X, y, _, _ = common.regression_fold(name, 0)
        model = partial(GSGPRegressor, variant="paper", dtype="float32", random_state=0)
        _, peer = timed(partial(numpy_gsgp.evolve, X, y))
        alone = min(timed(partial(model(n_jobs=1).fit, X, y))[1] for _ in range(3))
        [together] = common.best_seconds(partial(model(n_jobs=-1).fit, X, y))
        row(name, f"{peer:.1f}", f"{peer / alone:.1f}×", f"{peer / together:.1f}×")


def cost_of(name: str, variant: str, dtype: str) -> list[object]:
    X, y, X_test, _ = common.regression_fold(name, 0)
    model, seconds, _ = common.measured(
        lambda: GSGPRegressor(variant=variant, dtype=dtype, random_state=0).fit(X, y)
    )
    peak = common.peak_megabytes()
    many = np.resize(X_test, (50_000, X.shape[1]))
    [predicting] = common.best_seconds(lambda: model.predict(many))
    return [
        *(name, variant, dtype, f"{seconds:.1f}", f"{peak:.0f}", f"{model.n_individuals_:,}"),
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
        "dtype",
        "fit, s",
        "process peak, MB",
        "individuals",
        "tree nodes",
        "pickle, MB",
        "rows predicted per s",
    )
    for name in tables or ("concrete", "parkinsons"):
        for variant in ("paper", "scaled"):
            for dtype in ("float64", "float32"):
                row(*common.in_fresh_process(cost_of, name, variant, dtype))


if __name__ == "__main__":
    common.run_sections(accuracy, cost, float32_accuracy, float32_speed)
