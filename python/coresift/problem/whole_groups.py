"""Keeping or dropping each group of rows as one."""

import numpy as np

from coresift.kernels.arguments import Floats, Indices
from coresift.problem import Problem
from coresift.problem.strata import essentials_first, least_size


def group_order(problem: Problem, merits: Floats) -> Indices:
    """The rows, group by group. The essential groups lead, and then those of the highest merit."""
    groups = problem.required_groups
    order = np.lexsort((groups, -merits[groups]))
    order = essentials_first(order, problem.target, problem.always_keep)
    essential = groups[order[: least_size(problem.target, problem.always_keep)]]
    groups = groups[order]
    return order[np.lexsort((groups, -merits[groups], ~np.isin(groups, essential)))]


def random_group_order(problem: Problem, rng: np.random.Generator) -> Indices:
    return group_order(problem, rng.random(problem.required_groups.max() + 1))


def whole_start(order: Indices, problem: Problem, count: int) -> Indices:
    """The longest start of `order` within `count` rows that parts no group, or else one group."""
    if not problem.has_whole_groups:
        return order[:count]
    ends = np.flatnonzero(np.diff(problem.required_groups[order], append=-1)) + 1
    return order[: ends[max(int(np.searchsorted(ends, count, "right")) - 1, 0)]]


def as_whole_groups(rows: Indices, problem: Problem, count: int, seed: int) -> Indices:
    """The groups of which `rows` hold the largest shares, unless they are whole already."""
    groups = problem.required_groups
    sizes = np.bincount(groups)
    shares = np.bincount(groups[rows], minlength=len(sizes)) / sizes.clip(1)
    if np.isin(shares, (0, 1)).all():
        return rows
    ties = 1e-9 * np.random.default_rng(seed).random(len(sizes))
    return whole_start(group_order(problem, shares + ties), problem, count)
