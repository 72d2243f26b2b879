"""Real rows whose distribution matches the table's."""

import numpy as np

from coresift.kernels.arguments import Seed, Singles
from coresift.problem import Problem
from coresift.problem.coordinates import Distance, coordinates
from coresift.problem.scaling import standardise
from coresift.problem.target import Target, Task
from coresift.selectors.base import Context, Selector
from coresift.selectors.selection import Selection, as_factors
from coresift.selectors.summary.regions import Cloud
from coresift.selectors.summary.search import match_cloud
from coresift.support.naming import top_level_estimator

# A target varies as much as one column does, or as this share of all of them if that is more.
LEAST_TARGET_SHARE = 1 / 16
# Several targets, or many classes, count for at most this many of those.
MOST_TARGET_COLUMNS = 4
# Beyond this many classes, each gets a random point rather than an axis.
MOST_CLASS_AXES = 32
LEAST_MASS = 1e-12


@top_level_estimator
class SummarySample(Selector):
    """Keep rows that stand for the table: their distribution is as near to its as can be found.

    It needs no target and no model. Use it for rows to label, a background set for SHAP, a test
    set, or a small copy of a table. Nearness is the energy distance. A target, if given, is matched
    too, and classes keep their shares. Rows in `always_keep` are an earlier choice, which the new
    rows complete. With `sample_weight`, the weighted table is matched.

    Parameters
    ----------
    keep
    weighted : bool
        Also find the weights that match best. None is negative, and they sum to the number of rows,
        or to the sum of `sample_weight`.
    scale : bool
        Standardise each ordinary column. False takes the table as one vector, as suits embeddings.
        Columns of vectors and sparse matrices are never scaled coordinate by coordinate.
    metric : {"euclidean", "cosine"}
        "cosine" gives every row unit length, and scales no column.
    task, random_state, n_jobs, verbose

    Attributes
    ----------
    sample_indices_, sample_weight_, task_
        As in `RandomSample`.

    Examples
    --------
    >>> X = np.arange(99.0)[:, None]
    >>> SummarySample(keep=3, random_state=0).fit(X).sample_indices_.tolist()
    [16, 49, 82]

    References
    ----------
    Mak and Joseph, "Support Points", 2018. Chen, Welling and Smola, "Super-Samples from Kernel
    Herding", 2010.
    """

    keeps_classes = builds_around = keeps_sparse = takes_several_targets = True
    needs_target = False

    keep: float = 0.1
    weighted: bool = False
    scale: bool = True
    metric: Distance = "euclidean"
    task: Task = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False

    @property
    def gives_weights(self) -> bool:  # type: ignore[override]
        return bool(self.weighted)

    def choose(self, problem: Problem, context: Context) -> Selection:
        usable = problem.rows_with_weight(context.count)
        problem = problem if len(usable) == len(problem) else problem.take(usable)
        target, seed = problem.target, context.seed
        points = coordinates(problem, seed, self.scale, self.metric, balances=False)
        points, given = with_target(points, target, seed), problem.weights
        masses = np.ones(len(points)) if given is None else (given / given.max()).clip(LEAST_MASS)
        labels = target.labels if target.n_classes else np.zeros(len(points), np.uint32)
        cloud = Cloud(points, masses, labels, problem.always_keep)
        chosen = match_cloud(cloud, context, bool(self.weighted))
        if chosen.weights is None:
            return Selection(usable[chosen.rows])
        return Selection(usable[chosen.rows], as_factors(chosen.weights, problem, chosen.rows))


def with_target(points: Singles, target: Target, seed: int) -> Singles:
    """`points`, with coordinates for the target."""
    if not target.columns or target.n_classes == 1:
        return points
    values: np.ndarray
    if target.n_classes:
        classes, rng = target.n_classes, np.random.default_rng(seed)
        is_few = classes <= MOST_CLASS_AXES
        codes = np.eye(classes) if is_few else rng.normal(size=(classes, MOST_CLASS_AXES))
        values, columns = codes.astype(np.float32)[target.labels], classes - 1
        values -= values.mean(axis=0, dtype=np.float64)
    else:
        values, columns = standardise(target.values).reshape(len(points), -1), target.columns
    share = max(1 / points.shape[1], LEAST_TARGET_SHARE) * min(columns, MOST_TARGET_COLUMNS)
    own, theirs = (np.einsum("ij,ij", part, part, dtype=np.float64) for part in (values, points))
    values *= np.sqrt(share * theirs / own) if own and theirs else 1
    return np.hstack([points, values], dtype=np.float32)
