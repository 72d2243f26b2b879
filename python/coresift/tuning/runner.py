"""The strategy within scikit-learn's search, which fits, scores, chooses and refits."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import RandomizedSearchCV, check_cv
from sklearn.utils import Bunch
from sklearn.utils.validation import _num_samples

from coresift.support.progress import Deadline, progress_bar
from coresift.tuning.levels import Plan
from coresift.tuning.search import Search
from coresift.tuning.space import Space
from coresift.tuning.trials import ROWS, STEP, Candidate


class Runner(RandomizedSearchCV):
    """Good for one search. Its estimator is a `Candidate`."""

    def run(self, space: Space, plan: Plan, scored: Any, deadline: Deadline) -> dict[str, Any]:
        """`scored` are the scorer's parameters. Returns the fitted attributes."""
        self._space, self._plan, self._scored, self._deadline = space, plan, scored, deadline
        self._results: dict[str, Any] = {}
        self._trials: dict[int, tuple[int, float, Any]] = {}
        self.fit(self.estimator.table.X, self.estimator.table.y)
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def _get_scorers(self) -> tuple[Any, str]:
        return Candidate.outcome, self.refit if isinstance(self.scoring, dict) else "score"

    def _get_routed_params_for_fit(self, params: dict[str, Any]) -> Any:
        table = self.estimator.table
        rows = {ROWS: np.arange(_num_samples(table.X))}
        fit, score = Bunch(fit=table.params | rows), Bunch(score=self._scored | rows)
        return Bunch(estimator=fit, scorer=score, splitter=Bunch(split={}))

    def _run_search(self, evaluate_candidates: Any) -> None:
        search = Search(self._space, self._plan, partial(self._evaluate, evaluate_candidates))
        with progress_bar("CoresetSearchCV", bool(self.verbose)) as progress:
            # scikit-learn would announce every batch.
            self.verbose *= self.verbose > 1
            try:
                search.run(self._deadline, progress)
            except KeyboardInterrupt:
                if not self._trials:
                    raise
                self._deadline.miss()
                warnings.warn("interrupted; the best setting so far is kept", stacklevel=1)
            search.finish()
        # The real trials lead, so that a refit function's index holds for all the results.
        steps, losses, fits = map(np.array, zip(*self._trials.values(), strict=True))
        order = np.lexsort((-steps, is_void := ~np.isfinite(losses)))
        settings = [self._space.settings[nth] for nth in np.array([*self._trials])[order]]
        self._conclude(settings, steps[order], is_void[order], fits[order])

    def _evaluate(self, evaluate: Any, due: list[int], step: int) -> Iterator[tuple[int, float]]:
        """A few at a time, so that a time limit or Ctrl-C loses little."""
        splits, levels = self.estimator.splits[step], self._plan.levels
        for start in range(0, len(due), size := 2 * effective_n_jobs(self.n_jobs) - 1):
            batch = due[start : start + size]
            evaluate([self._space.settings[nth] | {STEP: step} for nth in batch], check_cv(splits))
            newest = np.reshape(self._fits[-len(batch) * len(splits) :], (len(batch), -1))
            for nth, fits in zip(batch, newest, strict=True):
                outcomes = [fit["test_scores"] for fit in fits]
                # A booster's rate may be too high for any of its trees to be saved.
                is_real = levels[step].rows == 1 and outcomes[0].share == 1
                errors = [own.error for own in outcomes if own.error]
                if is_real and self.error_score == "raise" and errors:
                    raise errors[0]
                self._trials[nth] = len(levels) - 1 if is_real else step, -np.mean(outcomes), fits
                yield self._trials[nth][:2]

    def _format_results(self, candidates: Any, n_splits: int, fits: Any, more: Any = None) -> Any:
        """scikit-learn asks after each batch, but `_conclude` fills them in once."""
        self._fits = fits
        return self._results

    def _conclude(self, settings: list[Any], steps: Any, is_void: Any, fits: Any) -> None:
        outcomes = [[fit["test_scores"] for fit in own] for own in fits]
        errors = [own.error for each in outcomes for own in each if own.error]
        if is_void.all():
            error = errors[0] if errors else ValueError("the validation rows give no score")
            error.add_note(f"All the {fits.size} fits failed.")
            raise error
        if errors:
            said = f"{len(errors)} fits failed or could not be scored; the first said: {errors[0]}"
            warnings.warn(said, FitFailedWarning, stacklevel=1)
        for fit in self._fits:
            for name in fit.keys() & {"test_scores", "train_scores"}:
                fit[name] = fit[name].plain(outcomes[0][0].scores, self.error_score)
        self._finalists = outcomes[: np.sum(~is_void & (steps == steps[0]))]
        more = {
            "iter": steps,
            "n_resources": [len(self.estimator.splits[step][0][0]) for step in steps],
            "share_of_trees": [each[0].share for each in outcomes],
            "n_trees": [np.mean([own.trees for own in each]).round() for each in outcomes],
        }
        results = super()._format_results(settings, self.n_splits_, list(fits.flat), more)
        for name, ranks in results.items():
            # Scores from different levels cannot be compared, so the higher level ranks first.
            if name.startswith("rank_test_"):
                ranks[:] = rankdata(ranks + len(ranks) * np.where(is_void, 1, -steps), "min")
        self._results |= results

    def _select_best_index(self, refit: Any, metric: Any, results: dict[str, Any]) -> int:
        real = {name: column[: len(self._finalists)] for name, column in results.items()}
        best = super()._select_best_index(refit, metric, real)
        self.best_score_ = np.mean(outcomes := self._finalists[best])
        self.estimator.trees, self.estimator.rate = real["n_trees"][best], outcomes[0].rate
        return best
