"""What a selection did to the classes, in words."""

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.learners.calibration import Correction
from coresift.problem.target import Target

MOST_LISTED = 30
# A class is all but lost with fewer rows than this, or if its share fell by this factor.
LEAST_ROWS, MOST_SHRINKING = 5, 4


def class_counts(whole: Target, kept: Target) -> str:
    before, after = whole.table_sizes, kept.class_sizes
    shown = np.sort(np.argsort(before, kind="stable")[:MOST_LISTED])
    counts = ", ".join(f"{whole.name_of(own)} {after[own]:,} of {before[own]:,}" for own in shown)
    rest = f", and {more:,} larger classes" if (more := whole.n_classes - len(shown)) else ""
    return f"Rows kept of each class: {counts}{rest}."


def loss_warning(whole: Target, kept: Target) -> str | None:
    before, after = whole.table_sizes, kept.class_sizes
    has_shrunk = after / after.sum() * MOST_SHRINKING < before / before.sum()
    is_lost = (after * MOST_SHRINKING < before) & ((after < LEAST_ROWS) | has_shrunk)
    if whole.n_classes < 2 or not is_lost.any():
        return None
    worst, others = int(np.where(is_lost, after, np.inf).argmin()), is_lost.sum() - 1
    return (
        f"Warning: the class {whole.name_of(worst)} is all but lost, with {after[worst]:,} of its "
        f"{before[worst]:,} rows kept" + f", and so are {others:,} more" * bool(others) + "."
    )


def correction_advice(correction: Correction, target: Target) -> str:
    slope, offsets, _ = correction
    if target.n_classes == 2:
        return (
            f"Correction: for a model trained on these rows, multiply the log odds of "
            f"{target.name_of(1)} by {slope:.3f} and add {offsets[1]:.3f}."
        )
    listed = ", ".join(f"{target.name_of(own)} {offset:+.3f}" for own, offset in enumerate(offsets))
    return (
        "Correction: for a model trained on these rows, multiply each class's log probability by "
        f"{slope:.3f}, add its offset ({listed}), and take the softmax."
    )


def share_warning(
    whole: Target, kept: Target, weights: Floats | None, kept_weights: Floats | None
) -> str | None:
    """A sentence if some class's odds are more than half as large again, or as small, when kept."""
    if whole.n_classes < 2:
        return None
    before, after = (
        np.bincount(target.labels, own, whole.n_classes)
        / (len(target.values) if own is None else own.sum() or 1)
        for target, own in ((whole, whole.weights_in_table(weights)), (kept, kept_weights))
    )
    odds = np.log((after + 1e-9) * (1 - before + 1e-9) / ((1 - after + 1e-9) * (before + 1e-9)))
    # A shift of a row or two is rounding.
    shifts, least = np.abs(after - before), max(0.02, 2 / len(kept.values))
    if not (is_shifted := (np.abs(odds) > np.log(1.5)) & (shifts > least)).any():
        return None
    worst = np.where(is_shifted, shifts, 0).argmax()
    return (
        f"The class shares differ: {whole.name_of(int(worst))} is {after[worst]:.0%} of the kept "
        f"rows but {before[worst]:.0%} of the table, which will distort predicted probabilities."
    )
