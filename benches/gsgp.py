"""GSGP's accuracy beside its paper and boosting, and what a fitted model costs."""

import pickle

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

import common
from common import header, row
from coresift import GSGPRegressor
from coresift.papers.published import read_published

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
