"""A search's trials as scikit-learn's `cv_results_`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from coresift.tuning.search import Trial


def results_of(trials: Sequence[Trial], rows: int, failed_score: float) -> dict[str, Any]:
    """`rows` are those of a split's training part."""
    results: dict[str, Any] = {
        "iter": np.array([trial.step for trial in trials]),
        "n_resources": np.array([round(trial.level.rows * rows) for trial in trials]),
        "share_of_trees": np.array([trial.level.trees for trial in trials], float),
        "stand_in": np.array([trial.level.is_stand_in for trial in trials]),
        "params": [trial.setting for trial in trials],
    }
    for name in sorted({name for trial in trials for name in trial.setting}):
        column = results[f"param_{name}"] = np.ma.MaskedArray(np.empty(len(trials), object), True)
        for nth, trial in enumerate(trials):
            if name in trial.setting:
                column[nth] = trial.setting[name]
    for name in ("fit_time", "score_time"):
        times = np.array([[getattr(one, name) for one in trial.outcomes] for trial in trials])
        results |= {f"mean_{name}": times.mean(axis=1), f"std_{name}": times.std(axis=1)}
    has_failed = np.array([[one.error is not None for one in trial.outcomes] for trial in trials])
    for name in trials[0].outcomes[0].scores:
        scores = np.array([[one.scores[name] for one in trial.outcomes] for trial in trials])
        is_void = np.isnan(scores).any(axis=1)
        scores[has_failed] = failed_score
        results |= {f"split{nth}_test_{name}": column for nth, column in enumerate(scores.T)}
        means = scores.mean(axis=1)
        # Scores from different levels cannot be compared, so the higher level goes first.
        order = np.lexsort((-means, -results["iter"], results["stand_in"], is_void))
        results |= {
            f"mean_test_{name}": means,
            f"std_test_{name}": scores.std(axis=1),
            f"rank_test_{name}": np.argsort(order).astype(np.int32) + 1,
        }
    return results
