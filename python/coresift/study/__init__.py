"""One experiment on a table: its test rows, its teacher, and every fit, each made once."""

from dataclasses import replace

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.estimators import trainable_order
from coresift.learners.fits import Fit
from coresift.learners.learner import Learner
from coresift.learners.smooth import Features, is_smooth
from coresift.learners.teaching import Lesson, Teacher
from coresift.problem import Problem
from coresift.problem.whole_groups import whole_start
from coresift.support.progress import Deadline

# On a smaller table, each of the teacher's boosters needs more than half of the rows.
MOST_THREEFOLD_ROWS = 80_000
# For a smooth model, the share of the teacher that is smoothed. A kernel classifier is stiffest.
SMOOTHED_SHARE, STIFF_SHARE = 0.5, 0.8


class Study:
    """What the race, the size search, the verdict and the report share.

    Its methods take any part of `problem`. A selector is only offered the `candidates`, so the
    `test` rows decide nothing.

    Attributes
    ----------
    training : Problem
        The rows of the whole table's fit and of the random samples: the candidates, less any that
        a size search holds out.
    reselects_later : bool
        Whether the rows will be selected again with the test rows, so that no selector need do so.
    distils : bool
        Whether the teacher's predictions may become targets, so that it should be at its best.
    lesson : Lesson or None
        What the teacher makes of every row, once it has been asked.
    """

    def __init__(
        self,
        problem: Problem,
        learner: Learner | None,
        seed: int,
        n_jobs: int | None,
        candidates: Indices | None = None,
        test: Indices | None = None,
    ) -> None:
        self.problem, self._learner, self.seed, self.n_jobs = problem, learner, seed, n_jobs
        self.candidates = np.arange(len(problem)) if candidates is None else candidates
        self.test = self.candidates[:0] if test is None else test
        self.training, self.other_fits = problem.take(self.candidates), 0
        self.reselects_later = self.distils = False
        self.lesson: Lesson | None = None
        self._features: Features | None = None
        self._teacher: Teacher | None = None
        self._fits: dict[bytes, Fit] = {}
        self._orders: dict[tuple[bytes, int], Indices] = {}

    @property
    def learner(self) -> Learner:
        if self._learner is None:
            raise ValueError("this method needs an estimator")
        return self._learner

    @property
    def n_fits(self) -> int:
        """Of the user's model, and of the cheap versions that students count in `other_fits`."""
        return len(self._fits) + self.other_fits

    def rows_of(self, part: Problem) -> Indices:
        """Where its rows are in `problem`."""
        positions = self.problem.positions
        places = np.empty(positions.max() + 1, np.intp)
        places[positions] = np.arange(len(positions))
        return places[part.positions]

    def fit(self, kept: Problem) -> Fit:
        """In the table's order, as the user will train on them."""
        kept = kept.take(np.argsort(kept.positions, kind="stable"))
        if kept.key not in self._fits:
            self._fits[kept.key] = Fit(self.learner, kept, self.training)
        return self._fits[kept.key]

    def fit_random(self, count: int, number: int = 0) -> Fit:
        """On a random sample of `training`. Those of one `number` are nested."""
        return self.fit(
            self.training.take(whole_start(self.random_order(number), self.training, count))
        )

    def random_order(self, number: int = 0) -> Indices:
        """Of `training`, led by the rows that any selection needs."""
        training = self.training
        if (key := (training.key, number)) not in self._orders:
            # A stream of its own, or one sample would be `RandomSample`'s very rows.
            rng = np.random.default_rng([self.seed, number, 1])
            self._orders[key] = trainable_order(self.learner.estimator, training, rng, self.seed)
        return self._orders[key]

    def random_sizes(self) -> list[int]:
        """Those at which the first of the random samples has been fitted, ascending."""
        order, sizes = self.random_order(), {len(fit.kept) for fit in self._fits.values()}
        keys = {size: self.training.take(np.sort(order[:size])).key for size in sorted(sizes)}
        return [size for size, key in keys.items() if key in self._fits]

    def taught(self, part: Problem, count: int, deadline: Deadline, folds: int = 0) -> Floats:
        """The teacher's predictions. It learns from the first part that is asked about."""
        rows = self.rows_of(part)
        if self.lesson is None:
            is_demanding = (
                self.distils or not self._learner or self._learner.kind.name == "boosting"
            )
            folds = folds or (
                3 if is_demanding and len(part) < MOST_THREEFOLD_ROWS * (1 + self.distils) else 2
            )
            # Taught again, it is as strong as the teacher that was judged.
            teacher = self._teacher or Teacher(
                self.seed, self.n_jobs, count, None, self._learner, folds
            )
            self._teacher = replace(teacher, deadline=deadline, is_thorough=self.distils)
            problem = replace(self.problem, is_one_vector=part.is_one_vector)
            self.lesson = self._teacher.teach(problem, rows)
            if (
                self._learner
                and is_smooth(self._learner, problem)
                and problem.target.n_classes != 1
            ):
                self.lesson = self._smoothed(self.lesson, rows, count)
        return self.lesson.predictions[rows]

    def features(self, known: Indices, count: int) -> Features:
        """For a smooth model. They suit the rows and the size that are first asked about."""
        self._features = self._features or Features(
            self.learner, self.problem, known, count, self.seed
        )
        return self._features

    def _smoothed(self, lesson: Lesson, known: Indices, count: int) -> Lesson:
        """The booster teaches detail that a smooth model cannot learn, so part of it is lost."""
        taught, has_classes = lesson.predictions, bool(self.problem.target.n_classes)
        smooth = self.features(known, count).smoothed(taught, known, has_classes)
        share = (
            STIFF_SHARE if has_classes and self.learner.kind.name == "kernel" else SMOOTHED_SHARE
        )
        # Tuning new targets moves them toward what the model can learn anyway.
        share /= 2 if self.distils else 1
        return lesson._replace(predictions=taught + share * (smooth - taught))
