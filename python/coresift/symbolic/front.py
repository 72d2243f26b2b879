"""From the search's formulas to the front, and the choice among them."""

import math
from typing import NamedTuple

import numpy as np

from coresift.kernels.arguments import Floats
from coresift.kernels.formula import Code, Rows, finish
from coresift.symbolic.notation import count_nodes, evaluate

# The validation error's share in the choice, once there are enough validation rows.
VALIDATION_SHARE, ENOUGH_ROWS = 0.3, 200
# So many validation rows show which formulas are not worth a fit on all rows.
DECISIVE_ROWS = 5000
# A squared error under this share of the target's variance is rounding.
EXACT = 1e-14


class Member(NamedTuple):
    nodes: int
    loss: float
    error: float
    validation_error: float
    """Both are mean squared errors, as shares of the target's variance."""
    code: Code


def build_front(
    codes: list[Code], whole: Rows, held_out: Rows, spread: float, threads: int
) -> tuple[list[Code], Floats, int]:
    """The formulas worth keeping, their training and validation RMSE, and the chosen one.

    `codes` start with the constant, and `spread` is the target's standard deviation.
    """
    misses = np.array([_error(code, held_out, spread or 1) for code in codes])
    if len(held_out.y) >= DECISIVE_ROWS:
        leading = np.flatnonzero(misses <= np.minimum.accumulate(misses))
        codes, misses = [codes[nth] for nth in leading], misses[leading]
    share, members = VALIDATION_SHARE * min(len(held_out.y) / ENOUGH_ROWS, 1), []
    for own, miss in zip(finish(whole, codes, threads), misses, strict=True):
        if own:
            # The score holds the prices too, which must stay whole.
            surprise = math.log((miss + EXACT) / (own.error + EXACT)) if share else 0
            loss = own.score + share * surprise
            members.append(Member(count_nodes(own.code), loss, own.error, miss, own.code))
    kept: list[Member] = []
    for member in sorted(members, key=lambda member: member[:2]):
        if not kept or (member.nodes > kept[-1].nodes and member.error < kept[-1].error):
            kept.append(member)
    errors = spread * np.sqrt([(member.error, member.validation_error) for member in kept])
    return [member.code for member in kept], errors, int(np.argmin([own.loss for own in kept]))


def _error(code: Code, rows: Rows, unit: float) -> float:
    if not len(rows.y):
        return math.nan
    return float(np.average(((evaluate(code, rows.X) - rows.y) / unit) ** 2, 0, rows.weights))
