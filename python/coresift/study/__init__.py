"""One experiment on a table: its fixed split, its teacher, and its trials of the user's model."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.learners.estimators import trainable_order
from coresift.learners.families import Booster
from coresift.learners.fits import Detail, Fit, Scores
from coresift.learners.learner import Learner
from coresift.learners.smooth import Features, is_smooth
from coresift.learners.teaching import Lesson, Teacher
from coresift.problem import Problem
from coresift.problem.splits import Split
from coresift.problem.whole_groups import whole_start
from coresift.study.memory import Memory, Taught
from coresift.support.progress import Deadline
from coresift.support.tasks import Task
from coresift.support.threads import count_threads

# On a smaller table, each of the teacher's boosters needs more than half of the rows.
MOST_THREEFOLD_ROWS = 80_000
# For a smooth regressor, the share of the teacher that is smoothed.
SMOOTHED_SHARE = 0.5
# What a fit is taken to need, for a copy of its rows and the model's own copies.
BYTES_PER_CELL = 32


class Trial(NamedTuple):
    """The user's model, fitted on `kept` and scored on the study's test rows."""

    study: "Study"
    kept: Problem


@dataclass(frozen=True, eq=False)
class Study:
    """What the race, the size search, the verdict and the report share.

    A selector is only offered the `candidates`, and never sees the `test` rows. Studies that
    come from one another share their `memory`, which is all that changes.
    """

    problem: Problem
    optional_learner: Learner | None
    seed: int
    memory: Memory
    candidates: Indices
    test: Indices
    detail: Detail = Detail.ROWS
    """Only the verdict wants each row's outcome, and no selection waits for its trials."""
    distils: bool = False
    """Whether the teacher's predictions may become targets, so that it should be at its best."""
    is_provisional: bool = False
    """Whether the rows will be selected again, so that nothing need be spent on finishing them."""
    outdated_lessons: int = 0
    _asked: set[Hashable] = field(default_factory=set)

    @classmethod
    def of(cls, problem: Problem, learner: Learner | None, seed: int, n_jobs: int | None) -> Self:
        """Without test rows."""
        rows, memory = np.arange(len(problem)), Memory(problem, count_threads(n_jobs))
        return cls(problem, learner, seed, memory, rows, rows[:0])

    def holding_out(self, candidates: Indices, test: Indices) -> Self:
        return replace(self, candidates=candidates, test=test)

    def within(self, problem: Problem, split: Split) -> Self:
        """For a selector that judges by itself, on a `problem` made of the candidates."""
        training = np.sort(split.training)
        test = split.validation if len(split.validation) else training
        inner = replace(self, problem=problem, detail=Detail.NOISE, _asked=set())
        return inner.holding_out(training, test)

    def with_all_rows(self) -> Self:
        """For selecting again with the test rows. In time order, the teacher learns them too."""
        outdated = len(self.memory.lessons) * (self.problem.times is not None)
        rows = np.arange(len(self.problem))
        return replace(self, outdated_lessons=outdated).holding_out(rows, rows[:0])

    @property
    def learner(self) -> Learner:
        if self.optional_learner is None:
            raise ValueError("this method needs an estimator")
        return self.optional_learner

    @cached_property
    def training(self) -> Problem:
        return self.problem.take(self.candidates)

    @cached_property
    def held_out(self) -> Problem:
        return self.problem.take(self.test)

    @property
    def n_jobs(self) -> int:
        """The threads that no trial is using."""
        return self.memory.tasks.spare_threads

    @property
    def n_fits(self) -> int:
        """The distinct fits that were asked of it, of the user's model or of a cheap version."""
        return len(self._asked)

    def count_cheap_fit(self) -> None:
        self._asked.add(object())

    def trial(self, kept: Problem) -> Trial:
        """In the table's order, as the user will train on them."""
        return Trial(self, kept.take(np.argsort(kept.positions, kind="stable")))

    def random_trial(self, count: int, number: int = 0) -> Trial:
        """On a random sample of the candidates. Those of one `number` are nested."""
        if count >= len(self.training):
            return Trial(self, self.training)
        return self.trial(self.training.take(self.random_rows(count, number)))

    def random_rows(self, count: int, number: int = 0) -> Indices:
        """Positions in `training`, with those that any selection needs."""
        # A stream of its own, or one sample would be `RandomSample`'s very rows.
        rng, training = np.random.default_rng([self.seed, number, 1]), self.training
        draw = partial(trainable_order, self.learner.estimator, training, rng, self.seed)
        return whole_start(self.memory.once((training.key, number), draw), training, count)

    def fit(self, kept: Problem) -> Fit:
        """While it is held, trials on the same rows use its model."""
        return self._fit(self.trial(kept).kept)[1]

    def offer(self, fit: Fit | None) -> None:
        """Hold on to a model of the selection so far, in case a race or a verdict scores it."""
        self.memory.offered = fit

    def start(self, trials: Sequence[Trial]) -> list[Task[Scores]]:
        """Let any spare threads begin on them."""
        memory, tasks, new = self.memory, [], []
        for study, kept in trials:
            key, fit = study._fit(kept)
            work = partial(fit.on, study.held_out, study.detail)
            task = Task(work, BYTES_PER_CELL * len(kept) * self._width, study.detail == Detail.ROWS)
            with memory.lock:
                # A failure of the model is a result, so an error means that it was cut short.
                if not (known := memory.trials.get(key := key + study.held_out.key)) or known.error:
                    memory.trials[key] = task
                    new.append(task)
                tasks.append(memory.trials[key])
        memory.tasks.start(new)
        return tasks

    def evaluate(self, trials: Sequence[Trial]) -> list[Scores]:
        """Side by side, and each only once."""
        return self.memory.tasks.results(self.start(trials))

    @cached_property
    def _width(self) -> int:
        return self.problem.width

    def _fit(self, kept: Problem) -> tuple[bytes, Fit]:
        # A model that stops early does so on the other candidates.
        key = kept.key + self.training.key * self.learner.stops_early
        self._asked.add(key)
        with self.memory.lock:
            return key, self.memory.fits.setdefault(key, Fit(self.learner, kept, self.training))

    @property
    def lesson(self) -> Lesson | None:
        """The latest that owes nothing to the test rows."""
        is_offered = np.zeros(len(self.memory.problem), bool)
        is_offered[self.memory.rows_of(self.training)] = True
        lessons = reversed(self.memory.lessons[self.outdated_lessons :])
        return next((one.lesson for one in lessons if is_offered[one.known].all()), None)

    def teach(
        self,
        problem: Problem,
        known: Indices,
        count: int,
        deadline: Deadline,
        own: Any = None,
        folds: int = 0,
    ) -> Floats:
        """The teacher's predictions for `problem`. A new one learns from its `known` rows.

        `own` is the user's teacher, or predictions that they made.
        """
        if own is not None:
            own = own if problem.predictions is None else problem.predictions
            return Teacher(self.seed, self.n_jobs, count, own).teach(problem, known).predictions
        memory, learner, rows = self.memory, self.optional_learner, self.memory.rows_of(problem)
        if (lesson := self.lesson) is None:
            is_demanding = self.distils or not learner or isinstance(learner.family, Booster)
            is_small = len(known) < MOST_THREEFOLD_ROWS * (1 + self.distils)
            folds = folds or (3 if is_demanding and is_small else 2)
            teacher = Teacher(self.seed, None, count, None, learner, folds)
            # Taught again, it is as strong as the teacher that was judged.
            teacher = memory.lessons[0].teacher if memory.lessons else teacher
            teacher = replace(teacher, n_jobs=self.n_jobs, deadline=deadline)
            table = replace(memory.problem, is_one_vector=problem.is_one_vector)
            lesson = replace(teacher, is_thorough=self.distils).teach(table, rows[known])
            if learner and is_smooth(learner, table) and table.target.n_classes != 1:
                smoothed = self.smoothed(lesson.predictions, rows[known], count)
                lesson = lesson._replace(predictions=smoothed)
            memory.lessons.append(Taught(teacher, rows[known], lesson))
        return lesson.predictions[rows]

    def features(self, known: Indices, count: int) -> Features:
        """For a smooth model. They suit the rows and the size that are first asked about."""
        make = partial(Features, self.learner, self.memory.problem, known, count, self.seed)
        return self.memory.once(Features, make)

    def smoothed(self, taught: Floats, known: Indices, count: int) -> Floats:
        """The booster teaches detail that a smooth model cannot learn, so part of it is lost."""
        has_classes = bool(self.problem.target.n_classes)
        smooth = self.features(known, count).smoothed(taught, known, has_classes)
        share = self.learner.family.smoothed_class_share if has_classes else SMOOTHED_SHARE
        # Tuning new targets moves them toward what the model can learn anyway.
        share /= 2 if self.distils else 1
        return taught + share * (smooth - taught)
