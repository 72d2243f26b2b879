"""Each row's log-likelihood as a vector: Campbell and Broderick's random projection."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression

from coresift.kernels.arguments import Floats
from coresift.memory import check_memory
from coresift.selectors.random_sample import stratified_order
from coresift.tables.features import standardise
from coresift.tables.target import Target
from coresift.threads import no_warnings

# The draws need only cover the plausible parameters, which a sample's posterior does.
FITTED_ROWS = 20_000
BLOCK_CELLS = 1 << 20


def centred_log_likelihoods(
    features: Floats, target: Target, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """For each row and draw, in float32. The model has a standard normal prior."""
    rows, outputs = len(features), max(target.n_classes, 1)
    width = features.shape[1] + 1
    needed = draws * (4 * rows + 32 * width * outputs) + 32 * width**2
    check_memory(
        needed,
        f"n_draws={draws:,} on {rows:,} rows of {width - 1:,} features",
        "lower it, or pass fewer columns",
    )
    vectors = np.zeros((rows, draws), np.float32)
    if target.n_classes == 1:
        return vectors
    design = np.ones((rows, width), np.float32)
    design[:, :-1] = standardise(features)
    sample = stratified_order(target, rng)[: max(FITTED_ROWS, outputs)]
    fit = _logistic if target.n_classes else _linear
    centres, curvatures, log_likelihoods = fit(design[sample].astype(np.float64), target, sample)
    # Laplace's approximation, with each output's curvature averaged over the rows.
    _, strengths, axes = np.linalg.svd(np.linalg.qr(design[sample], "r"))
    strengths = np.pad(strengths, (0, len(axes) - len(strengths)))
    spreads = (np.outer(strengths**2, curvatures) + 1) ** -0.5
    noise = spreads[..., None] * rng.standard_normal((len(axes), outputs, draws))
    parameters = np.repeat(centres, draws, axis=1) + axes.T @ noise.reshape(len(axes), -1)
    parameters = parameters.astype(np.float32)
    step = max(64, BLOCK_CELLS // (outputs * draws))
    for block in (slice(start, start + step) for start in range(0, rows, step)):
        scores = (design[block] @ parameters).reshape(-1, outputs, draws)
        vectors[block] = log_likelihoods(scores, block)
    vectors -= vectors.mean(axis=1, keepdims=True)
    return vectors


# The fitted coefficients, each output's curvature, and a block's log-likelihoods from its scores.
Model = tuple[Floats, Floats, Callable[[np.ndarray, slice], np.ndarray]]


def _linear(design: Floats, target: Target, sample: np.ndarray) -> Model:
    values = standardise(target.values)
    gram = design.T @ design + np.eye(design.shape[1])
    slopes = np.linalg.solve(gram, design.T @ values[sample])
    precision = 1 / max(np.mean((design @ slopes - values[sample]) ** 2), 1e-6)

    def log_likelihoods(scores: np.ndarray, block: slice) -> np.ndarray:
        return -precision / 2 * (scores[:, 0] - values[block, None]) ** 2

    return slopes[:, None], np.array([precision]), log_likelihoods


def _logistic(design: Floats, target: Target, sample: np.ndarray) -> Model:
    # A fit that is nearly converged centres the draws as well.
    with no_warnings():
        model = LogisticRegression(fit_intercept=False).fit(design, target.labels[sample])
    chances, slopes = model.predict_proba(design), model.coef_.T
    if target.n_classes == 2:
        slopes = np.hstack([-slopes, slopes]) / 2

    def log_likelihoods(scores: np.ndarray, block: slice) -> np.ndarray:
        scores -= scores.max(axis=1, keepdims=True)
        own = scores[np.arange(len(scores)), target.labels[block]]
        return own - np.log(np.exp(scores, out=scores).sum(axis=1))

    return slopes, np.mean(chances * (1 - chances), axis=0), log_likelihoods
