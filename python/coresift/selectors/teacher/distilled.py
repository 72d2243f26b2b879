"""Real rows, with new targets that carry what a teacher learned from all rows."""

from typing import Any

from coresift.kernels.arguments import Seed
from coresift.problem.target import Task
from coresift.selectors.teacher import TeacherSample
from coresift.support.naming import top_level


@top_level
class DistilledSample(TeacherSample):
    """Keep a few rows, and give them the targets under which your model imitates a teacher.

    A row's own target is noisy, and says nothing of the rows that were dropped. Its new one does.
    The rows are those on which a student is furthest from the teacher. One fit of your
    booster, or three of any other estimator, then tune their targets. Judge the result on true
    targets of other rows.

    `SelectThenFit` trains on a class's chances as weighted copies of the row, if the estimator
    takes weights. Otherwise, and in `fit_resample`, a row gets its likeliest class.

    Parameters
    ----------
    estimator, keep, teacher, rounds, max_time, task, random_state, n_jobs, verbose
        As in `TeacherSample`. The default teacher is stronger here.

    Attributes
    ----------
    targets_ : array
        For each of `sample_indices_`: a number, or a chance for each of `classes_`.
    classes_ : array
        Sorted. Empty for a numeric target.
    order_, n_rounds_, timed_out_, sample_indices_, sample_weight_, task_
        As in `TeacherSample`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn.svm import SVR
    >>> X, y = make_friedman1(6000, 5, noise=3, random_state=0)
    >>> kept = DistilledSample(SVR(C=30), keep=200, random_state=0).fit_resample(X, y)
    >>> SVR(C=30).fit(*kept).score(X, y) > SVR(C=30).fit(X[:1000], y[:1000]).score(X, y)
    True

    References
    ----------
    Bucilua, Caruana and Niculescu-Mizil, "Model Compression", 2006.
    """

    takes_several_targets = False
    distil = True
    scoring = pos_label = None

    def __init__(
        self,
        estimator: Any = None,
        *,
        keep: float = 0.05,
        teacher: Any = None,
        rounds: int | None = None,
        max_time: float | None = None,
        task: Task = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.keep = keep
        self.teacher = teacher
        self.rounds = rounds
        self.max_time = max_time
        self.task = task
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
