"""`SummarySample` and `SummarySplit` beside their peers, on one thread and in processor time."""

from functools import partial

import numpy as np
from lightgbm import LGBMRegressor
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import ShuffleSplit
from sklearn.preprocessing import scale
from twinning import twin

import common
from common import header, row
from coresift import Representatives, SummarySample, SummarySplit
from coresift.study import likeness
from large_tasks import Task, load, timed

TABLES = ("delay", "ozone", "claim", "cover", "electricity", "letter", "access")
ROWS, KEPT, SEEDS = 20_000, 200, 3


def standardised(name: str, rows: int) -> np.ndarray:
    """Missing cells hold the mean, and constant columns are left out."""
    task = load(name, rows)
    X = np.nan_to_num(scale(np.vstack([task.X, task.X_test])[:rows]))
    return np.ascontiguousarray(X[:, X.std(axis=0) > 0])


class Energy:
    """The energy distance to one table, in float64 by SciPy."""

    def __init__(self, X: np.ndarray) -> None:
        self.X = X
        self.means = np.concatenate([cdist(part, X).mean(axis=1) for part in np.array_split(X, 40)])

    def __call__(self, rows: np.ndarray, weights: np.ndarray | None = None) -> float:
        shares = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
        within = shares @ cdist(self.X[rows], self.X[rows]) @ shares
        return 2 * shares @ self.means[rows] - within - self.means.mean()

    def at_random(self, count: int) -> float:
        """A random sample's, on average."""
        return self.means.mean() * (len(self.X) - count) / (len(self.X) - 1) / count


def kernel_thinning(X: np.ndarray, seed: int) -> np.ndarray:
    """Compress++ keeps the root of a power of four: 128 of 16,384 rows. Its kernel is Gaussian."""
    from goodpoints.compress import compresspp_kt

    widths = np.median(cdist(X[:500], X[500:1000], "sqeuclidean")) * np.array([0.25, 1.0])
    return compresspp_kt(X, b"gaussian", widths, g=4, seed=seed)


def energy(*names: str) -> None:
    """Each is a share of the distance that a random sample of its size has on average."""

    def ours(kind: type, X: np.ndarray, seed: int, **more: bool) -> tuple:
        fitted = kind(keep=KEPT, random_state=seed, n_jobs=1, **more).fit(X)
        return fitted.sample_indices_, fitted.sample_weight_

    methods = {
        "`SummarySample`": partial(ours, SummarySample),
        "weighted": partial(ours, SummarySample, weighted=True),
        "twinning": lambda X, seed: (twin(X, ROWS // KEPT, u1=seed).astype(int), None),
        "Compress++": lambda X, seed: (kernel_thinning(X, seed), None),
        "`Representatives`, weighted": partial(ours, Representatives, weighted=True),
    }
    header("table", *methods, "ours over twinning's")
    ratios = []
    for name in names or TABLES:
        distance, cells = Energy(X := standardised(name, ROWS)), []
        for method in methods.values():
            runs = [timed(partial(method, X, seed)) for seed in range(SEEDS)]
            share = np.mean([distance(*own) / distance.at_random(len(own[0])) for own, _ in runs])
            cells.append((share, min(seconds for _, seconds in runs)))
        ratios.append(cells[0][0] / cells[2][0])
        row(name, *(f"{own:.3f} in {seconds:.2f} s" for own, seconds in cells), f"{ratios[-1]:.2f}")
    row("geometric mean", *[""] * len(methods), f"**{gmean(ratios):.2f}**")


def mixture() -> np.ndarray:
    """A million rows of 20 columns, from 30 skewed clusters of different sizes."""
    rng, parts = np.random.default_rng(0), []
    for size in rng.multinomial(1_000_000, rng.dirichlet(np.ones(30))):
        mixing = rng.normal(size=(20, 20)) * 0.8 ** np.arange(20)[:, None]
        parts.append(rng.gamma(4, size=(size, 20)) @ mixing / 2 + 2 * rng.normal(size=20))
    X = np.vstack(parts)
    del parts
    rng.shuffle(X.view(f"V{X.strides[0]}"))
    X -= X.mean(axis=0)
    X /= np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    return X


def summarise_mixture(method: str) -> tuple[np.ndarray, float, float]:
    X, selector = mixture(), SummarySample(keep=10_000, random_state=0, n_jobs=1)

    def choose() -> np.ndarray:
        is_peer = method == "twinning"
        return twin(X, 100, u1=0).astype(int) if is_peer else selector.fit(X).sample_indices_

    (rows, seconds), _, _ = common.measured(partial(timed, choose))
    return rows, seconds, common.peak_megabytes()


def million(*_: str) -> None:
    """The table's own term would take too long, so the distances are estimates, as in a verdict."""
    header("method", "share of a random sample's distance", "seconds", "the process's peak")
    runs = {
        name: common.in_fresh_process(summarise_mixture, name)
        for name in ("`SummarySample`", "twinning")
    }
    X, shares = mixture().astype(np.float32), np.full(10_000, 1e-4)
    subsets = [likeness.Subset(rows, shares) for rows, *_ in runs.values()]
    whole, rng = np.full(len(X), 1 / len(X)), np.random.default_rng(0)
    distances = likeness._energy_along_directions(X, whole, subsets, rng)
    at_random = np.linalg.norm(X[:-1] - X[1:], axis=1).mean() * (1e-4 - 1e-6)
    for (name, (_, seconds, peak)), distance in zip(runs.items(), distances, strict=True):
        row(name, f"{distance / at_random:.3f}", f"{seconds:.1f}", f"{peak:,.0f} MB")


def background_errors(name: str) -> dict[str, np.ndarray]:
    import shap

    X, y, X_test, _ = common.regression_fold(name, 0)
    model = LGBMRegressor(n_estimators=50, n_jobs=1, verbose=-1).fit(X, y)
    X = X[np.random.default_rng(0).permutation(len(X))[:2000]]
    predicted, centres = model.predict(X), shap.kmeans(X, 100)

    def attributions(rows: np.ndarray) -> np.ndarray:
        masker = shap.maskers.Independent(rows, max_samples=len(rows))
        explainer = shap.TreeExplainer(model, masker, feature_perturbation="interventional")
        return explainer.shap_values(X_test[:30], check_additivity=False)

    def summaries(target: np.ndarray | None) -> list[np.ndarray]:
        selectors = (SummarySample(keep=100, random_state=seed) for seed in range(15))
        return [own.fit_resample(X, target)[0] for own in selectors]

    def errors(sets: list[np.ndarray]) -> np.ndarray:
        bases = [model.predict(own).mean() - predicted.mean() for own in sets]
        parts = bases, [attributions(own) - exact for own in sets]
        return np.sqrt([np.mean(np.square(own)) for own in parts]) / predicted.std()

    exact, sizes = attributions(X), np.round(centres.weights * len(X)).astype(int)
    return {
        "`SummarySample`": errors(summaries(None)),
        "with the predictions as its target": errors(summaries(predicted)),
        "`shap.sample`": errors([shap.sample(X, 100, random_state=seed) for seed in range(15)]),
        # A tree explainer takes no weights, so each centre is repeated by its cluster's size.
        "`shap.kmeans`": errors([centres.data.repeat(sizes, axis=0)]),
    }


def background(*names: str) -> None:
    """The base value's and the attributions' errors, in standard deviations of a prediction."""
    tables = names or ("concrete", "airfoil", "wineWhite", "parkinsons", "towerData")
    errors = {name: background_errors(name) for name in tables}
    methods = list(errors[tables[0]])
    errors["geometric mean"] = {
        own: gmean([errors[name][own] for name in tables]) for own in methods
    }
    header("table", *methods)
    for name, own in errors.items():
        row(name, *(f"{base:.3f} / {parts:.3f}" for base, parts in own.values()))


def split(*names: str) -> None:
    """The RMSE on a fifth of 3,000 rows. The bias is against the mean of the random splits."""
    header("table", "`SummarySplit`'s spread", "`ShuffleSplit`'s spread", "bias")
    for name in names or ("ozone", "delay", "elevation", "wind", "airborne"):
        task = load(name, 3000)

        def score(train: np.ndarray, test: np.ndarray, task: Task = task) -> float:
            model = task.model(n_estimators=60, learning_rate=0.15)
            model.fit(task.X[train], task.y[train])
            return root_mean_squared_error(task.y[test], model.predict(task.X[test]))

        ours, theirs = (
            np.array([score(*own) for own in splitter.split(task.X, task.y)])
            for splitter in (
                SummarySplit(n_splits=20, random_state=0),
                ShuffleSplit(60, test_size=0.2, random_state=0),
            )
        )
        spreads = [own.std(ddof=1) / theirs.mean() for own in (ours, theirs)]
        error = np.hypot(spreads[0] / np.sqrt(len(ours)), spreads[1] / np.sqrt(len(theirs)))
        bias = f"{ours.mean() / theirs.mean() - 1:+.1%} ± {error:.1%}"
        row(name, *(f"{own:.1%}" for own in spreads), bias)


if __name__ == "__main__":
    common.run_sections(energy, million, background, split)
